"""Maximum-likelihood difference scaling (Maloney & Yang 2003), of items in a known order."""

import math
from typing import Any

import numpy as np

from .._model.objective import Objective
from .._model.votes import Votes
from .._util.labels import listed, numbers_of
from .._util.progress import Progress
from .._util.types import Array
from ..comparisons import Comparisons
from .joint import JointFit, Minimum, Settings

# Each step solves a dense system over the levels.
MOST_LEVELS = 2000
# Keeps the scale finite where no answer contradicts it, and moves no other by a thousandth.
_RIDGE = 1e-6
# A logistic of this many times a difference is about its normal integral.
_LOGISTIC_UNITS = 1.7
_STEPS = 100


def _probit(margins: Array) -> tuple[Array, Array]:
    """−log Φ, and φ/Φ."""
    margins = margins.clip(-35, 35)  # beyond this, Φ or φ underflows
    below = 0.5 * np.fromiter(map(math.erfc, (-margins / math.sqrt(2)).tolist()), float)
    return -np.log(below), np.exp(-0.5 * margins**2) / math.sqrt(2 * math.pi) / below


def probit_scale(votes: Votes, ranks: Array) -> Minimum:
    """By Newton's method. An interval is signed by the order, which makes the loss convex."""
    rows, weights, size = votes.rows, votes.weights.astype(float), len(ranks)
    near, far = (np.sign(ranks[rows[:, k + 1]] - ranks[rows[:, k]]) for k in (0, 2))
    design = np.column_stack([near, -near, -far, far]).astype(float)
    cells = (rows[:, :, None].astype(int) * size + rows[:, None]).ravel()
    products = (design[:, :, None] * design[:, None]).reshape(-1, 16)

    def at(scale: Array) -> tuple[float, Array, Array]:
        margins = (design * scale[rows]).sum(axis=1)
        losses, slopes = _probit(margins)
        return float(weights @ losses + _RIDGE * scale @ scale), margins, slopes

    scale: Array = np.zeros(size)
    stop = "out of steps"
    loss, margins, slopes = at(scale)
    for _ in range(_STEPS):
        pulls = np.bincount(rows.ravel(), (design * (weights * slopes)[:, None]).ravel(), size)
        curvatures = weights * (slopes * (slopes + margins)).clip(0, 1)
        sums = np.bincount(cells, (products * curvatures[:, None]).ravel(), size**2)
        hessian = sums.reshape(size, size) + 2 * _RIDGE * np.eye(size)
        step: Array = np.linalg.solve(hessian, pulls - 2 * _RIDGE * scale)
        while (trial := at(scale + step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        scale, (loss, margins, slopes) = scale + step, trial
        if np.abs(step).max() < 1e-6:
            stop = "converged"
            break
    return Minimum((scale - scale[ranks.argmin()])[:, None], loss, stop, votes)


class DifferenceScale(JointFit):
    """Zero at the first item, and in units of the noise's standard deviation."""

    def __init__(
        self, study: Comparisons, order: Any, settings: Settings, seed: int, progress: Progress
    ) -> None:
        if study.kind not in ("triplet", "quadruplet"):
            raise ValueError(f"order applies to triplets and quadruplets, not to {study.kind}")
        numbers = numbers_of("order", order, study.labels, study.n_items)
        if len(set(numbers.tolist())) < len(numbers):
            raise ValueError("order names an item twice")
        if len(numbers) > MOST_LEVELS:
            raise ValueError(f"order has over {MOST_LEVELS:,} items, which is the limit")
        super().__init__(study, settings, seed, progress)
        ranks = np.full(study.n_items, -1)
        ranks[numbers] = np.arange(len(numbers))
        self._ranks = ranks[self.data.items]
        if lacking := study._names(self.data.items[self._ranks < 0]):
            raise ValueError(f"order lacks items that have answers: {listed(lacking)}")

    def _select(self, held_out: float) -> tuple[Objective, Array]:
        # Newton's method needs neither, but `place` needs the objective.
        return Objective("logistic", 0.0, scale=_LOGISTIC_UNITS), np.zeros((self.data.size, 1))

    def _minimize(
        self, answers: Array | None, start: Array, tolerance: float, drawn: Array | None = None
    ) -> Minimum:
        self._progress.advance()
        return probit_scale(self.data.votes(answers), self._ranks)

    def _framed(self, parameters: Array) -> Array:
        return parameters

    def _aligned(self, points: Array) -> Array:
        return points

    def _describe(self) -> None:
        report = self._report
        report.method, report.loss_name, report.regularization = "difference scaling", "probit", 0
        report.notes.append("The scale is zero at the first item, and in units of the noise.")
        if report.loss < 0.1:
            report.notes.append("No answer contradicts the scale, so its size is arbitrary.")
