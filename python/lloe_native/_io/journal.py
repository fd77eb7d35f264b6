"""The journal's file: an SQLite database of answers and facts. See docs/formats.md."""

import fcntl
import itertools
import json
import os
import shutil
import sqlite3
import tempfile
import threading
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._util.types import Array, PathLike
from .output import atomic_file

_APPLICATION, _VERSION = 0x4C4C4F45, 2
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    "PRAGMA user_version = 1",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    (
        "CREATE TABLE batches (id INTEGER PRIMARY KEY, answers BLOB NOT NULL, checksum INTEGER"
        " NOT NULL)"
    ),
)
# Version 2 adds a study's tables, and a journal that is no study stays at version 1. Each table has
# the same columns, and its own rule for what may not come twice.
_STUDY_TABLES = {"questions": "number", "answers": "number, name, data", "records": "number, name"}
_STUDY_SCHEMA = (
    "PRAGMA user_version = 2",
    *(
        f"CREATE TABLE {table} (number INTEGER NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL,"
        f" checksum INTEGER NOT NULL, UNIQUE ({unique}))"
        for table, unique in _STUDY_TABLES.items()
    ),
)
# Answers that come one at a time are synced this often: a sync can take longer than a question.
SYNC_SECONDS = 0.1
# Seconds to wait for another process's write.
_PATIENCE = 120
# A row of this many answers fits one page, so a lost page takes no others with it.
_ROW_ANSWERS = 250
# A damaged table is taken to end after this many unreadable rows: more than an inner page leads to.
_LONGEST_GAP = 100_000
# The journals that each process has open. Closing any handle on a file drops all of the process's
# locks on it, so these are opened through SQLite alone.
_OPEN: dict[object, tuple[int, str]] = {}
_WRITING: dict[tuple[int, str], object] = {}
_OPENING = threading.Lock()
os.register_at_fork(
    before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release
)

type Row = tuple[int, str, bytes]


@dataclass(frozen=True)
class Contents:
    """The answers, as rows of (a, b, c, answer) in the order asked, and the facts."""

    rows: Array = field(default_factory=lambda: np.empty((0, 4), np.int32))
    facts: dict[str, Any] = field(default_factory=dict)
    damaged: bool = False
    tables: dict[str, list[Row]] = field(default_factory=dict)  # of a study


