"""The optional last pass: all items refitted jointly to questions about their near neighbours."""

from __future__ import annotations

import numpy as np

from .._ask.gateway import Gateway
from .._model.noise import Noise
from .._util.resources import require_memory
from .._util.types import Array
from .refinement import Answers, Effort, Start, refine

_NEIGHBOURS, _ROUNDS, _EVALUATIONS = 20, 8, 8
# The other questions are about items at large, and keep the overall layout from drifting.
_LOCAL_SHARE = 0.65


def refine_neighbourhoods(
    gateway: Gateway, points: Array, noise: Noise, answers: Answers, pinned: Array
) -> None:
    """Changes `points` in place, and keeps their frame. `answers` name items by their numbers."""
    members = np.flatnonzero(np.isfinite(points[:, 0])).astype(np.int32)
    size, free = len(members), ~np.isin(members, pinned)
    remedy = "leave out refine_neighbors"
    require_memory(100 * gateway.remaining, "the joint pass over neighbours", remedy)
    numbers = np.full(len(points), -1, np.int32)
    numbers[members] = np.arange(size)
    start = np.array(points[members], float)
    centre, scale = start.mean(axis=0), np.sqrt(start.var(axis=0).sum())
    refined = refine(
        gateway,
        gateway.stream("neighbour pass"),
        members,
        points.shape[1],
        noise,
        Effort(gateway.remaining / size / _ROUNDS, _LOCAL_SHARE, _NEIGHBOURS, _EVALUATIONS),
        answers.renumbered(numbers),
        Start((start - centre) / scale, np.where(free, 0, np.inf) if len(pinned) else None),
    )
    points[members[free]] = refined.points[free] * scale + centre
