"""The stages of a call: their seconds, and a bar for the long ones."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# A call that ends sooner shows nothing, unless the bar was asked for.
_QUIET_SECONDS = 0.5


class Progress:
    def __init__(self, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._from = time.perf_counter() + (0 if show else _QUIET_SECONDS)
        self._bar: Any = None
        self._stage: dict[str, Any] = {}
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, total: int | None = None, unit: str = "steps") -> Iterator[None]:
        started = time.perf_counter()
        self._stage = {"desc": name, "total": total, "unit": f" {unit}", "initial": 0}
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    def advance(self, count: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(count)
        elif self._show and self._stage:
            self._stage["initial"] += count
            if time.perf_counter() >= self._from:
                from tqdm import tqdm

                # tqdm's own lock would fix the start method of multiprocessing.
                bar = type("Bar", (tqdm,), {"_lock": threading.RLock(), "monitor_interval": 0})
                self._bar = bar(**self._stage, leave=False)
