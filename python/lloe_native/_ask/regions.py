"""The error inside regions of a map. Random triplets of all the items hardly touch a small one."""

import math
from dataclasses import dataclass

import numpy as np

from .._native import core
from .._util.random import Stream
from .._util.types import Array
from .gateway import Gateway
from .held_out import predict

# Regions are found in a sample of so many items.
REGION_SAMPLE = 10_000
# A region is an item's nearest hundredth of the sample, and at least so many.
_SHARE, _SMALLEST = 0.01, 20
# Each item is in about so many regions, so that a cluster of one region's size is seldom missed.
_COVER = 3
# Centres taken farthest-first find clusters that lie apart, however small.
_FAR_CENTRES = 32
# Every region gets a few questions. The worst so many then get so many times as many fresh ones,
# since the worst of many rough estimates is too high.
_EACH, _SUSPECTS, _CLOSER_LOOK = 150, 12, 6
# With fewer questions for each region, the check would mislead.
_LEAST_EACH = 10


@dataclass(frozen=True)
class Regions:
    rows: Array  # of the points, one region a row
    errors: Array
    worst: float


def region_cost(n_items: int) -> int:
    return _EACH * (_count(min(n_items, REGION_SAMPLE)) + _FAR_CENTRES + _SUSPECTS * _CLOSER_LOOK)


def _size(count: int) -> int:
    return max(_SMALLEST, int(_SHARE * count))


def _count(count: int) -> int:
    return _COVER * count // _size(count)


def _errors(
    gateway: Gateway, stream: Stream, items: Array, points: Array, rows: Array, each: int
) -> Array:
    count, size = rows.shape
    viewpoints = stream.integers(size, count, each)
    if gateway.oracle.costly_viewpoints:  # each costs a search
        viewpoints = viewpoints[:, np.arange(each) // _EACH]
    local = stream.triplets(size, viewpoints.ravel())
    questions = rows[np.repeat(np.arange(count), each)[:, None], local]
    truth = gateway.asker.ask(items[questions]).reshape(count, each)
    ordered = np.abs(truth) == 1
    # Points that coincide are as good as a guess.
    wrong = ordered * np.abs(truth - predict(points, questions).reshape(count, each)) / 2
    return np.asarray(wrong.sum(axis=1) / ordered.sum(axis=1).clip(min=each // 4))


def check_regions(gateway: Gateway, items: Array, points: Array) -> Regions:
    """`items` are in random order, and all have points. It asks what the stage allows."""
    size, stream = len(items), gateway.stream("regions")
    each = min(_EACH, _EACH * gateway.remaining // region_cost(size))
    if size < 2 * _SMALLEST or each < _LEAST_EACH:
        return Regions(np.empty((0, 0), np.int32), np.empty(0), math.nan)
    centres = np.union1d(
        np.arange(_count(size)), core.farthest_first(points[:2048], min(_FAR_CENTRES, _count(size)))
    )
    rows = core.nearest_points(points[centres], points, _size(size))
    errors = _errors(gateway, stream, items, points, rows, each)
    suspects = np.argsort(-errors, kind="stable")[: min(_SUSPECTS, len(rows) // 4)]
    errors[suspects] = _errors(gateway, stream, items, points, rows[suspects], each * _CLOSER_LOOK)
    return Regions(rows, errors, float(errors[suspects].max()))


def worst_region_error(gateway: Gateway, points: Array) -> float:
    items = gateway.stream("final regions").sample(len(points), REGION_SAMPLE)
    items = items[np.isfinite(points[items, 0])]
    return check_regions(gateway, items, np.asarray(points[items], float)).worst
