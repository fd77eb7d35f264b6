"""Step one of reading: any supported file or frame, as a table of text."""

import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .._util.checks import optional
from .._util.resources import require_memory
from .._util.types import Array
from .delimited import LONGEST_ROW, MOST_COLUMNS, read_delimited
from .sources import opened, require_unpackable

# Of a workbook's sheet, from its first cell to its last.
_MOST_SHEET_CELLS = 30_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[')
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[Any]  # as they came; `text` gives Arrow strings, with "" for an empty cell
    headers: list[str] | None = None  # if the format has them apart from its rows
    unit: str = "row"  # what a message calls a row
    first: int = 1  # the number of the first

    def __len__(self) -> int:
        return len(self.columns[0]) if len(self.columns) else 0

    def text(self, place: int) -> Any:
        return _as_strings(self.columns[place])

    def rows(self, rows: Array) -> list[list[str]]:
        columns = (self.text(place).take(rows).to_pylist() for place in range(len(self.columns)))
        return [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]

    def top(self, count: int) -> list[list[str]]:
        columns = (_as_strings(column[:count]).to_pylist() for column in self.columns)
        return [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]

    def locate(self, row: int) -> str:
        if self.unit == "line":  # a quoted cell may span lines
            count = optional("pyarrow.compute", "files").count_substring
            row += sum(int(np.sum(count(column[:row], "\n").to_numpy())) for column in self.columns)
        return f"{self.unit} {self.first + row} of {self.name}"


def cell_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(
            value.tolist() if isinstance(value, np.ndarray) else value,
            default=str,
            ensure_ascii=False,
        )
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    if isinstance(value, bytes):
        return value.decode()
    return "" if type(value).__name__ in ("NAType", "NaTType") else str(value)


def _as_strings(column: Any) -> Any:
    arrow = optional("pyarrow", "files")
    try:
        column = (
            column
            if isinstance(column, arrow.ChunkedArray)
            else arrow.chunked_array(
                [
                    column
                    if isinstance(column, arrow.Array)
                    else arrow.array(column, from_pandas=True)
                ]
            )
        )
    except arrow.ArrowException, OverflowError:  # cells of several types
        return arrow.chunked_array([[cell_text(value) for value in column]], arrow.string())
    if (
        column.type == arrow.string()
        or arrow.types.is_integer(column.type)
        or arrow.types.is_large_string(column.type)
    ):
        column = column.cast(arrow.string()) if column.type != arrow.string() else column
    elif arrow.types.is_nested(column.type):
        column = arrow.chunked_array([list(map(cell_text, column.to_pylist()))], arrow.string())
    else:
        distinct = column.dictionary_encode().combine_chunks()
        texts = arrow.array(list(map(cell_text, distinct.dictionary.to_pylist())), arrow.string())
        column = arrow.chunked_array([texts.take(distinct.indices)])
    return column.fill_null("") if column.null_count else column


def _of_rows(name: str, rows: Sequence[Sequence[Any]], **details: Any) -> Table:
    arrow, width = optional("pyarrow", "files"), max(map(len, rows), default=0)
    require_memory(16 * width * len(rows), f"the table in {name}")
    columns = ([cell_text(row[k]) if k < len(row) else "" for row in rows] for k in range(width))
    return Table(
        name, [arrow.chunked_array([column], arrow.string()) for column in columns], **details
    )


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested field is named as request.anchor."""
    flat = {}
    for key, value in record.items():
        flat.update(
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _listed_fields(record: dict[str, Any]) -> dict[str, Any]:
    """Those of the records in its lists, as choices.message: a list where several have one."""
    found = defaultdict(list)
    for key, value in record.items():
        for entry in value if isinstance(value, list) else ():
            if isinstance(entry, dict):
                flat = _flat(entry, f"{key}.")
                for name, inner in (flat | _listed_fields(flat)).items():
                    found[name].append(inner)
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def _read_json(name: str, text: str) -> Table:
    """An array of records, one record after another, or an object of those or of columns."""
    decode, records, at = json.JSONDecoder().raw_decode, list[Any](), 0
    try:
        while (at := _BETWEEN_RECORDS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            record, end = decode(text, at)
            if isinstance(record, dict) and records and end - at > LONGEST_ROW:
                raise ValueError(
                    f"a record is longer than {LONGEST_ROW >> 20} MB, which is the limit"
                )
            records.append(record)
            at = end
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from None
    if len(records) == 1 and isinstance(whole := records[0], dict):
        arrays = [
            value
            for value in whole.values()
            if value and isinstance(value, list) and isinstance(value[0], dict)
        ]
        if len(arrays) == 1:
            records = arrays
        elif whole and all(isinstance(value, dict | list) for value in whole.values()):
            columns = [
                list(one.values()) if isinstance(one, dict) else one for one in whole.values()
            ]
            if len(set(map(len, columns))) == 1:
                return _of_rows(
                    name, list(zip(*columns, strict=True)), headers=list(whole), unit="record"
                )
    if records and all(
        isinstance(one, list) and all(isinstance(row, dict | list) for row in one)
        for one in records
    ):
        records = [row for one in records for row in one]
    if all(isinstance(one, list) for one in records):
        return _of_rows(name, records, unit="record")
    if not all(isinstance(one, dict) for one in records):
        raise ValueError(f"{name} is JSON, but not a list of records")
    records = [_flat(record) for record in records]
    listed = list(map(_listed_fields, records))
    headers = list(dict.fromkeys(key for record in records + listed for key in record))
    records = [inner | record for record, inner in zip(records, listed, strict=True)]
    if len(headers) > MOST_COLUMNS:
        raise ValueError(f"{name} has over {MOST_COLUMNS:,} fields, which is the limit")
    return _of_rows(
        name,
        [[record.get(key) for key in headers] for record in records],
        headers=headers,
        unit="record",
    )


def _require_small_sheets(name: str, file: IO[bytes]) -> None:
    """A sheet is held as a full grid, so one stray cell in its far corner would take gigabytes."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        require_unpackable(
            name, sum(one.compress_size for one in parts), sum(one.file_size for one in parts)
        )
        for sheet in (archive.read(one) for one in parts if "worksheets/" in one.filename):
            letters = max(
                (len(one) for one in set(re.findall(rb'<c r="([A-Z]{2,})', sheet))), default=1
            )
            last = re.search(rb'r="(\d+)"', sheet[max(sheet.rfind(b"<row "), 0) :][:200])
            if last and int(last[1]) * 26 ** (letters - 1) > _MOST_SHEET_CELLS:
                raise ValueError(
                    f"a sheet of {name} spans over {_MOST_SHEET_CELLS:,} cells, which is the limit"
                )


