"""The stages of a call: their seconds, and a bar for the long ones."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm

# A call that ends sooner shows nothing, unless the bar was asked for.
_QUIET_SECONDS = 0.5


class Progress:
    def __init__(self, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._from = time.perf_counter() + (0 if show else _QUIET_SECONDS)
        self._bar: Any = None
        self._stage: dict[str, Any] = {}
        self._budget, self._answers, self._note = 0, 0, ""
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, total: int | None = None, unit: str = "steps") -> Iterator[None]:
        started = time.perf_counter()
        self._stage = {"desc": name, "total": total, "unit": f" {unit}", "initial": 0}
        if self._budget:
            self._stage |= {"total": self._budget, "unit": " answers", "initial": self._answers}
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started
            self._stage = {}
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    @property
    def shown(self) -> bool:
        return self._show

    def count_answers(self, budget: int) -> None:
        """From the next stage on, the bar shows answers against this budget."""
        self._budget = budget

    def answered(self, count: int = 0, at_least: int = 0, error: float = math.nan) -> None:
        """Adds so many answers, and sets the held-out error if it is known."""
        count = max(count, at_least - self._answers)
        self._answers += count
        if error >= 0:
            self._note = f"held-out error {error:.4f}"
        self._update(count if self._budget else 0)

    def advance(self, count: int = 1) -> None:
        self._update(0 if self._budget else count)

    def _update(self, count: int) -> None:
        if self._bar is not None:
            if self._note != (self._bar.postfix or ""):
                self._bar.set_postfix_str(self._note)
            self._bar.update(count)
        elif self._show and self._stage:
            self._stage["initial"] += count
            if time.perf_counter() >= self._from:
                # tqdm's own lock would fix the start method of multiprocessing.
                bar = type("Bar", (tqdm,), {"_lock": threading.RLock(), "monitor_interval": 0})
                self._bar = bar(**self._stage, postfix=self._note, leave=False)
