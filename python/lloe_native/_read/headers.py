"""Finds a table's header, and its columns by name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._io.tables import Table, read_tables
from .._util.labels import from_cell, label_text, listed
from .._util.types import Array

# A header may stand this far down, under a title.
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?|NA|(?i:nan)").fullmatch

type HeaderTest = Callable[[list[str]], bool]


@lru_cache(4096)
def heading(name: object) -> str:
    """Without case, padding or the choice between spaces, dashes, dots and underscores."""
    return re.sub(r"[\s_\-.]+", "_", label_text(name).strip('"#').strip().casefold())


@dataclass(frozen=True)
class Column:
    """Cells as numbers into their distinct values. An empty cell is ""."""

    codes: Array
    cells: list[str]  # as they were written

    @cached_property
    def values(self) -> list[str]:
        """As labels."""
        return list(map(from_cell, self.cells))

    @classmethod
    def of(cls, text: Any) -> Column:
        distinct = text.dictionary_encode().combine_chunks()
        return cls(distinct.indices.to_numpy(), distinct.dictionary.to_pylist())

    def where(self, test: Callable[[str], object]) -> Array:
        return np.asarray(np.array([bool(test(value)) for value in self.values], bool)[self.codes])

    def __getitem__(self, row: int | np.integer[Any]) -> str:
        return self.values[int(self.codes[row])]


@dataclass(frozen=True)
class Sheet:
    """A table whose header is known. Without one, its columns are named 0, 1, …"""

    table: Table
    headers: list[str]
    start: int  # the first row under the header
    named: bool = True

    @cached_property
    def headings(self) -> list[str]:
        return list(map(heading, self.headers))

    def places(self, name: object) -> list[int]:
        """Of the columns of that name, or else of the nested fields that end in it."""
        wanted = heading(name)
        return [k for k, one in enumerate(self.headings) if one == wanted] or [
            k for k, one in enumerate(self.headers) if heading(one.rpartition(".")[2]) == wanted
        ]

    def find(self, name: object, exactly: bool = True) -> int:
        """The place of a column, given its name or its place.

        With `exactly`, a header spelt just so wins over those that differ from it by case.
        """
        wanted, names = heading(name), self.headings
        places = [] if isinstance(name, int | np.integer) else self.places(name)
        if exactly:
            places = [k for k in places if self.headers[k] == name] or places
        if not places and wanted.isdecimal():  # an index or row names have no place
            places = [k for k, one in enumerate(names) if one or self.table.headers is None][
                int(wanted) :
            ][:1]
        if len(places) != 1:
            fault = "has more than one column" if places else "has no column"
            raise ValueError(
                f"{self.table.name} {fault} {name!r}; its columns are {self.described}"
            )
        return places[0]

    @property
    def described(self) -> str:
        return ", ".join(header[:40] for header in self.headers[:60] if header) + ", …" * (
            len(self.headers) > 60
        )

    def text(self, place: int) -> Any:
        return self.table.text(place)[self.start :]

    def locate(self, row: int) -> str:
        return self.table.locate(self.start + row)


def _header_row(top: list[list[str]], is_header: HeaderTest) -> int:
    """The first that passes the test, or else that is about as full as the rows under it."""
    if (passing := next((k for k, row in enumerate(top) if is_header(row)), None)) is not None:
        return passing
    filled = np.array([sum(map(bool, row)) for row in top])
    usual = np.median(filled[filled > 0][-(1 + int((filled > 0).sum()) // 2) :])
    return int(
        np.argmax(filled >= max(min(usual, 3), usual - 1, 1) if usual > 3 else filled >= usual)
    )


def _sheet(table: Table, is_header: HeaderTest, header: bool | None) -> Sheet:
    if table.headers is not None:
        return Sheet(table, [name.strip() for name in table.headers], 0)
    top, width = table.top(_TITLE_ROWS), len(table.columns)
    if not any(map(any, top)):
        raise ValueError(f"{table.name} is empty in its first {_TITLE_ROWS} rows")
    row = _header_row(top, is_header if header is not False else lambda _: False)
    names = top[row]
    used = [k for k in range(width) if any(one[k] for one in top[row:])]
    numbers = all(_NUMBER(names[k]) for k in used if k <= max(np.flatnonzero(names)))
    if header is False or (header is None and numbers and not is_header(names)):
        return Sheet(
            table,
            [
                str(k - used[0])
                if k >= used[0] and (k <= used[-1] or len(table) > len(top))
                else ""
                for k in range(width)
            ],
            row,
            False,
        )

    below, last = (
        [one for one in top[row + 1 :] if any(one)],
        max(k for k in range(width) if names[k]),
    )
    # R's write.table gives the column of row names no cell in the header.
    if (
        last + 1 < width
        and names[0]
        and below
        and all(one[last + 1] for one in below[-(1 + len(below) // 2) :])
        and len({one[0] for one in below}) == len(below) > 1
    ):
        names, last = ["", *names[:-1]], last + 1
    # Qualtrics adds a row of question texts and, in text, one of ids.
    extra = [
        k + 1
        for k, one in enumerate(top[row + 1 : row + 3])
        if any(cell.startswith('{"ImportId"') for cell in one)
        or (names[0], one[0]) == ("StartDate", "Start Date")
    ]
    sheet = Sheet(table, names, row + 1 + max(extra, default=0))
    for place in range(last + 1, width * (table.unit == "line")):
        if (beyond := Column.of(sheet.text(place)).where(bool)).any():
            raise ValueError(
                f"{sheet.locate(int(beyond.argmax()))} has more cells than the header; quote a"
                " cell that holds the separator"
            )
    return sheet


def read_sheet(
    source: Any, is_header: HeaderTest, header: bool | None = None, encoding: str = "utf-8-sig"
) -> Sheet:
    """Of a workbook, the one sheet whose header passes the test, or else the only one of any
    length.
    """
    sheets = [_sheet(table, is_header, header) for table in read_tables(source, encoding)]
    longest = max(len(sheet.table) for sheet in sheets)
    fitting = [sheet for sheet in sheets if len(sheets) > 1 and is_header(sheet.headers)]
    fitting = fitting or [sheet for sheet in sheets if 4 * len(sheet.table) >= longest]
    if len(fitting) > 1:
        raise ValueError(
            "there is such a table on several sheets"
            f" ({listed([one.table.name for one in fitting])}); keep one, or pass it as a DataFrame"
        )
    return fitting[0]
