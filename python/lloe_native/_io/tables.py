"""Tables of text from files and DataFrames, however their header is placed and spelt."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.types import Array

_SEPARATORS = ",\t;|"
# A header may stand this far down, under a title.
_TITLE_LINES = 50
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

HeaderTest = Callable[[list[str]], bool]


def heading(name: object) -> str:
    """Without case, padding or the choice between spaces, dashes and underscores."""
    return re.sub(r"[\s_\-.]+", "_", str(name).strip().strip('"').casefold())


def as_text(label: object) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else str(label)


def _cell(value: object) -> str:
    # A column of ids with a gap has become floats.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@dataclass(frozen=True)
class Column:
    """Text cells, as numbers into their distinct values. An empty cell is ""."""

    codes: Array
    values: Array

    def where(self, test: Callable[[str], object]) -> Array:
        return np.array([bool(test(value)) for value in self.values], bool)[self.codes]

    def __getitem__(self, rows: Any) -> Any:
        return self.values[self.codes[rows]]


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]
    frame: Any
    first_line: int | None  # of the first row under the header; None if rows have no lines

    def find(self, name: object) -> int:
        """The place of a column, given its name or its place."""
        if isinstance(name, int) and 0 <= name < len(self.headers):
            return name
        places = [
            place for place, header in enumerate(self.headers) if heading(header) == heading(name)
        ]
        if len(places) != 1:
            fault = "has more than one column" if places else "has no column"
            raise ValueError(
                f"{self.name} {fault} {name!r}; its columns are {', '.join(self.headers)}"
            )
        return places[0]

    def column(self, name: object) -> Column:
        series = self.frame.iloc[:, self.find(name)]
        categories = series.astype("category").cat
        values = [*map(_cell, categories.categories.tolist()), ""]
        return Column(categories.codes.to_numpy(), np.array(values, object))

    def locate(self, row: int) -> str:
        if self.first_line is None:
            return f"row {row} of {self.name}"
        # A quoted cell may span lines.
        above = self.frame.iloc[:row]
        breaks = sum(int(above[name].astype(str).str.count("\n").sum()) for name in above)
        return (
            f"line {self.first_line + row + breaks * (not self.name.endswith('xlsx'))} of"
            f" {self.name}"
        )


def _header_among(
    candidates: Iterable[tuple[int, str, list[str]]], is_header: HeaderTest
) -> tuple[int, str, list[str]] | None:
    """The first (line, separator, cells) that passes the test, or else the first of the fullest."""
    rows = [(line, mark, [cell.strip() for cell in cells]) for line, mark, cells in candidates]
    rows = [row for row in rows if any(row[2])]
    passing = (row for row in rows if is_header(row[2]))
    return next(passing, None) or max(rows, key=lambda row: sum(map(bool, row[2])), default=None)


def _read_text(path: str, is_header: HeaderTest) -> Table:
    pandas = optional("pandas", "files")
    with open(path, encoding="utf-8-sig") as file:
        lines = list(islice(file, _TITLE_LINES))
        found = _header_among(
            (
                (k, mark, next(csv.reader([line], delimiter=mark)))
                for k, line in enumerate(lines)
                for mark in _SEPARATORS
            ),
            is_header,
        )
        if found is None:
            raise ValueError(f"{path} is empty")
        line, mark, headers = found
        file.seek(0)
        for _ in range(line):
            file.readline()
        # The header is read as a row, since pandas would make an index of a longer first row.
        try:
            frame = pandas.read_csv(
                file,
                sep=mark,
                header=None,
                names=range(len(headers) + 1),
                dtype="category",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,  # joining the categories of chunks would take most of the time
            )
        except pandas.errors.ParserError as error:
            detail = re.sub(
                r"(?<=line )\d+", lambda number: str(int(number[0]) + line), str(error).strip()
            )
            raise ValueError(
                f"{path} is not a regular table: {detail.rpartition('error: ')[2]}"
            ) from None
    table = Table(path, [*headers, ""], frame.iloc[1:], line + 2)
    if (extra := table.column(len(headers)).where(bool)).any():
        raise ValueError(
            f"{table.locate(int(extra.argmax()))} has more cells than the header; quote a cell that"
            f" holds {mark!r}"
        )
    return Table(path, headers, table.frame, table.first_line)


def _read_workbook(path: str, is_header: HeaderTest) -> Table:
    optional("python_calamine", "files")
    sheets = optional("pandas", "files").read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    tables = {}
    for name, frame in sheets.items():
        top = frame.head(_TITLE_LINES).to_numpy()
        if found := _header_among(
            ((k, "", list(map(_cell, row))) for k, row in enumerate(top)), is_header
        ):
            tables[name] = Table(path, found[2], frame.iloc[found[0] + 1 :], found[0] + 2)
    fitting = {name: table for name, table in tables.items() if is_header(table.headers)}
    if len(fitting) > 1:
        raise ValueError(
            f"{path} has such a table on several sheets ({', '.join(fitting)}); keep one, or pass"
            " it as a DataFrame"
        )
    if not tables:
        raise ValueError(f"{path} is empty")
    return next(iter((fitting or tables).values()))


def read_table(source: Any, is_header: HeaderTest) -> Table:
    pandas = optional("pandas", "files")
    name = "the DataFrame"
    if not hasattr(source, "columns"):
        name = os.fspath(source)
        suffix = os.path.splitext(name)[1].lower()
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_workbook(name, is_header)
        if suffix not in (".parquet", ".pq"):
            try:
                return _read_text(name, is_header)
            except (UnicodeDecodeError, csv.Error) as error:
                raise ValueError(
                    f"{name} is not UTF-8 text ({error}); save it as CSV UTF-8"
                ) from None
        optional("pyarrow", "files")
        with open(name, "rb") as file:
            source = pandas.read_parquet(file, dtype_backend="numpy_nullable")
    frame = source.to_pandas() if hasattr(source, "to_pandas") else source
    return Table(name, [str(header).strip() for header in frame.columns], frame, None)