def _read_workbook(name: str, file: IO[bytes]) -> list[Table]:
    calamine = optional("python_calamine", "files")
    if zipfile.is_zipfile(file):
        _require_small_sheets(name, file)
    file.seek(0)
    try:
        book = calamine.load_workbook(file)
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in book.sheet_names
        }
    except calamine.CalamineError as error:
        raise ValueError(
            f"{name} is empty, damaged or not a workbook ({error}); if it is text, name it .csv"
        ) from None
    return [
        _of_rows(name if len(sheets) == 1 else f"{name}, sheet {title}", rows)
        for title, rows in sheets.items()
    ]


def _read_parquet(name: str, file: IO[bytes]) -> Table:
    parquet = optional("pyarrow.parquet", "files").ParquetFile(file)
    facts = parquet.metadata
    cells = facts.num_rows * facts.num_columns
    unpacked = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    require_unpackable(name, file.seek(0, os.SEEK_END), max(unpacked, cells))
    return _of_frame(parquet.read(), name)


def _of_frame(frame: Any, name: str = "the DataFrame") -> Table:
    if hasattr(frame, "iloc"):
        index, columns = frame.index, [frame.iloc[:, k].array for k in range(frame.shape[1])]
        levels = (
            []
            if index.name is None and type(index).__name__ == "RangeIndex"
            else range(index.nlevels)
        )
        headers = [
            *("" if index.names[k] in frame.columns else cell_text(index.names[k]) for k in levels),
            *map(cell_text, frame.columns),
        ]
        return Table(
            name, [*(index.get_level_values(k).array for k in levels), *columns], headers, first=0
        )
    frame = optional("pyarrow", "files").table(frame)
    # pandas stores an index without a name as the last column.
    order = sorted(
        range(frame.num_columns),
        key=lambda k: not frame.column_names[k].startswith("__index_level"),
    )
    headers = [re.sub(r"^__index_level.*", "", frame.column_names[k]) for k in order]
    return Table(name, [frame.column(k) for k in order], headers, first=0)


def _read_array(name: str, file: IO[bytes]) -> Table:
    array = np.lib.format.read_array(file)
    if array.dtype.names:
        return Table(
            name, [array[field] for field in array.dtype.names], list(array.dtype.names), first=0
        )
    if array.ndim not in (1, 2):
        raise ValueError(f"its shape is {array.shape}")
    array = array.astype(array.dtype.newbyteorder("=")).reshape(len(array), -1)
    return Table(name, list(array.T), first=0)


_BINARY: dict[str, Callable[[str, IO[bytes]], Table]] = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".npy": _read_array,
}


def is_frame(source: object) -> bool:
    return hasattr(source, "columns")


def read_tables(source: Any, encoding: str = "utf-8-sig") -> list[Table]:
    """One table, or one for each sheet of a workbook that is not empty."""
    if is_frame(source):
        return [_of_frame(source)]
    with opened(name := os.fspath(source)) as file:
        if file.suffix in _WORKBOOKS:
            tables = _read_workbook(name, file.binary())
        elif file.suffix in _BINARY:
            try:
                tables = [_BINARY[file.suffix](name, file.binary())]
            except ValueError as error:
                raise ValueError(
                    f"{name} cannot be read as a {file.suffix} table: {error}"
                ) from None
        elif not (data := file.text(encoding)) or data.isspace():
            tables = []
        elif file.suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(data):
            tables = [_read_json(name, data.decode())]
        else:
            tables = [Table(name, read_delimited(name, data), unit="line")]
    if not any(map(len, tables)):
        raise ValueError(f"{name} is empty")
    return list(filter(len, tables))
