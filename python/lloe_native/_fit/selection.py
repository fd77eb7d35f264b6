"""Starting points, and the choice of loss and penalties by cross-validation."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._model.objective import NEIGHBOURS, Objective
from .._model.probability import calibrated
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
# A step in a penalty must lower the negative log-likelihood by this share to earn another.
_CLEAR_GAIN = 0.002
# The penalty on the participants' log weights, where validation begins.
WEIGHT_RIDGE = 1.0
# A clustered prior needs so many items for each neighbour, and gains nothing beyond so many rows
# for each coordinate. Its centres are nearer the truth than the origin is, so it begins this much
# firmer.
_ITEMS_A_NEIGHBOUR, _WELL_MEASURED, _FIRMER = 8, 15, 1.8
# A compared distance under this, in any loss's units, means that a penalty is too strong.
_COLLAPSING, _NO_SCORE = 0.1, 1e9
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
    fits = [objective.minimize(votes, start, evaluations, 1e-3)[0] for start in starts]
    # Without the penalty, which is the smaller for a layout that is folded.
    return min(fits, key=lambda found: objective.misfit(votes, found)[0])


def with_weights(points: Array, participants: int) -> Array:
    """Parameters in which all weigh the axes alike."""
    return np.vstack([points, np.zeros((participants, points.shape[1]))])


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
    tested: Array = field(default_factory=lambda: np.empty(0, bool))  # a mask over the answers


@dataclass(frozen=True)
class Candidate:
    objective: Objective
    parameters: list[Array]  # for each fold
    log_likelihoods: Array  # of each distinct test answer, once calibrated
    score: float  # minus their mean


def standard_error(values: Array, weights: Array) -> float:
    """Of their weighted mean. Votes on one question rise and fall together."""
    deviations = weights * (values - np.average(values, weights=weights))
    return math.sqrt(float((deviations**2).sum())) / float(weights.sum())


def _better(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.score)


class Selection:
    def __init__(self, folds: list[Fold], n_items: int, stream: Stream, progress: Progress) -> None:
        self.folds, self._n_items, self._stream, self._progress = folds, n_items, stream, progress
        self.weights = np.concatenate([fold.test.choice_weights for fold in folds])

    def judged(self, objective: Objective, parameters: list[Array]) -> Candidate:
        pairs = zip(self.folds, parameters, strict=True)
        found = calibrated(
            objective.loss, [(fold.test, objective.view(own)) for fold, own in pairs]
        )
        return Candidate(objective, parameters, found.log_likelihoods, found.score)

    def _tried(self, objective: Objective, starts: list[Array]) -> Candidate:
        self._progress.advance()
        pairs = zip(self.folds, starts, strict=True)
        found = self.judged(
            objective, [objective.minimize(fold.train, start, 80, 5e-4)[0] for fold, start in pairs]
        )
        # Calibration would enlarge points that the penalty is shrinking to nothing.
        sizes = map(
            compared_distance, found.parameters, (fold.train for fold in self.folds), strict=True
        )
        return found if min(sizes) > _COLLAPSING else replace(found, score=_NO_SCORE)

    def _walked(self, first: Candidate, penalty: str, wary: bool = False) -> Candidate:
        """Changes that penalty in whichever direction helps, each fit starting from the last.

        If `wary`, a weaker one must gain a standard error.
        """
        best, usual = first, getattr(first.objective, penalty)

        def at(steps: float) -> Objective:
            changed: dict[str, Any] = {penalty: usual * _RIDGE_STEP**steps}
            return replace(first.objective, **changed)

        scores, place = {0: first.score}, 0
        for direction in (-1, 1):
            for steps in range(direction, 9 * direction, direction):
                trial = self._tried(at(steps), best.parameters)
                scores[steps], clear_gain = (
                    trial.score,
                    trial.score < best.score * (1 - _CLEAR_GAIN),
                )
                if (
                    wary
                    and direction < 0
                    and not (clear_gain and self.clearly_better(trial, best, 1))
                ):
                    scores[steps] = max(trial.score, best.score)
                    break
                if trial.score < best.score:
                    best, place = trial, steps
                if not clear_gain:
                    break
            if place:
                break
        if max(scores.get(place + side, _NO_SCORE) for side in (-1, 1)) == _NO_SCORE:
            return best
        # The vertex of a parabola through the best and the two beside it.
        below, above = (scores[place + side] - best.score + 1e-12 for side in (-1, 1))
        return replace(best, objective=at(place + 0.5 * (below - above) / (below + above)))

    def at_dimension(
        self, dimension: int, loss: str, ridge: float | None, start: Array | None = None
    ) -> Candidate:
        """`start`, in the logistic loss's units, must not have seen any fold's test answers."""
        starts = [
            starting_points(fold.train, self._n_items, dimension, self._stream)
            if start is None
            else start
            for fold in self.folds
        ]
        train = self.folds[0].train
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
            if found:  # other losses begin where the first one's search ended
                first = (
                    found[0].objective.ridge * DEFAULT_RIDGE[name] / DEFAULT_RIDGE[_CANDIDATES[0]]
                )
            else:
                first = default_ridge(name, train, starts[0])
            found.append(self._walked(self._tried(Objective(name, first), scaled), "ridge"))
            starts = found[0].parameters
        return _better(*found)

    def clearly_better(self, one: Candidate, other: Candidate, errors: float = 2) -> bool:
        noise = standard_error(one.log_likelihoods - other.log_likelihoods, self.weights)
        return other.score - one.score > errors * noise

    def with_features(
        self, cautious: Objective, usual: Objective, starts: list[list[Array]]
    ) -> Candidate:
        """The cautious penalty stays near the features' own map, unless the other clearly gains.

        Each of the starts has points for every fold. They may be large, and are used up.
        """
        near = self._tried(cautious, starts.pop(0))
        found = _better(*(self._tried(usual, own) for own in (near.parameters, *starts)))
        if cautious.ridge == usual.ridge:  # it was given
            return self._walked(found, "feature_ratio", True)
        if not self.clearly_better(found, near):
            return near
        del near
        return self._walked(self._walked(found, "ridge", True), "feature_ratio", True)

    def clustered(self, plain: Candidate) -> Candidate:
        """Lets items that are measured only roughly lean on their neighbours, if that helps."""
        rows = self.folds[0].train.total / plain.parameters[0].size
        # With fewer rows than coordinates, neighbours know only what the features have told them.
        fewest = 0 if plain.objective.features is None else 1
        if self._n_items < _ITEMS_A_NEIGHBOUR * NEIGHBOURS or not fewest < rows <= _WELL_MEASURED:
            return plain
        objective = replace(plain.objective, clustered=True, ridge=_FIRMER * plain.objective.ridge)
        trial = self._tried(objective, plain.parameters)
        return self._walked(trial, "ridge") if self.clearly_better(trial, plain) else plain

    def individual(self, shared: Candidate, participants: int) -> Candidate:
        """Gives each participant a weight on each axis, with the penalty that predicts best."""
        objective = replace(shared.objective, participants=participants, weight_ridge=WEIGHT_RIDGE)
        starts = [
            with_weights(core.principal_frame(own), participants) for own in shared.parameters
        ]
        return self._walked(self._tried(objective, starts), "weight_ridge")
