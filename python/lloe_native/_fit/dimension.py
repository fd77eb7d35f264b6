"""The choice of dimension, by held-out log-likelihood."""

import math
from collections.abc import Callable

from .._util.types import Array
from .selection import Candidate, standard_error

DIMENSIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 40, 50, 64, 100)
# Real answers gain a little from every dimension, so significance alone would stop anywhere.
_FOR_A_DOUBLING = 0.005
RULE = (
    "the smallest that no larger one beat, in cross-validated log-likelihood per answer, by more"
    f" than their paired standard error plus {_FOR_A_DOUBLING} for each doubling of the dimension"
)


class DimensionCurve:
    def __init__(
        self,
        dimensions: list[int],
        open_ended: bool,
        candidate: Callable[[int], Candidate],
        weights: Array,
    ) -> None:
        """An open-ended search stops once three further dimensions have gained nothing."""
        self.candidates: dict[int, Candidate] = {}
        self._weights = weights
        for tried, dimension in enumerate(dimensions):
            self.candidates[dimension] = candidate(dimension)
            if open_ended and tried - dimensions.index(self.chosen()) >= 3:
                break

    def paired_error(self, dimension: int, other: int) -> float:
        """The standard error of the difference between their log-likelihoods."""
        one, two = (self.candidates[d].log_likelihoods for d in (dimension, other))
        return standard_error(one - two, self._weights)

    def _beats(self, larger: int, smaller: int) -> bool:
        gain = self.candidates[smaller].score - self.candidates[larger].score
        worth = _FOR_A_DOUBLING * math.log2(larger / smaller)
        return gain > worth and gain > worth + self.paired_error(larger, smaller)

    def chosen(self) -> int:
        tried = self.candidates
        return min(d for d in tried if not any(self._beats(more, d) for more in tried if more > d))
