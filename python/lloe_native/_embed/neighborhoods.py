"""The optional last pass: all items refitted jointly to questions about their near neighbours."""

from __future__ import annotations

import numpy as np

from .._ask.gateway import Run
from .._lsoe.descent import nearest_others
from .._model.reference import Judge
from .._native import core
from .._util.resources import require_memory
from .._util.types import Array
from .refinement import Doubt, Refinement

_NEIGHBOURS, _ROUNDS, _EVALUATIONS = 20, 8, 8
# Of the questions, those about items at large, which keep the overall layout from drifting.
_AT_LARGE = 0.35
# Up to this many items, neighbours come from an exhaustive search.
_EXHAUSTIVE = 8000


def approximate_neighbours(points: Array, count: int) -> Array:
    """Each cell's items search only the items for which that cell is among the nearest."""
    size = len(points)
    if size <= _EXHAUSTIVE:
        return nearest_others(points, np.arange(size), count)
    centres = points[:: size // int(np.sqrt(size))]
    cells = core.nearest_points(points, centres, 12)
    order = np.argsort(cells.ravel(), kind="stable")
    cuts = np.searchsorted(cells.ravel()[order], np.arange(1, len(centres)))
    found = np.empty((size, count), np.int32)
    for entries in np.split(order, cuts):
        nearby, rank = np.divmod(entries, cells.shape[1])
        own = np.flatnonzero(rank == 0)
        if len(nearby) <= count:
            found[nearby[own]] = nearest_others(points, nearby[own], count)
        else:
            found[nearby[own]] = nearby[nearest_others(points[nearby], own, count)]
    return found


def refine_neighbourhoods(run: Run, points: Array, judge: Judge) -> None:
    """Changes `points` in place, and keeps their frame."""
    members = np.flatnonzero(np.isfinite(points[:, 0])).astype(np.int32)
    size, dimension = len(members), points.shape[1]
    total = min(size * (90 + 5 * dimension), run.remaining)
    require_memory(100 * total, "the joint pass over neighbours", "leave out refine_neighbors")
    start = np.array(points[members], float)
    refinement = Refinement(run, members, dimension, judge.lapse)
    refinement.points = start
    refinement.doubt, refinement.local_doubt = (
        Doubt(judge.noise, judge.lapse),
        Doubt(judge.local_noise),
    )
    at_large = int(total * _AT_LARGE) // _ROUNDS
    for _ in range(_ROUNDS):
        refinement.probe(at_large)
        neighbours = approximate_neighbours(refinement.points, min(_NEIGHBOURS, size - 1))
        refinement.probe(total // _ROUNDS - at_large, neighbours)
        refinement.refit(_EVALUATIONS)
    points[members] = refinement.points * np.sqrt(start.var(axis=0).sum()) + start.mean(axis=0)
