"""Local ordinal embedding: points from nearest-neighbour lists, without forming all triplets."""

import numpy as np

from .._model.kinds import is_listed, neighbors
from .._model.objective import Objective
from .._model.votes import Votes
from .._native import core
from .._util.geometry import approximate_neighbours, nearest_others
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array
from .joint import JointFit, Minimum
from .local import path_start
from .selection import Candidate, Selection

_ROUNDS, _EVALUATIONS = 2, 40
# Density may vary a hundredfold, and the ratio loss treats every scale alike. A soft round first
# lets items pass each other.
_SOFT, _SHARP = Objective("ratio", 0, scale=4), Objective("ratio", 0, scale=10)
# The distance to a neighbour in a dense place, in each other loss's units.
_REACH = {"soe": 7.0, "logistic": 7.0, "ste": 1.8, "gnmds": 1.8, "tste": 3.0, "ckl": 3.0}
# The share of the lists that the map keeps is measured on so many.
_CHECKED = 2000


def _pairs(lists: Array) -> Array:
    listed = lists[:, 1:] >= 0
    return np.column_stack([lists[np.nonzero(listed)[0], 0], lists[:, 1:][listed]])


def _units(lists: Array, points: Array, loss: str) -> float:
    """The factor that takes the points to that loss's units."""
    pairs = _pairs(lists[:: 1 + len(lists) // _CHECKED])
    apart = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    return _REACH[loss] / (float(np.quantile(apart, 0.2)) + 1e-12)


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
    rounds: int = _ROUNDS,
) -> tuple[Array, core.SolverSummary]:
    for _ in range(rounds):
        mined = _intruder_rows(lists, points, stream)
        weights = np.concatenate([votes.weights, np.ones(len(mined), np.float32)])
        both = Votes(np.concatenate([votes.rows, mined]), weights)
        points, summary = objective.minimize(both, points, _EVALUATIONS, 1e-4)
        progress.advance()
    return points, summary


class NeighborFit(JointFit):
    def _lists(self, answers: Array | None) -> Array:
        assert self.data.lists is not None
        return self.data.lists if answers is None else self.data.lists[answers > 0]

    def _start(self, answers: Array, dimension: int) -> Array:
        lists, running = self._lists(answers), (self._stream, self._progress)
        # Any order within the lists is left out, since it would hold the start's mistakes in place.
        rows = neighbors(lists, self.data.size, ordered=False).rows
        votes = Votes(rows, np.ones(len(rows), np.float32))
        points = path_start(_pairs(lists), True, self.data.size, dimension, self._stream)
        points = fit_lists(lists, votes, _SOFT, points, *running, rounds=1)[0]
        return fit_lists(lists, votes, _SHARP, points, *running)[0]

    def _select(self, held_out: float) -> tuple[Objective, Array]:
        data, settings, train = self.data, self._settings, self.data.draws >= held_out
        self._local = True
        dimension = settings.dimensions[0]
        if len(settings.dimensions) > 1:
            fold = self._folds(held_out)[0]
            selection = Selection([fold], data.size, self._stream, self._progress)

            def candidate(dimension: int) -> Candidate:
                points = self._start(train & ~fold.tested, dimension)
                return selection.judged(
                    Objective("ckl", 0), [points * _units(self._lists(None), points, "ckl")]
                )

            dimension = self._chosen(selection, candidate).parameters[0].shape[1]
        points = self._start(train, dimension)
        if settings.loss == "auto" and settings.ridge is None:
            return _SHARP, points
        # By default no penalty, which would bend a layout that is held only locally.
        loss = settings.first_loss
        return Objective(loss, settings.ridge or 0), points * _units(
            self._lists(None), points, loss
        )

    def _minimize(
        self, answers: Array | None, start: Array, tolerance: float, drawn: Array | None = None
    ) -> Minimum:
        lists, votes = self._lists(answers), self.data.votes(answers)
        points, summary = fit_lists(
            lists, votes, self.objective, start, self._stream, self._progress
        )
        return Minimum(points, summary.loss, summary.stop, votes)

    def _describe(self) -> None:
        super()._describe()
        lists = self._lists(None)
        lists = lists[self._stream.sample(len(lists), _CHECKED)]
        listed = lists[:, 1:] >= 0
        nearest = nearest_others(self.view.points, lists[:, 0], int(listed.sum(axis=1).max()))
        within = listed[:, : nearest.shape[1]]
        kept = is_listed(lists, np.nonzero(within)[0], nearest[within])
        self._report.neighbors_kept = float(kept.mean())
