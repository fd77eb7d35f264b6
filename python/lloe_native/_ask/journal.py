"""A call's use of its journal: which answers it may reuse, and storing new ones."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._io.journal import JournalFile, writing_journal
from .._native import core
from .._util.arrays import SparseRows, row_blocks
from .._util.types import NO_CAP, UNKNOWN, Array, PathLike
from ..oracles import DEFAULT_BATCH, CallbackOracle, MatrixOracle, Oracle

# Answers that come one at a time are synced this often: a sync can take longer than a question.
_SYNC_SECONDS = 0.1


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


class Journal:
    """Stands between one call and its oracle."""

    def __init__(self, file: JournalFile, name: str, oracle: Oracle) -> None:
        self._file, self._name, self._oracle = file, name, oracle
        self._rows, self._facts = file.contents.rows, file.contents.facts
        self._admit()
        self._synced = 0.0
        self._places = {key: place for place, key in enumerate(_keys(self._rows[:, :3]))}
        self._codes = bytearray(self._rows[:, 3].astype(np.int8))
        self._asker = core.Asker(oracle._native, NO_CAP)
        self._run: dict[str, Any] = {}
        self._limit = NO_CAP
        self.used = 0  # answers that this call has reached, the earlier calls' included
        self.reused = 0

    def _admit(self) -> None:
        """Refuses another judge or other items; more items after the old ones are welcome."""
        oracle, facts, size = self._oracle, self._facts, self._oracle.n_items
        if not len(self._rows):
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

    def seed(self, fresh: int) -> int:
        return int(self._facts.setdefault("seed", fresh))

    def begin(self, settings: list[Any]) -> Array:
        """Resumes the call with these settings, or starts one. Returns the earlier answers."""
        runs = self._facts.setdefault("runs", [])
        # An unfinished call cannot go on where it was once another has added answers.
        same = [
            run for run in runs if run["settings"] == settings and (run["done"] or run is runs[-1])
        ]
        if not same:
            runs.append({"settings": settings, "first": len(self._rows), "done": False})
        self._run = (same or runs)[-1]
        self._file.save_facts(self._facts)
        self.used = self.reused = min(self._run["first"], len(self._rows))
        earlier = self._rows[: self.used]
        return np.asarray(earlier[earlier[:, :3].max(axis=1, initial=0) < self._oracle.n_items])

    def limit(self, total: int) -> None:
        """Once the journal holds this many answers, any new question gets "cannot tell"."""
        self._limit = total

    def finish(self) -> None:
        self._run["done"] = True
        self._file.save_facts(self._facts)

    def discard_call(self) -> None:
        """Drops a faulty callback's opening answers, which would outlive its repair."""
        if self._run["first"] == 0 and not self._run["done"]:
            self._file.drop_last(len(self._codes))

    def answers(self) -> Array:
        """Every answer that this call has reached."""
        questions = np.frombuffer(b"".join(self._places), "<i4").reshape(-1, 3)
        return np.column_stack([questions, np.frombuffer(self._codes, np.int8)])[: self.used]

    def native(self) -> core.Oracle:
        batch = getattr(self._oracle, "max_batch", None) or DEFAULT_BATCH
        return core.python_oracle(self._answer, self._oracle.n_items, batch)

    def _answer(self, a: Array, b: Array, c: Array) -> Array:
        keys, places = _keys(np.column_stack([a, b, c])), self._places
        missing = list(dict.fromkeys(key for key in keys if key not in places))
        missing = missing[: max(0, self._limit - len(self._codes))]
        step = len(keys) if getattr(self._oracle, "batched", True) else 1
        for first in range(0, len(missing), step):
            self._ask_and_store(missing[first : first + step], first + step >= len(missing))
        found = np.array([places.get(key, -1) for key in keys])
        self.used = max(self.used, int(found.max()) + 1)
        self.reused = min(self.used, len(self._rows))
        if not self._codes:
            return np.full(len(keys), UNKNOWN, np.int8)
        return np.where(found < 0, UNKNOWN, np.frombuffer(self._codes, np.int8)[found])

    def _ask_and_store(self, keys: list[bytes], last: bool) -> None:
        questions = np.frombuffer(b"".join(keys), "<i4").reshape(-1, 3)
        codes = self._asker.ask(questions, vary_order=False)
        if sync := last or time.monotonic() - self._synced >= _SYNC_SECONDS:
            self._synced = time.monotonic()
        self._file.append(np.column_stack([questions, codes]), sync)
        self._places.update(zip(keys, range(len(self._codes), NO_CAP), strict=False))
        self._codes += codes.tobytes()


@contextmanager
def open_journal(path: PathLike, oracle: Oracle) -> Iterator[Journal]:
    with writing_journal(path) as file:
        yield Journal(file, os.fspath(path), oracle)