def is_journal(path: PathLike) -> bool:
    with _OPENING:
        if (os.getpid(), os.path.realpath(path)) in list(_OPEN.values()):
            return True
        with open(path, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"


@contextmanager
def connected(name: str, **options: Any) -> Iterator[sqlite3.Connection]:
    """For writing. `name` is a real path."""
    with ExitStack() as stack:
        with _OPENING:
            _OPEN[token := object()] = os.getpid(), name
        stack.callback(_OPEN.pop, token)
        yield stack.enter_context(closing(sqlite3.connect(name, timeout=_PATIENCE, **options)))


def _checksum(row: Row) -> int:
    return zlib.crc32(row[1].encode() + row[2], row[0] & 0xFFFFFFFF)


def intact(rows: Iterable[Any]) -> list[Row]:
    """Those of a study's rows that match their checksums."""
    return [
        row[:3]
        for row in rows
        if (type(row[0]), type(row[1]), type(row[2])) == (int, str, bytes)
        and _checksum(row) == row[3]
    ]


def insert(
    database: sqlite3.Connection, table: str, rows: Iterable[Row], clash: str = "IGNORE"
) -> None:
    checked = ((*row, _checksum(row)) for row in rows)
    database.executemany(f"INSERT OR {clash} INTO {table} VALUES (?, ?, ?, ?)", checked)


def make_tables(database: sqlite3.Connection, for_study: bool) -> None:
    """Those that are missing, within the caller's transaction."""
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for statement in _SCHEMA * (not present) + _STUDY_SCHEMA * (
        for_study and "records" not in present
    ):
        database.execute(statement)


def _rows(database: sqlite3.Connection, table: str, damaged: bool) -> Iterator[Any]:
    """A scan of a damaged table would end at the damage, so its rows are read one by one."""
    if not damaged:
        yield from database.execute(f"SELECT * FROM {table} ORDER BY rowid")
    number = last = 0
    while damaged and (number := number + 1) <= last + _LONGEST_GAP:
        with suppress(sqlite3.DatabaseError):
            for row in database.execute(f"SELECT * FROM {table} WHERE rowid = ?", [number]):
                last = number
                yield row


def _contents(uri: str, name: str) -> Contents:
    with closing(sqlite3.connect(uri, timeout=_PATIENCE, uri=True)) as database:
        # Without the pragma, SQLite reads nothing from a file that is shorter than its header says.
        database.executescript("PRAGMA writable_schema = ON; BEGIN")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            return Contents()
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise ValueError(f"{name} is a database, but not a journal")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > _VERSION:
            raise ValueError(f"the journal {name} is from a newer lloe_native: upgrade")
        damaged = True
        with suppress(sqlite3.DatabaseError):
            damaged = database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok"
        batches = _rows(database, "batches", damaged)
        whole = b"".join(
            data for _, data, check in batches if type(data) is bytes and zlib.crc32(data) == check
        )
        facts = {}
        for key, value in _rows(database, "facts", damaged):
            with suppress(ValueError, TypeError):
                facts[key] = json.loads(value)
        tables = {
            name: intact(_rows(database, name, damaged)) for name in _STUDY_TABLES if version > 1
        }
        # A row that fails its checksum would stand in the way of its own replacement.
        for table, rows in tables.items():
            damaged = (
                damaged
                or len(rows) < database.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
            )
    if damaged and not (whole or tables.get("answers") or tables.get("records")):
        raise sqlite3.DatabaseError("none of its answers can be read")
    return Contents(np.frombuffer(whole, "<i4").reshape(-1, 4), facts, damaged, tables)


def read_journal(path: PathLike) -> Contents:
    """Everything that is intact. It changes nothing, and works while a call is writing."""
    name, file = os.fspath(path), Path(path).resolve()
    try:
        try:
            found = _contents(file.as_uri() + "?mode=ro", name)
        except sqlite3.OperationalError as error:
            if "locked" in str(error):
                raise RuntimeError(f"the journal {name} is in use by another program") from None
            # Taking in an interrupted call's log needs a folder that can be written.
            with tempfile.TemporaryDirectory() as folder:
                for suffix in ("", "-wal", "-journal"):
                    with suppress(FileNotFoundError):
                        shutil.copyfile(f"{file}{suffix}", f"{folder}/copy{suffix}")
                found = _contents(Path(folder, "copy").as_uri(), name)
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{name} is not a journal, or is damaged: {error}") from None
    if found.damaged:
        count = len(found.rows) + len(found.tables.get("answers", ()))
        message = f"the journal {name} is damaged; {count:,} answers are intact"
        warnings.warn(message, stacklevel=2)
    return found


class JournalFile:
    """A journal that is open for writing."""

    def __init__(self, database: sqlite3.Connection, contents: Contents) -> None:
        self._database, self.contents = database, contents
        with database:
            database.execute("BEGIN IMMEDIATE")
            make_tables(database, bool(contents.tables))

    def save_facts(self, facts: dict[str, Any]) -> None:
        with self._database:
            self._database.execute("DELETE FROM facts")
            pairs = [(name, json.dumps(value)) for name, value in facts.items()]
            self._database.executemany("INSERT INTO facts VALUES (?, ?)", pairs)

    def _insert(self, data: bytes) -> None:
        step = 16 * _ROW_ANSWERS
        parts = (data[first : first + step] for first in range(0, len(data), step))
        rows = ((part, zlib.crc32(part)) for part in parts)
        self._database.executemany("INSERT INTO batches VALUES (NULL, ?, ?)", rows)

    def append(self, rows: Array, sync: bool = True) -> None:
        """The rows then survive a kill; with `sync`, they and all before survive a power cut."""
        self._database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
        with self._database:
            self._insert(rows.astype("<i4").tobytes())

    def drop_last(self, count: int) -> None:
        self._database.execute("PRAGMA synchronous = FULL")
        with self._database:
            while count > 0:
                last = "SELECT id, answers FROM batches ORDER BY id DESC LIMIT 1"
                number, data = self._database.execute(last).fetchone()
                self._database.execute("DELETE FROM batches WHERE id = ?", [number])
                self._insert(data[: -16 * count])
                count -= len(data) // 16


def _rebuild(name: str, contents: Contents) -> None:
    """Puts what is intact in the journal's place, and keeps the damaged file beside it."""
    names = (f"{name}.damaged{number or ''}" for number in itertools.count())
    kept = shutil.copy2(name, next(one for one in names if not os.path.exists(one)))
    with atomic_file(name) as file, closing(sqlite3.connect(file.name)) as database:
        fresh = JournalFile(database, contents)
        fresh.save_facts(contents.facts)
        fresh.append(contents.rows)
        with database:
            for table, rows in contents.tables.items():
                insert(database, table, rows)
        with suppress(FileNotFoundError):
            os.replace(f"{name}-wal", f"{kept}-wal")


@contextmanager
def _sole_writer(name: str) -> Iterator[None]:
    """Locks a file beside the journal, which leaves the journal itself free for readers."""
    key, token, lock = (os.getpid(), name), object(), f"{name}-lock"
    busy = RuntimeError(f"the journal {name} is in use by another call")
    if _WRITING.setdefault(key, token) is not token:
        raise busy
    with ExitStack() as stack:
        stack.callback(_WRITING.pop, key)
        file = stack.enter_context(open(lock, "ab"))
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last writer may have removed the file since it was opened.
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(lock)):
                raise busy
        except BlockingIOError, PermissionError, FileNotFoundError:
            raise busy from None
        stack.callback(Path(lock).unlink, missing_ok=True)
        yield


def journal_name(path: PathLike) -> str:
    name = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(name)) or os.path.isdir(name):
        raise FileNotFoundError(f"cannot keep a journal at {os.fspath(path)}")
    return name


def sound_contents(path: PathLike) -> Contents:
    """A damaged file is first replaced by what is intact in it."""
    contents = read_journal(path) if os.path.exists(name := journal_name(path)) else Contents()
    if contents.damaged:
        with _sole_writer(name):
            _rebuild(name, contents)
    return contents


@contextmanager
def writing_journal(path: PathLike) -> Iterator[JournalFile]:
    """For `embed` and `place`, which must be alone with it."""
    with _sole_writer(name := journal_name(path)):
        contents = read_journal(path) if os.path.exists(name) else Contents()
        if contents.tables:
            raise ValueError(f"{os.fspath(path)} is a study; go on with it through lloe.Study.open")
        if contents.damaged:
            _rebuild(name, contents)
        with connected(name) as database:
            file = JournalFile(database, contents)
            database.execute("PRAGMA journal_mode = WAL")
            try:
                yield file
            finally:
                # At rest it is one plain file, unless a reader still has it open.
                with suppress(sqlite3.OperationalError):
                    database.execute("PRAGMA journal_mode = DELETE")
