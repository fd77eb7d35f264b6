"""A study's tables in its journal, which any number of processes may read and write at once."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .journal import SYNC_SECONDS, Row, connected, insert, intact, make_tables


class StudyFile:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._synced = database, 0.0
        self._syncing: bool | None = None  # None until the first write

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All or nothing. What is written then survives a kill, and soon a power cut."""
        if sync := time.monotonic() - self._synced >= SYNC_SECONDS:
            self._synced = time.monotonic()
        if sync != self._syncing:
            self._database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if self._syncing is None:
                make_tables(self._database, for_study=True)
            yield
        self._syncing = sync

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Sees the file as it is at one moment."""
        with self._database:
            self._database.execute("BEGIN")
            yield

    @contextmanager
    def for_many_writes(self) -> Iterator[None]:
        """A write-ahead log makes each cheap. At rest the journal is one plain file again.

        Either change can fail while another process has the file, which works in both modes.
        """
        with suppress(sqlite3.OperationalError):
            self._database.execute("PRAGMA journal_mode = WAL")
        try:
            yield
        finally:
            with suppress(sqlite3.OperationalError):
                self._database.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
                )

    def _select(self, table: str, condition: str = "1", *values: object) -> list[Row]:
        if not self._database.execute(
            "SELECT 1 FROM sqlite_master WHERE name = ?", [table]
        ).fetchone():
            return []
        return intact(self._database.execute(f"SELECT * FROM {table} WHERE {condition}", values))

    def rows(self, table: str) -> list[Row]:
        """In the order in which they were written."""
        return self._select(table, "1 ORDER BY rowid")

    def numbered(self, table: str, numbers: list[int]) -> list[Row]:
        return self._select(
            table, "number IN (SELECT value FROM json_each(?)) ORDER BY rowid", json.dumps(numbers)
        )

    def records(self, name: str) -> list[Row]:
        return self._select("records", "name = ? ORDER BY number", name)

    def open_questions(self, count: int) -> list[Row]:
        """The oldest that have no answer."""
        condition = "number NOT IN (SELECT number FROM answers) ORDER BY number LIMIT ?"
        return self._select("questions", condition, count)

    def last_question(self) -> int:
        """Answers count too, in case their questions have been lost to damage."""
        last = (
            self._select(table, "1 ORDER BY number DESC LIMIT 1")
            for table in ("questions", "answers")
        )
        return max((row[0] for rows in last for row in rows), default=0)

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        """Leaves out those that are there already."""
        insert(self._database, table, rows)

    def delete(self, table: str, rows: Iterable[Row]) -> None:
        statement = f"DELETE FROM {table} WHERE number = ? AND name = ? AND data = ?"
        self._database.executemany(statement, rows)

    def delete_records(self, name: str) -> None:
        self._database.execute("DELETE FROM records WHERE name = ?", [name])


@contextmanager
def study_file(name: str) -> Iterator[StudyFile]:
    """`name` is a real path."""
    try:
        with connected(name, isolation_level=None) as database:
            yield StudyFile(database)
    except sqlite3.Error as error:
        raise OSError(f"the study {name} cannot be read or written: {error}") from error
