"""Mends the regions where a map is wrong, such as a small cluster, with references of their own.

From afar the inside of a cluster shows in a few directions only, and a joint fit is slow to find
the others. By itself it is an ordinary data set. So it is fitted so, and then set into the map.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from .._ask.gateway import Gateway
from .._ask.held_out import error_rate, predict
from .._ask.regions import REGION_SAMPLE, Regions, check_regions
from .._lsoe.descent import LandmarkFit, landmark_count, rank_from
from .._lsoe.reference import landmark_reference
from .._model.reference import UNLIMITED, Anchors, Reference, shell_count
from .._native import core
from .._place.driver import PATCH_REACH, Placement
from .._util.types import Array
from .misfit import Trial, by_stress
from .plan import Request, misfit_sizes
from .routes import Built, placement_of

# A region is wrong above this error. Where the data does not fit all are, so it must also have so
# many times the median error, or lie apart: the distances from it then jump by such a factor, as
# measured on so many items and principal axes.
_WRONG, _UNUSUAL, _GAP, _GAP_SAMPLE, _GAP_AXES = 0.018, 2.5, 1.5, 2000, 8
# A patch has at most so many items in its reference, and at most this share of all the items.
_PATCH_SIZE, _LARGEST_SHARE = 360, 0.7
# So many of a centre's neighbours must agree on its cluster.
_WITNESSES = 3
# After so many wrong regions in no cluster, the others are taken to be in none either.
_MISSES = 6
# Fewer items than this have too few questions to tell a gain from luck.
_SMALLEST = 10
# It stays if it leaves at most this share of the error, on so many questions.
_GAIN, _QUESTIONS = 0.6, 2000
# The whole map's error may rise by this share of what the average item gains in its patch, and by
# this share of itself.
_PRICE, _MOST_RISE = 0.5, 0.25


@dataclass(frozen=True)
class _Patch:
    reference: Reference
    rows: Array  # of the sample
    points: Array  # for those rows, set into the map
    gain: float  # in the error among them


class _Ceiling:
    """Where the data does not fit, a patch takes axes that comparisons from afar have a use for."""

    def __init__(self, gateway: Gateway, unpatched: Placement) -> None:
        self._gateway, self._unpatched = gateway, unpatched

    @cached_property
    def _trial(self) -> tuple[Trial, float]:
        trial = Trial(self._gateway, self._unpatched.reference)
        return trial, trial.error(self._unpatched)

    def allows(self, patched: Placement, gain: float) -> bool:
        trial, before = self._trial
        return trial.error(patched) <= before + min(_PRICE * gain, _MOST_RISE * before)


def _cluster_about(
    gateway: Gateway, items: Array, centre: int, least: int, most: int
) -> Array | None:
    """The fewest rows that are the nearest of several among them, if they are not too many.

    The oracle says which, since a map that is wrong there may have scattered them.
    """
    everyone = np.arange(len(items))[None]
    first = rank_from(gateway, items, np.array([centre]), everyone, 1).arrays()[2]
    if len(first) < len(items) - 1:
        return None
    viewpoints = first[np.linspace(0, least - 2, _WITNESSES).astype(int)]
    _, offsets, order, _ = rank_from(gateway, items, viewpoints, everyone, 1).arrays()
    places, union = np.argsort(np.r_[centre, first]), np.zeros(len(items), int)
    for viewpoint, own in zip(viewpoints, np.split(order, offsets[1:-1]), strict=True):
        union[: len(own) + 1] = np.maximum(
            union[: len(own) + 1], np.maximum.accumulate(places[np.append(viewpoint, own)])
        )
    sizes = 1 + np.flatnonzero(union == everyone[0])
    sizes = sizes[(sizes >= least) & (sizes <= most)]
    return np.flatnonzero(places < sizes[0]) if len(sizes) else None


def _wrong(regions: Regions, points: Array, fits: bool) -> Array:
    """The regions that a patch may mend, the worst first."""
    wrong = regions.errors > _WRONG
    if not fits:
        some, centres = points[:_GAP_SAMPLE], points[regions.rows[:, 0]]
        squares = sum(
            np.square(some[:, k] - centres[:, k, None])
            for k in range(min(points.shape[1], _GAP_AXES))
        )
        reach = np.sort(squares)[:, len(some) // 400 + 3 : int(_LARGEST_SHARE * len(some))] + 1e-30
        apart = (reach[:, 1:] > _GAP**2 * reach[:, :-1]).any(axis=1)
        wrong &= apart | (regions.errors > _UNUSUAL * np.median(regions.errors))
    return np.asarray(regions.rows[wrong][np.argsort(-regions.errors[wrong], kind="stable")])


def _areas(gateway: Gateway, wrong: Array, items: Array, points: Array) -> Iterator[Array]:
    """Disjoint sets of rows: the wrong regions' clusters, then balls about the other regions."""
    most = int(_LARGEST_SHARE * len(points))
    taken, tried = np.zeros((2, len(points)), bool)
    misses = 0
    for region in wrong:
        if not tried[region[0]] and misses < _MISSES:
            rows = _cluster_about(gateway, items, region[0], max(len(region) // 2, _SMALLEST), most)
            tried[region], misses = True, misses + (rows is None)
            if rows is not None and not taken[rows].any():
                taken[rows] = tried[rows] = True
                yield rows
    wrong = wrong[~taken[wrong].any(axis=1)]
    groups = core.connected_groups(wrong, len(points))
    for root in dict.fromkeys(groups[wrong[:, 0]].tolist()):
        apart = np.linalg.norm(points - points[groups == root].mean(axis=0), axis=1)
        rows = np.flatnonzero(apart <= PATCH_REACH * apart[groups == root].max())
        if len(rows) <= most and not taken[rows].any():
            taken[rows] = True
            yield rows


def _local_reference(
    gateway: Gateway, request: Request, whole: Reference, members: Array
) -> Reference:
    dimension, size = request.dimension, len(members)
    fit = LandmarkFit(
        gateway, dimension, min(landmark_count(size, dimension), shell_count(dimension) + 32)
    )
    fit.rank(members)
    fit.ask_check()
    descent = fit.solve(restarts=False)
    if request.free and not fit.fits(descent.points):
        anchors = min(misfit_sizes(request, descent.error)[2], size * 2 // 3)
        return by_stress(gateway, whole.noise, members, descent.points, size, anchors).reference
    local = landmark_reference(gateway, fit, descent, whole.noise)
    count = min(len(local.anchors.viewpoints), shell_count(dimension))
    return replace(local, anchors=local.anchors.chosen(np.arange(count)))


def _patch(
    gateway: Gateway, request: Request, whole: Reference, rows: Array, items: Array, points: Array
) -> _Patch | None:
    """For those rows of the sample; None if their new points are not clearly better."""
    stream, size, items, points = gateway.stream("patch"), len(rows), items[rows], points[rows]
    questions = stream.triplets(size, np.sort(stream.integers(size, min(_QUESTIONS, 20 * size))))
    truth = gateway.asker.ask(items[questions])
    before, count = error_rate(truth, predict(points, questions))
    # An area is wider than the region that was wrong in it, so its triplets are easier.
    if not before > _WRONG / 3 or count < len(questions) // 4:
        return None
    local = _local_reference(
        gateway, request, whole, items[: max(_PATCH_SIZE, 8 * request.dimension)]
    )
    placed = Placement(local, gateway.oracle).place(gateway.asker, items, UNLIMITED)
    after = error_rate(truth, predict(placed, questions))[0]
    if not (np.isfinite(placed).all() and after < _GAIN * before):
        return None
    # The map may have thrown some of them far away.
    offsets = points - (centre := np.median(points, axis=0))
    apart = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-300
    placed = core.aligned_to(placed, centre + offsets * np.minimum(1, 2 * np.median(apart) / apart))
    spread = np.isfinite(placed).all() and np.ptp(placed, axis=0).any()
    return _Patch(local, rows, placed, before - after) if spread else None


def _rows_in(among: Array, wanted: Array) -> Array:
    return np.asarray((order := np.argsort(among))[np.searchsorted(among, wanted, sorter=order)])


def _joined(whole: Reference, patches: list[_Patch], items: Array, points: Array) -> Reference:
    parts = [whole, *(patch.reference for patch in patches)]
    members = np.concatenate([part.items for part in parts])
    members = members[np.sort(np.unique(members, return_index=True)[1])]
    anchors = Anchors.joined(
        part.anchors.renumbered(_rows_in(members, part.items)) for part in parts
    )
    starts = np.cumsum([len(part.anchors.viewpoints) for part in parts[:-1]])
    return replace(
        whole,
        items=members,
        points=points[_rows_in(items, members)],
        anchors=anchors,
        patches=tuple(starts.tolist()),
    )


def _sample_size(request: Request, built: Built) -> int:
    """Enough that a hundredth of the items holds seven of the sample for each dimension."""
    return max(REGION_SAMPLE, min(700 * request.dimension, 40_000), len(built.reference.items))


def mended(gateway: Gateway, request: Request, built: Built, draw: Callable[[int], Array]) -> Built:
    """`draw` gives items in random order, the reference's first."""
    if gateway.oracle.costly_viewpoints and not built.fits:  # a graph's twigs never fit
        return built
    whole, placement = built.reference, placement_of(gateway, built)
    sample = draw(_sample_size(request, built))
    points = placement.place(gateway.asker, sample, UNLIMITED)
    outside = ~np.isin(sample, whole.items)
    placement.remember(sample[outside], points[outside])
    items, points = sample[np.isfinite(points[:, 0])], points[np.isfinite(points[:, 0])]
    built, regions = replace(built, placement=placement), check_regions(gateway, items, points)
    if not regions.worst > _WRONG:
        return built
    patches: list[_Patch] = []
    patched, ceiling = points.copy(), _Ceiling(gateway, placement)

    def found() -> Iterator[_Patch]:
        for rows in _areas(gateway, _wrong(regions, points, built.fits), items, patched):
            if patch := _patch(gateway, request, whole, rows, items, points):
                patched[rows] = patch.points
                yield patch

    # In growing batches: a trial costs more than a patch, and one refusal ends the search.
    waiting = found()
    while batch := list(islice(waiting, 1 + 2 * len(patches))):
        patches += batch
        joined = Placement(_joined(whole, patches, items, patched), gateway.oracle)
        gain = sum(patch.gain * len(patch.rows) for patch in patches) / len(items)
        if not (built.fits or ceiling.allows(joined, gain)):
            break
        built = replace(built, reference=joined.reference, placement=joined)
    return built
