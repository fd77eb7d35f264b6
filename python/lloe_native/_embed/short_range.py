"""The reference for a range-limited oracle, which can compare only nearby items.

Its rankings are short, so nearly every item must give one, and a fit to them alone would fold.
"""

from collections.abc import Callable

import numpy as np

from .._ask.gateway import Gateway
from .._fit.neighbor_lists import fit_lists
from .._lsoe.descent import rank_from
from .._lsoe.geodesic import geodesic_start
from .._lsoe.reference import presented
from .._model.noise import Noise
from .._model.objective import Objective
from .._model.reference import Anchors, Reference, shell_count
from .._model.votes import Votes
from .._native import core
from .._util.geometry import random_margins
from .._util.types import Array
from .plan import Plan, Request, short_range_size
from .routes import Built

# The range is measured from so many viewpoints, among so many items.
_SCOUTS, _SCOUTED = 24, 20_000
# The entries, most of them out of range, that are sorted at once.
_AT_ONCE = 4_000_000
# The joint fit takes so many of an item's nearest, and puts the typical one this far away.
_LISTED, _REACH = 40, 8
# The layout is open if a larger share of the items than this is cut off from the rest.
_CUT_OFF = 0.05


def _in_range(gateway: Gateway, members: Array, count: int, share: float) -> Anchors:
    """The first members' rankings. Each ends with an item that may be out of range."""
    parts, step = [], max(1, _AT_ONCE // len(members))
    for first in range(0, count, step):
        viewpoints = np.arange(first, min(first + step, count))
        own = share * len(viewpoints) / (count - first)
        parts.append(
            rank_from(gateway, members, viewpoints, np.arange(len(members))[None], own).arrays()
        )
        gateway.progress.advance()
    return Anchors.joined(Anchors(*part) for part in parts)


def _fitted(
    gateway: Gateway, seen: Anchors, dimension: int
) -> tuple[Array, core.SolverSummary, Array]:
    """Also returns the pairs that are in range."""
    size, stream, counts = (
        len(seen.viewpoints),
        gateway.stream("short range"),
        np.diff(seen.offsets),
    )
    owners = np.repeat(seen.viewpoints, counts)
    places, blocks = np.arange(len(owners)) - seen.offsets[owners], np.cumsum(seen.tied == 0)
    within = places < counts[owners] - 1
    if not within.any():
        raise gateway.no_order()
    # All have one range, so a length follows from the share of its ranking that is no farther.
    ends = np.searchsorted(blocks, blocks, side="right") - seen.offsets[owners]
    lengths, pairs = (ends / counts[owners]) ** (1 / dimension), np.c_[owners, seen.order]
    start = geodesic_start(pairs[within], lengths[within], size, dimension, stream)

    listed = np.flatnonzero(within & (places < _LISTED))
    lists = np.full((size, 2 + places[listed].max()), -1, np.int32)
    lists[:, 0], lists[owners[listed], 1 + places[listed]] = seen.viewpoints, seen.order[listed]
    near = np.tile(listed, 2)
    far = np.minimum(near + (1 << stream.integers(5, len(near))), len(owners) - 1)
    ordered = (owners[near] == owners[far]) & within[far] & (blocks[near] != blocks[far])
    rows = np.c_[pairs[near], pairs[far]][ordered]
    start *= _REACH / np.median(
        np.linalg.norm(start[owners[listed]] - start[seen.order[listed]], axis=1)
    )
    votes, objective = Votes(rows, np.ones(len(rows), np.float32)), Objective("logistic", 0)
    points, summary = fit_lists(
        lists[lists[:, 1] >= 0], votes, objective, start, stream, gateway.progress, rounds=4
    )
    return points, summary, pairs[within]


def by_neighbours(
    gateway: Gateway, request: Request, plan: Plan, noise: Noise, sample: Callable[[int], Array]
) -> Built:
    scouted = sample(_SCOUTED if request.free else request.first_size)
    scouts = _in_range(gateway, scouted, min(_SCOUTS, len(scouted)), 0.1)
    visible = max(float(np.diff(scouts.offsets).mean()) - 1, 0.1) / len(scouted)
    members, dimension = sample(short_range_size(request, plan, visible)), request.dimension
    seen = _in_range(gateway, members, len(members), 1)
    points, summary, pairs = _fitted(gateway, seen, dimension)

    groups = core.connected_groups(pairs, len(members))
    sizes, rankings = np.bincount(groups)[groups], seen.native()
    kept = core.can_place(rankings.support(len(members))[:, 0], sizes > 1, dimension, len(members))
    # Every item should have a few times the shells that fix it. The farthest-first cover evenly.
    count = int(min(shell_count(dimension) / visible, len(members)))
    chosen = Anchors.of(rankings, points, kept, min(2 * count, len(members)))
    error = rankings.error(points)
    noise = noise.explaining(error, random_margins(points))
    reference = Reference(members[kept], presented(gateway, points[kept]), noise, chosen)
    loose = np.mean(groups[kept] != groups[sizes.argmax()]) > _CUT_OFF
    return Built(
        reference,
        summary.stop,
        summary.loss,
        len(chosen.viewpoints),
        error=error,
        loose=bool(loose),
    )
