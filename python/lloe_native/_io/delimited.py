"""Delimited text as columns of text. Arrow parses every row, titles and header included."""

import re
from collections import Counter
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.resources import require_memory

# In order of preference: a comma is the likeliest to be part of a cell.
_SEPARATORS = (b"\t", b";", b"|", b",", b" ")
# The separator is judged from so many lines, within so many bytes.
_TOP_LINES, _TOP_BYTES = 100, 2**18
# A row may be this long, which allows for pictures in cells, and have so many cells.
LONGEST_ROW, MOST_COLUMNS = 2**24, 20_000
_QUOTED = re.compile(rb'"[^"]*"')


def _shape(data: bytearray) -> tuple[bytes, int]:
    """The separator that parts the first lines most evenly, and their usual number of cells."""
    top = b"\n".join(data[:_TOP_BYTES].strip().splitlines()[:_TOP_LINES])
    lines = [line for line in _QUOTED.sub(b"x", top).splitlines() if line.strip()]
    best = 0.0, b",", 1
    for mark in _SEPARATORS:
        counts = (
            Counter(len(line.split()) if mark == b" " else line.count(mark) + 1 for line in lines)
            if mark in top
            else Counter()
        )
        del counts[1]
        if counts:
            width, usual = counts.most_common(1)[0]
            # Labels hold spaces so often that any other separator on half the lines is likelier.
            score = (usual + counts.total()) * (0.25 if mark == b" " else 1)
            best = max(best, (score, mark, width), key=lambda one: one[0])
    return best[1:]


def _parse(
    data: Any, mark: bytes, width: int, spans: bool, numbered: bool = False
) -> tuple[Any, list[Any]]:
    """The rows with `width` cells, and the others. `spans` is whether a cell may span lines."""
    arrow, csv = optional("pyarrow", "files"), optional("pyarrow.csv", "files")
    names, others = list(map(str, range(width))), list[Any]()

    def keep(row: Any) -> str:
        others.append(row)
        return "skip"

    table = csv.read_csv(
        arrow.BufferReader(data),
        # Rows are numbered only on one thread.
        csv.ReadOptions(
            use_threads=not numbered and len(data) > LONGEST_ROW,
            block_size=LONGEST_ROW,
            column_names=names,
        ),
        csv.ParseOptions(
            delimiter=mark.decode(),
            newlines_in_values=spans,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, arrow.string())),
    )
    if any(row.number is None for row in others):
        return _parse(data, mark, width, spans, True)
    return table, others


def _columns(data: Any, mark: bytes, width: int, spans: bool) -> list[Any]:
    """With empty cells at the end of a row that is short."""
    arrow = optional("pyarrow", "files")
    table, others = _parse(data, mark, width, spans)
    if not others:
        return list(table.columns)
    widest, count = max(width, *(row.actual_columns for row in others)), len(table) + len(others)
    _require_columns(widest)
    require_memory(12 * widest * count, "a table of so many rows and columns")
    padded = b"".join(
        row.text.encode() + mark * (widest - row.actual_columns) + b"\n" for row in others
    )
    rest, usual = _parse(padded, mark, widest, spans)[0], np.ones(count, bool)
    if len(rest) != len(others):
        raise ValueError(f"a quotation mark in row {others[-1].number} is never closed")
    usual[[row.number - 1 for row in others]] = False
    order = np.where(usual, np.cumsum(usual), len(table) + np.cumsum(~usual)) - 1
    own = [
        *(column.chunks for column in table.columns),
        *[[arrow.repeat("", len(table))]] * (widest - width),
    ]
    return [
        arrow.chunked_array(chunks + column.chunks, arrow.string()).take(order)
        for chunks, column in zip(own, rest.columns, strict=True)
    ]


def _require_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"a row has over {MOST_COLUMNS:,} cells, which is the limit")


def _with_stray_quotes_escaped(data: bytearray, mark: bytes, width: int) -> bytes:
    """A quotation mark that opens a cell and is not closed on its line would swallow rows.

    It is a stray one if that line is a whole row without it, and so is the next.
    """
    lines, opening = (
        data.splitlines(keepends=True),
        re.compile(rb'(^|%b)"([^"\r\n%b]*)(?=[^"]*$)' % ((re.escape(mark),) * 2)),
    )
    whole = [_QUOTED.sub(b"", line).count(mark) == width - 1 for line in lines]
    follows, inside = True, False
    for k in reversed(range(len(lines))):
        whole[k], follows = whole[k] and follows, whole[k] if lines[k].strip() else follows
    for k, line in enumerate(lines):
        if line.count(b'"') % 2 and inside:
            inside = False
        elif line.count(b'"') % 2 and opening.search(line):
            inside = not whole[k]
            lines[k] = line if inside else bytearray(opening.sub(rb'\1"""\2"', line, count=1))
    return b"".join(lines)


def read_delimited(name: str, data: Any) -> list[Any]:
    mark, width = _shape(data)
    if mark == b" " and any(run in data for run in (b"  ", b"\t", b" \n", b" \r", b"\n ")):
        data = re.sub(rb"(?m)^ | (?=[\r\n]|\Z)", b"", re.sub(rb"[ \t]+", b" ", data))
    # A quote opens a cell after a space too.
    if mark != b" " and b'"' in data and b" " in data and mark + b" " in data:
        data = re.sub(rb'%b +"(?!")' % re.escape(mark), mark + b'"', data)
    try:
        _require_columns(width)
        if spans := _spans_lines(data):
            data = _with_stray_quotes_escaped(data, mark, width)
        return _columns(data if data.endswith((b"\n", b"\r")) else data + b"\n", mark, width, spans)
    except ValueError as error:
        reason = (
            f"a row is longer than {LONGEST_ROW >> 20} MB, which is the limit"
            if "straddl" in str(error)
            else error
        )
        raise ValueError(f"{name} is not a regular table: {reason}") from None


def _spans_lines(data: Any) -> bool:
    """Whether some line has an odd number of quotation marks."""
    codes, odd = np.frombuffer(data, np.uint8), False
    for first in range(0, len(codes), _TOP_BYTES):
        if not odd and data.find(b'"', first, first + _TOP_BYTES) < 0:
            continue
        part = codes[first : first + _TOP_BYTES]
        inside = np.bitwise_xor.accumulate(part == ord('"')) ^ odd
        if (inside & (part <= ord("\r")) & (part > ord("\t"))).any():
            return True
        odd = inside[-1]
    return bool(odd)
