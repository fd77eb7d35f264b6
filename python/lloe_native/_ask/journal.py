"""A call's use of its journal: which answers it may reuse, and storing new ones."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._io.journal import SYNC_SECONDS, JournalFile
from .._util.arrays import SparseRows, row_blocks
from .._util.types import NO_CAP, Array
from ..oracles import CallbackOracle, MatrixOracle, Oracle
from .monitor import UnsoundOracleError


def _fingerprint(oracle: Any, count: int) -> str:
    """Of a built-in oracle's first `count` items."""
    if isinstance(oracle, CallbackOracle):
        return ""
    digest = hashlib.sha256()
    if isinstance(oracle.data, SparseRows):
        rows = oracle.data[:count]
        for part in (
            rows.offsets.astype("<i8"),
            rows.columns.astype("<i4"),
            rows.values.astype("<f8"),
        ):
            digest.update(part.tobytes())
    else:
        data = (
            oracle.data[:count, :count] if isinstance(oracle, MatrixOracle) else oracle.data[:count]
        )
        for _, block in row_blocks(data):
            digest.update(block.astype("<f8").tobytes())
    return digest.hexdigest()


def _judge(oracle: Oracle) -> str:
    traits = (
        repr(getattr(oracle, name))
        for name in ("key", "metric", "max_depth")
        if hasattr(oracle, name)
    )
    return f"{type(oracle).__name__}({', '.join(traits)})"


def _keys(questions: Array) -> list[bytes]:
    return list(np.ascontiguousarray(questions, "<i4").view("V12").ravel().tolist())


class OverBudgetError(RuntimeError):
    """A replay needs more new answers than the cap leaves room for."""


