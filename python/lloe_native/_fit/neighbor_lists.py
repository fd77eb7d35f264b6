"""Local ordinal embedding: points from nearest-neighbour lists, without forming all triplets."""

from __future__ import annotations

import numpy as np

from .._lsoe.geodesic import geodesic_start
from .._model.kinds import is_listed
from .._model.objective import Objective
from .._model.votes import Votes
from .._native import core
from .._util.geometry import approximate_neighbours
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array
from .joint import JointFit, Minimum
from .local import LOCAL_NOTE
from .selection import Selection

_ROUNDS, _EVALUATIONS = 4, 40
# The distance to a typical last neighbour, in the loss's units.
_REACH = {"soe": 10.0, "logistic": 10.0, "ste": 2.5, "gnmds": 2.5, "tste": 4.0, "ckl": 4.0}


def graph_start(lists: Array, n_items: int, dimension: int, loss: str, stream: Stream) -> Array:
    """The lists say nothing of far items, but paths through them do."""
    listed = lists[:, 1:] >= 0
    owners, others = np.broadcast_to(lists[:, :1], listed.shape)[listed], lists[:, 1:][listed]
    points = geodesic_start(np.c_[owners, others], np.ones(len(owners)), n_items, dimension, stream)
    reach = 1.3 * np.median(np.linalg.norm(points[owners] - points[others], axis=1))
    return np.asarray(points * _REACH[loss] / reach)


def _intruder_rows(lists: Array, points: Array, stream: Stream) -> Array:
    """Pairs each neighbour with an item that the points put nearby but the list leaves out."""
    count = lists.shape[1] - 1
    nearby = approximate_neighbours(points, min(2 * count, len(points) - 1))[lists[:, 0]]
    owners = np.repeat(np.arange(len(lists)), nearby.shape[1])
    outside = ~is_listed(lists, owners, nearby.ravel())
    owners, far = np.tile(owners[outside], 2), np.tile(nearby.ravel()[outside], 2)
    lengths = (lists[:, 1:] >= 0).sum(axis=1)
    near = lists[owners, 1 + (stream.uniform(len(owners)) * lengths[owners]).astype(int)]
    return np.column_stack([lists[owners, 0], near, lists[owners, 0], far])


def fit_lists(
    lists: Array,
    votes: Votes,
    objective: Objective,
    points: Array,
    stream: Stream,
    progress: Progress,
) -> tuple[Array, core.SolverSummary]:
    for _ in range(_ROUNDS):
        mined = _intruder_rows(lists, points, stream)
        weights = np.concatenate([votes.weights, np.ones(len(mined), np.float32)])
        both = Votes(np.concatenate([votes.rows, mined]), weights)
        points, summary = objective.minimize(both, points, _EVALUATIONS, 1e-4)
        progress.advance()
    return points, summary


class NeighborFit(JointFit):
    def _select(self, held_out: float) -> tuple[Objective, Array]:
        data, settings, lists = self.data, self._settings, self.data.lists
        assert lists is not None
        self._report.notes.append(LOCAL_NOTE)
        loss, dimension = settings.first_loss, settings.dimensions[0]
        if len(settings.dimensions) > 1:
            selection = Selection(self._folds(held_out), data.size, self._stream, self._progress)
            chosen = self._chosen(
                selection, lambda d: selection.at_dimension(d, settings.loss, settings.ridge)
            )
            loss, dimension = chosen.objective.loss, chosen.parameters[0].shape[1]
        start = graph_start(lists[data.draws >= held_out], data.size, dimension, loss, self._stream)
        # A penalty would bend a layout that is held only locally.
        return Objective(loss, settings.ridge or 0.0), start

    def minimize(self, answers: Array | None, start: Array, tolerance: float) -> Minimum:
        votes, lists = self.data.votes(answers), self.data.lists
        assert lists is not None
        lists = lists if answers is None else lists[answers > 0]
        points, summary = fit_lists(
            lists, votes, self.objective, start, self._stream, self._progress
        )
        return Minimum(points, summary.loss, summary.stop, votes)
