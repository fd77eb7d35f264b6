"""The journal: an SQLite file that holds every answer before it is used. See docs/formats.md."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from .._native import core
from .._util.arrays import SparseRows, row_blocks
from .._util.types import NO_CAP, UNKNOWN, Array, PathLike
from ..oracles import DEFAULT_BATCH, CallbackOracle, MatrixOracle, Oracle

_APPLICATION, _VERSION = 0x4C4C4F45, 1
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE batches (id INTEGER PRIMARY KEY, answers BLOB NOT NULL, checksum INTEGER NOT NULL);
COMMIT;
"""


@contextmanager
def _database(path: PathLike, writing: bool) -> Iterator[sqlite3.Connection]:
    """The journal; for writing, locked against every other connection."""
    name = os.fspath(path)
    if not os.path.isdir(os.path.dirname(os.path.abspath(name))) or os.path.isdir(name):
        raise FileNotFoundError(f"cannot keep a journal at {name}")
    with closing(sqlite3.connect(os.path.abspath(name), timeout=0.1)) as database:
        try:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if writing:
                database.executescript("BEGIN EXCLUSIVE; COMMIT")
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    database.executescript(_SCHEMA)
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise ValueError(f"{name} is a database, but not a journal")
            if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise ValueError(f"the journal {name} is from a newer lloe_native: upgrade")
            if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages do not agree")
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                raise RuntimeError(f"the journal {name} is in use by another call") from None
            raise ValueError(f"{name} is not a journal, or is damaged: {error}") from None
        yield database


def _stored(database: sqlite3.Connection) -> tuple[Array, dict[str, Any]]:
    """Rows of (a, b, c, answer) in the order asked, without any torn batch; and the facts."""
    batches = database.execute("SELECT answers, checksum FROM batches ORDER BY id")
    whole = b"".join(
        data for data, check in batches if type(data) is bytes and zlib.crc32(data) == check
    )
    facts = {name: json.loads(value) for name, value in database.execute("SELECT * FROM facts")}
    return np.frombuffer(whole, "<i4").reshape(-1, 4), facts


def read_journal(path: PathLike) -> tuple[Array, int, list[Any] | None]:
    """The answers, the number of items and their labels."""
    with _database(path, writing=False) as database:
        rows, facts = _stored(database)
    return rows, max(map(int, facts.get("catalogues", [0]))), facts.get("labels")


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

    def __init__(self, database: sqlite3.Connection, name: str, oracle: Oracle) -> None:
        self._database, self._name, self._oracle = database, name, oracle
        self._rows, self._facts = _stored(database)
        self._admit()
        # A commit reaches the system at once, which survives a kill; a checkpoint reaches the disk.
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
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

    def _save_facts(self) -> None:
        with self._database:
            self._database.execute("DELETE FROM facts")
            self._database.executemany(
                "INSERT INTO facts VALUES (?, ?)",
                [(name, json.dumps(value)) for name, value in self._facts.items()],
            )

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
        self._save_facts()
        self.used = self.reused = min(self._run["first"], len(self._rows))
        earlier = self._rows[: self.used]
        return np.asarray(earlier[earlier[:, :3].max(axis=1, initial=0) < self._oracle.n_items])

    def limit(self, total: int) -> None:
        """Once the journal holds this many answers, any new question gets "cannot tell"."""
        self._limit = total

    def finish(self) -> None:
        self._run["done"] = True
        self._save_facts()

    def discard_call(self) -> None:
        """Drops a faulty callback's opening answers, which would outlive its repair."""
        with self._database:
            if self._run["first"] == 0 and not self._run["done"]:
                self._database.execute("DELETE FROM batches")

    def answers(self) -> Array:
        """Every answer that this call has reached."""
        return _stored(self._database)[0][: self.used]

    def native(self) -> core.Oracle:
        batch = getattr(self._oracle, "max_batch", None) or DEFAULT_BATCH
        return core.python_oracle(self._answer, self._oracle.n_items, batch)

    def _answer(self, a: Array, b: Array, c: Array) -> Array:
        keys, places = _keys(np.column_stack([a, b, c])), self._places
        missing = list(dict.fromkeys(key for key in keys if key not in places))
        missing = missing[: max(0, self._limit - len(self._codes))]
        step = len(keys) if getattr(self._oracle, "batched", True) else 1
        for first in range(0, len(missing), step):
            self._ask_and_store(missing[first : first + step])
        if missing:
            self._database.execute("PRAGMA wal_checkpoint")
        found = np.array([places.get(key, -1) for key in keys])
        self.used = max(self.used, int(found.max()) + 1)
        self.reused = min(self.used, len(self._rows))
        if not self._codes:
            return np.full(len(keys), UNKNOWN, np.int8)
        return np.where(found < 0, UNKNOWN, np.frombuffer(self._codes, np.int8)[found])

    def _ask_and_store(self, keys: list[bytes]) -> None:
        questions = np.frombuffer(b"".join(keys), "<i4").reshape(-1, 3)
        codes = self._asker.ask(questions, vary_order=False)
        data = np.column_stack([questions, codes]).astype("<i4").tobytes()
        with self._database:
            self._database.execute(
                "INSERT INTO batches VALUES (NULL, ?, ?)", (data, zlib.crc32(data))
            )
        self._places.update(zip(keys, range(len(self._codes), NO_CAP), strict=False))
        self._codes += codes.tobytes()


@contextmanager
def open_journal(path: PathLike, oracle: Oracle) -> Iterator[Journal]:
    with _database(path, writing=True) as database:
        yield Journal(database, os.fspath(path), oracle)
        # At rest it is one plain file, which can be read where it cannot be written.
        database.execute("PRAGMA journal_mode = DELETE")