class Journal:
    def __init__(
        self, file: JournalFile, name: str, oracle: Oracle, seed: int, about: Array | None
    ) -> None:
        self._file, self._name, self._oracle, self._about = file, name, oracle, about
        rows, self._facts = file.contents.rows, file.contents.facts
        self._places = dict(zip(_keys(rows[:, :3]), range(len(rows)), strict=True))
        self._rows, self._stored = bytearray(rows), len(rows)
        self._admit()
        self.seed = int(self._facts.setdefault("seed", seed))
        self._synced = 0.0

    def _admit(self) -> None:
        """Refuses another judge or other items; more items after the old ones are welcome."""
        oracle, facts, size = self._oracle, self._facts, self._oracle.n_items
        if not self._stored:
            facts.clear()
        if facts.setdefault("judge", _judge(oracle)) != _judge(oracle):
            raise ValueError(
                f"the journal {self._name} holds the answers of another judge: {facts['judge']}, "
                f"not {_judge(oracle)}. Check the oracle's key, or use a new journal"
            )
        catalogues, labels = facts.setdefault("catalogues", {}), facts.get("labels") or []
        sizes = sorted(map(int, catalogues))
        shared = min(size, len(labels))
        if (
            (sizes and size < sizes[-1] and size not in sizes)
            or (oracle.labels or [])[:shared] != labels[:shared]
            or any(
                catalogues[str(old)] != _fingerprint(oracle, old) for old in sizes if old <= size
            )
        ):
            raise ValueError(
                f"the journal {self._name} is about other items: its {sizes[-1]} must come first, "
                "in the same order and with the same labels or data. Or use a new journal"
            )
        if size not in sizes:
            catalogues[str(size)] = _fingerprint(oracle, size)
        if oracle.labels and size > len(labels):
            facts["labels"] = oracle.labels

    def _view(self) -> Array:
        return np.frombuffer(self._rows, "<i4").reshape(-1, 4)

    def rows(self, reached: bool = True) -> Array:
        """The answers that the call has reached, the earlier calls' included; or else all."""
        rows = self._view()[np.frombuffer(self._reached, bool) | (not reached)]
        return np.asarray(rows[rows[:, :3].max(axis=1, initial=0) < self._oracle.n_items])

    @contextmanager
    def call(
        self, settings: list[Any], replay: bool, cap: int, anew: bool = False
    ) -> Iterator[None]:
        """Resumes the call with these settings, or starts one."""
        runs = self._facts.setdefault("runs", [])
        # An unfinished call cannot go on where it was once another has added answers.
        same = [r for r in runs if r["settings"] == settings and (r["done"] or r is runs[-1])]
        if anew or not same:
            same.append(
                {"settings": settings, "first": len(self._view()), "done": False, "replay": replay}
            )
            runs.append(same[-1])
        run, opened = same[-1], len(self._view())
        counted: Array = np.ones(opened, bool)
        if self._about is not None:
            counted = np.asarray(np.isin(self._view()[:, :3], self._about).any(axis=1))
        self._reached = bytearray(counted & (np.arange(opened) < run["first"]))
        # Of the answers that count towards the cap: those in the file, and those reached so far.
        self.held, self.used = int(counted.sum()), self._reached.count(1)
        self.begun_with = self.used
        if self.used > cap and self._about is None:
            raise ValueError(
                "the journal's answers count towards max_comparisons, which must therefore be at"
                f" least {self.used}"
            )
        if run["done"] and run is not runs[-1]:  # later calls' answers are not this one's
            self.held = self.used
        self.earlier = self.rows()[: 0 if run["replay"] else None]
        self._file.save_facts(self._facts)
        try:
            yield
        except UnsoundOracleError as error:
            self._file.drop_last(min(error.retract, len(self._view()) - opened))
            raise
        run["done"] = True
        self._file.save_facts(self._facts)

    @property
    def reused(self) -> int:
        return self._reached.count(1, 0, self._stored)

    def holds(self, questions: Array) -> Array:
        """Whether each question, in either order, is among the answers reached."""
        keys = zip(_keys(questions), _keys(questions[:, [0, 2, 1]]), strict=True)
        places = [self._places.get(key, self._places.get(swapped)) for key, swapped in keys]
        return np.array([place is not None and self._reached[place] for place in places], bool)

    def in_front_of(
        self, answer: Callable[[Array, Array, Array], Array], cap: Callable[[], int]
    ) -> Callable[[Array, Array, Array], Array]:
        """A function that passes on only the questions that are new, and stores their answers."""

        def journalled(a: Array, b: Array, c: Array) -> Array:
            keys = _keys(np.column_stack([a, b, c]))
            missing = list(dict.fromkeys(key for key in keys if key not in self._places))
            if missing and self.held + len(missing) > cap():
                raise OverBudgetError("max_comparisons would be exceeded")
            step = len(keys) if getattr(self._oracle, "batched", True) else 1
            for first in range(0, len(missing), step):
                self._store(answer, missing[first : first + step], first + step >= len(missing))
            found = np.array([self._places[key] for key in keys])
            reached = np.frombuffer(self._reached, bool)
            self.used += len(np.unique(found[~reached[found]]))
            reached[found] = True
            return np.asarray(self._view()[found, 3], np.int8)

        return journalled

    def _store(self, answer: Callable[..., Array], keys: list[bytes], last: bool) -> None:
        questions = np.frombuffer(b"".join(keys), "<i4").reshape(-1, 3)
        try:
            codes = answer(*questions.T.astype(np.int64))
        except UnsoundOracleError as error:
            self._file.append(np.column_stack([questions[: len(error.sound)], error.sound]))
            raise
        rows = np.column_stack([questions, codes]).astype("<i4")
        if sync := last or time.monotonic() - self._synced >= SYNC_SECONDS:
            self._synced = time.monotonic()
        self._file.append(rows, sync)
        self._places.update(zip(keys, range(len(self._view()), NO_CAP), strict=False))
        self._rows += rows.tobytes()
        self._reached += bytes(len(keys))
        self.held += len(keys)
