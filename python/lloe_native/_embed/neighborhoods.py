"""The optional last pass: all items refitted jointly to questions about their near neighbours."""

from __future__ import annotations

import numpy as np

from .._ask.gateway import Run
from .._model.reference import Judge
from .._util.geometry import approximate_neighbours
from .._util.resources import require_memory
from .._util.types import Array
from .refinement import Doubt, Refinement

_NEIGHBOURS, _ROUNDS, _EVALUATIONS = 20, 8, 8
# Of the questions, those about items at large, which keep the overall layout from drifting.
_AT_LARGE = 0.35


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
