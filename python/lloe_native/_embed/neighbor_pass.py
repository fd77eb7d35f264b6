"""The optional last pass: all items refitted jointly to questions about their near neighbours."""

import numpy as np

from .._ask.gateway import Gateway
from .._lsoe.descent import rank_from
from .._model.noise import Noise
from .._native import core
from .._util.arrays import row_blocks
from .._util.geometry import approximate_neighbours, cells_of, random_margins
from .._util.resources import require_memory
from .._util.types import NO_CAP, Array
from .refinement import Effort, refine
from .rounds import Answers, Start

# Paid questions: near ties among so many neighbours, in so many rounds with so many evaluations.
_NEIGHBOURS, _ROUNDS, _EVALUATIONS = 20, 8, 8
# The other questions are about items at large, and keep the overall layout from drifting.
_LOCAL_SHARE = 0.65

# Free questions: in each of so many rounds, an item ranks its nearest so many in the map, with the
# best so many that it has found before.
_RANKING_ROUNDS, _LISTED, _CARRIED = 4, 40, 15
# Then so many steps with momentum draw its nearest so many in, and push the others out, by these
# shares of their distance.
_STEPS, _RATE, _MOMENTUM, _NEAREST, _SHRINK, _STRETCH = 10, 2.0, 0.8, 10, 0.03, 0.01
# The anchors' stress has this weight against the neighbours' where the map has this error, and less
# where it is worse. Below that error, the shares above are smaller too.
_ANCHORED, _ROUGH = 0.62, 0.01
# So many items' rankings are held at once.
_CHUNK = 65536


def refine_neighbourhoods(
    gateway: Gateway, points: Array, noise: Noise, answers: Answers, pinned: Array, free: bool
) -> None:
    """Changes `points` in place, and keeps their frame. `answers` name items by their numbers."""
    members = np.flatnonzero(np.isfinite(points[:, 0])).astype(np.int32)
    (size, dimension), moving = (len(members), points.shape[1]), ~np.isin(members, pinned)
    memory = size * (40 * _LISTED + 56 * dimension) if free else 100 * gateway.remaining
    require_memory(memory, "the joint pass over neighbours", "leave out refine_neighbors")
    start = np.array(points[members], float)
    centre, scale = start.mean(axis=0), np.sqrt(start.var(axis=0).sum())
    start -= centre
    start /= scale
    if free:
        start = _by_rankings(gateway, members, start, ~moving, noise.error(random_margins(start)))
    else:
        numbers = np.full(len(points), -1, np.int32)
        numbers[members] = np.arange(size)
        effort = Effort(gateway.remaining / size / _ROUNDS, _LOCAL_SHARE, _NEIGHBOURS, _EVALUATIONS)
        first = Start(start, np.where(moving, 0, np.inf) if len(pinned) else None)
        stream, answers = gateway.stream("neighbour pass"), answers.renumbered(numbers)
        start = refine(gateway, stream, members, dimension, noise, effort, answers, first).points
    for row, block in row_blocks(start):
        rows = slice(row, row + len(block))
        points[members[rows][moving[rows]]] = block[moving[rows]] * scale + centre


def _ranked(gateway: Gateway, members: Array, candidates: Array, length: int) -> Array:
    """Each item's nearest candidates in the oracle's order, with −1 where it knows too few."""
    lists = np.full((len(members), length), -1, np.int32)
    for first in range(0, len(members), _CHUNK):
        options = np.sort(candidates[first : first + _CHUNK], axis=1)
        own = np.arange(first, first + len(options), dtype=np.int32)
        # A viewpoint is left out of its own ranking, so it can stand in for a repeat or a gap.
        options = np.where((np.diff(options, prepend=np.int32(-1)) == 0), own[:, None], options)
        _, offsets, order, _ = rank_from(gateway, members, own, options, 1).arrays()
        known = np.arange(length) < np.diff(offsets)[:, None]
        lists[first : first + _CHUNK][known] = order[
            (offsets[:-1, None] + np.arange(length))[known]
        ]
    return lists


def _by_rankings(
    gateway: Gateway, members: Array, start: Array, pinned: Array, error: float
) -> Array:
    size, length = len(members), min(_LISTED, len(members) - 1)
    # Items that are near in the map are made near in memory.
    order = np.argsort(cells_of(start, 1)[:, 0], kind="stable")
    members, home, fixed = (
        members[order],
        start[order].astype(np.float32),
        np.flatnonzero(pinned[order]),
    )
    # The anchors' stress is close to a quadratic, whose diagonal is that of their directions.
    apart = np.diff(start[gateway.stream("directions").sample(size, 2000)], axis=0) ** 2
    rough = min(error / _ROUGH, 1)
    options = core.NeighborOptions(
        _STEPS, _NEAREST, rough * _SHRINK, rough * _STRETCH, _RATE, _MOMENTUM
    )
    stiffness = (
        _ANCHORED
        * (_ROUGH / max(error, _ROUGH)) ** 0.18
        * (apart / apart.sum(axis=1, keepdims=True).clip(1e-30)).mean(axis=0)
    )
    points, lists = home, np.empty((size, 0), np.int32)
    gateway.allow(NO_CAP)
    for _ in range(_RANKING_ROUNDS):
        candidates = np.hstack([approximate_neighbours(points, length), lists[:, :_CARRIED]])
        lists = _ranked(gateway, members, candidates, length)
        del candidates
        points = core.order_neighbors(lists, home, stiffness, fixed, options, points)
        gateway.progress.advance()
    start[order] = points
    return start
