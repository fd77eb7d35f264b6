"""The probability of a choice: a softmax over its options, and Plackett-Luce for a ranking.

It is calibrated on held-out answers, whichever loss fitted the points.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._util.types import Array
from . import kinds
from .choices import Choices

# The sharpness is sought between these powers of e, over a typical gap between utilities.
_SOFTEST, _SHARPEST, _SEARCHES = -5.0, 7.0, 16
_GOLDEN = (math.sqrt(5) - 1) / 2


def are_choices(choices: Choices) -> bool:
    """A rating is no choice, and several picks in no order would need a sum over all orders."""
    return bool(((choices.forms[:, 0] != kinds.RATING) & (choices.forms[:, 1] >= -1)).all())


@dataclass(frozen=True)
class Utilities:
    """For each answer, its options in the order picked, and then −∞."""

    values: Array
    picks: Array

    @classmethod
    def of(cls, choices: Choices, points: Array) -> Utilities:
        values = np.full(choices.shown.shape, -np.inf)
        for form in np.unique(choices.forms[:, 0]):
            answers = np.flatnonzero(choices.forms[:, 0] == form)
            shown = choices.shown[answers]
            if form == kinds.RANKING:
                own = -np.linalg.norm(points[shown[:, 1:]] - points[shown[:, :1]], axis=2)
                own[shown[:, 1:] < 0] = -np.inf
            elif form == kinds.PAIRS:
                own = -np.linalg.norm(points[shown[:, 0:4:2]] - points[shown[:, 1:4:2]], axis=2)
            else:
                own = np.where(shown < 0, -np.inf, choices.extremity(answers, points))
            values[answers, : own.shape[1]] = own
        options = (values != -np.inf).sum(axis=1)
        picks = np.minimum(np.abs(choices.forms[:, 1]), options - 1)
        return cls(values[:, : options.max(initial=1)], picks)

    def log_probabilities(self, sharpness: float) -> Array:
        """NaN for an answer about an item without a point."""
        values, total = sharpness * self.values, np.zeros(len(self.values))
        rest = values[:, -1]
        with np.errstate(invalid="ignore"):
            for k in reversed(range(values.shape[1] - 1)):
                rest = np.logaddexp(rest, values[:, k])
                total += np.where(k < self.picks, values[:, k] - rest, 0)
        return total

    def best_sharpness(self) -> float:
        """By golden section, as the likelihood has one peak. Zero if no answer can be scored."""
        known = ~np.isnan(self.values).any(axis=1)
        own = Utilities(self.values[known], self.picks[known])
        if not known.any() or not (gap := np.abs(own.values[:, 0] - own.values[:, 1]).mean()) > 0:
            return 0.0

        def fit(power: float) -> float:
            # A weak prior keeps the sharpness finite where every answer is predicted.
            return float(own.log_probabilities(math.exp(power) / gap).sum()) - 0.5 * power

        low, high = _SOFTEST, _SHARPEST
        best = high - _GOLDEN * (high - low)
        most = fit(best)
        for _ in range(_SEARCHES):
            other = low + high - best
            if (value := fit(other)) > most:
                best, other, most = other, best, value
            low, high = (other, high) if other < best else (low, other)
        return math.exp(best) / float(gap)
