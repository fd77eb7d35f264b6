"""Starting points, and the choice of loss, regularisation and dimension by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._model.objective import Objective
from .._model.votes import Votes, distinct_pairs
from .._native import core
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array

# The ridge that suits a study with a typical human error, and that error.
DEFAULT_RIDGE = {"soe": 0.6, "ste": 0.6, "tste": 0.2, "ckl": 0.01, "gnmds": 1.0, "logistic": 0.6}
_HUMAN_ERROR = 0.25
LEAST_TO_VALIDATE = 50
# The losses that "auto" tries, in turn.
_CANDIDATES = ("logistic", "tste", "soe", "ckl", "ste")
_RIDGE_STEP = 3.0
# Rows times dimensions beyond which "auto" tries one loss only.
_ONE_LOSS_ABOVE = 2e6
DIMENSIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 40, 50, 64, 100)
_ALL_BUT_FREE = Objective("logistic", 0.01)
_MARGINS = 4.0
_START = Objective("logistic", 0.1)


def starting_points(
    votes: Votes,
    n_items: int,
    dimension: int,
    stream: Stream,
    extra: int = 2,
    evaluations: int = 25,
) -> Array:
    """A short fit in more dimensions, where items can pass each other, cut to its main axes."""
    wide = 0.03 * stream.jitter(n_items, dimension + (extra if dimension < 16 else 0))
    points, _ = _START.minimize(votes, wide, evaluations, 1e-3)
    start = core.principal_frame(points)[:, :dimension] + 1e-3 * stream.jitter(n_items, dimension)
    return (
        start
        if dimension > 1
        else best_of([*_lines(votes, n_items), start], _ALL_BUT_FREE, votes, evaluations)
    )


def _lines(votes: Votes, n_items: int) -> list[Array]:
    """The items as they are numbered, and as their pairs are listed.

    Where no compared intervals overlap, as in difference scaling, a scale that is folded in half
    fits nearly as well, and a free start finds that one.
    """
    firsts, seconds = distinct_pairs(votes.rows.reshape(-1, 2), n_items).T
    before, after = (np.bincount(side, minlength=n_items) for side in (seconds, firsts))
    listed = np.argsort(before - after, kind="stable").argsort()
    return [
        in_loss_units(ranks[:, None].astype(float), votes) for ranks in (np.arange(n_items), listed)
    ]


def compared_distance(points: Array, votes: Votes) -> float:
    """The root mean square over the pairs that are compared."""
    pairs = votes.rows[:: 1 + len(votes.rows) // 2000].reshape(-1, 2)
    return math.sqrt(((points[pairs[:, 0]] - points[pairs[:, 1]]) ** 2).sum(axis=1).mean()) + 1e-9


def in_loss_units(points: Array, votes: Votes) -> Array:
    """A compared distance becomes a few margins, however small a part of the whole it is."""
    return np.asarray(points * (_MARGINS / compared_distance(points, votes)))


def rescaled(points: Array, loss: str, votes: Votes) -> Array:
    """From the units of the logistic loss to about those of another."""
    typical = compared_distance(points, votes)
    factor = {
        "soe": 0.5,
        "ste": (2 * typical) ** -0.5,
        "gnmds": (2.5 * typical) ** -0.5,
        "ckl": 1.0,
        "tste": 0.7,
    }
    return np.asarray(points * factor.get(loss, 1.0))


def default_ridge(loss: str, votes: Votes, start: Array) -> float:
    """A prior that is the stronger the less a first fit can be expected to predict."""
    optimism = 0.5 * start.size / votes.total
    uncertainty = min(votes.error(start) + optimism, _HUMAN_ERROR) / _HUMAN_ERROR
    # So few answers cannot tell noise from fact; they are taken at their word.
    return DEFAULT_RIDGE[loss] * (
        max(uncertainty**3, 1e-3) if votes.total >= LEAST_TO_VALIDATE else 1e-3
    )


def best_of(
    starts: list[Array], objective: Objective, votes: Votes, evaluations: int = 100
) -> Array:
    if len(starts) == 1:
        return starts[0]
    fits = [objective.minimize(votes, start, evaluations, 1e-3) for start in starts]
    # Without the penalty, which is the smaller for a layout that is folded.
    return min(fits, key=lambda fit: fit[1].loss - objective.ridge * np.vdot(fit[0], fit[0]))[0]


def without_validation(
    votes: Votes, n_items: int, dimension: int, loss: str, ridge: float | None, stream: Stream
) -> tuple[Objective, Array]:
    """Restarts only on a line, or in a plane with few rows: elsewhere the minima differ little."""
    tries = 3 if dimension == 1 or (dimension == 2 and len(votes.rows) <= 1000) else 1
    starts = [
        starting_points(votes, n_items, dimension, stream, extra) for extra in (2, 1, 5)[:tries]
    ]
    objective = Objective(loss, default_ridge(loss, votes, starts[0]) if ridge is None else ridge)
    return objective, best_of([rescaled(start, loss, votes) for start in starts], objective, votes)


@dataclass(frozen=True)
class Fold:
    train: Votes
    test: Votes


@dataclass(frozen=True)
class Candidate:
    objective: Objective
    points: list[Array]  # for each fold
    error: float
    standard_error: float
    score: float  # the error with its steps smoothed, which ranks candidates with less noise


def _smoothed_error(points: Array, test: Votes) -> float:
    margins = core.relative_margins(points, test.rows)
    width = 0.3 * float(np.abs(margins).mean()) * min(1.0, 5 * float((margins <= 0).mean())) + 1e-6
    return float((test.weights * (0.5 - 0.5 * np.tanh(margins / width))).sum())


class Selection:
    def __init__(self, folds: list[Fold], n_items: int, stream: Stream, progress: Progress) -> None:
        self._folds, self._n_items, self._stream, self._progress = folds, n_items, stream, progress
        self._total = sum(fold.test.total for fold in folds)

    def score(self, points: list[Array]) -> float:
        pairs = zip(points, self._folds, strict=True)
        return sum(_smoothed_error(fitted, fold.test) for fitted, fold in pairs) / self._total

    def _tried(self, objective: Objective, starts: list[Array]) -> Candidate:
        points = [
            objective.minimize(fold.train, start, 80, 5e-4)[0]
            for fold, start in zip(self._folds, starts, strict=True)
        ]
        self._progress.advance()
        pairs = list(zip(points, (fold.test for fold in self._folds), strict=True))
        error = sum(test.error(fitted) * test.total for fitted, test in pairs) / self._total
        # Votes on one row rise and fall together.
        effective = self._total**2 / sum(
            float((test.weights.astype(float) ** 2).sum()) for _, test in pairs
        )
        score = self.score(points)
        return Candidate(
            objective, points, error, math.sqrt(error * (1 - error) / effective), score
        )

    def _best_ridge(self, loss: str, ridge: float, starts: list[Array]) -> Candidate:
        """Walks from `ridge` in whichever direction helps, each fit starting from the last."""
        best = first = self._tried(Objective(loss, ridge), starts)
        for step in (1 / _RIDGE_STEP, _RIDGE_STEP):
            for _ in range(8):
                trial = self._tried(Objective(loss, best.objective.ridge * step), best.points)
                clear_gain = trial.score < best.score * (1 - 0.002)
                best = min(best, trial, key=lambda candidate: candidate.score)
                if not clear_gain:
                    break
            if best is not first:
                break
        return best

    def at_dimension(
        self, dimension: int, loss: str, ridge: float | None, start: Array | None = None
    ) -> Candidate:
        """`start`, in the logistic loss's units, must not have seen any fold's test answers."""
        starts = [
            starting_points(fold.train, self._n_items, dimension, self._stream)
            if start is None
            else start
            for fold in self._folds
        ]
        train = self._folds[0].train
        if loss != "auto":
            objective = Objective(
                loss, default_ridge(loss, train, starts[0]) if ridge is None else ridge
            )
            return self._tried(objective, [rescaled(start, loss, train) for start in starts])
        large = len(train.rows) * dimension > _ONE_LOSS_ABOVE
        found: list[Candidate] = []
        for name in _CANDIDATES[: 1 if large else None]:
            scaled = [rescaled(start, name, train) for start in starts]
            if ridge is not None:
                found.append(self._tried(Objective(name, ridge), scaled))
                continue
            first = default_ridge(name, train, starts[0])
            if found:  # other losses begin where the first one's search ended
                first = (
                    found[0].objective.ridge * DEFAULT_RIDGE[name] / DEFAULT_RIDGE[_CANDIDATES[0]]
                )
            found.append(self._best_ridge(name, first, scaled))
            starts = found[0].points
        return min(found, key=lambda candidate: candidate.score)


def dimension_curve(
    dimensions: list[int], open_ended: bool, candidate: Callable[[int], Candidate]
) -> dict[int, Candidate]:
    """An open-ended search stops once three further dimensions have gained nothing."""
    curve: dict[int, Candidate] = {}
    for tried, dimension in enumerate(dimensions):
        curve[dimension] = candidate(dimension)
        if open_ended and tried - dimensions.index(one_standard_error(curve)) >= 3:
            break
    return curve


def one_standard_error(curve: dict[int, Candidate]) -> int:
    """The fewest dimensions whose error is within a standard error of the least."""
    best = min(curve.values(), key=lambda candidate: candidate.error)
    return min(
        d for d, candidate in curve.items() if candidate.error <= best.error + best.standard_error
    )
