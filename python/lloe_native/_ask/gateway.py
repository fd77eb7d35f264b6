"""What the stages of one call share: the oracle, the budget, the seed and the clock."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._native import core
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import NO_CAP, Array


class Run:
    def __init__(
        self,
        oracle: core.Oracle,
        cap: int | None,
        seed: int,
        progress: Progress,
        paid: Callable[[], int] | None = None,
    ) -> None:
        """`paid` replaces the count of questions, where a journal counts and caps them."""
        self.oracle = oracle
        self.capped = cap is not None
        self.cap = NO_CAP if cap is None else min(cap, NO_CAP)
        self.asker = core.Asker(oracle, NO_CAP if paid else self.cap)
        self.reserved = 0  # for the final check
        self._paid = paid
        self.seed = seed
        self.progress = progress
        self.asked = core.QuestionSet()
        self._draws = 0

    @property
    def spent(self) -> int:
        return self.asker.count if self._paid is None else self._paid()

    @property
    def remaining(self) -> int:
        return max(0, self.cap - self.spent - self.reserved)

    def stream(self, purpose: str) -> Stream:
        """A new stream at each call."""
        self._draws += 1
        return Stream(self.seed, f"{purpose} {self._draws}")

    def fresh(self, questions: Array) -> Array:
        """Those of the questions that this run has not reserved before, which it now does."""
        return np.asarray(questions[self.asked.insert(questions)])
