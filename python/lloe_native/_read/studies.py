"""`read_comparisons`: a study's export, or a journal."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._io.journal import is_journal, read_journal
from .._io.tables import Column, Table, heading, read_table
from .._util import checks
from .._util.types import Array
from ..comparisons import Comparisons, neighbor_lists

KINDS = (
    "triplet",
    "quadruplet",
    "odd_one_out",
    "most_central",
    "ranking",
    "neighbors",
    "dissimilarity",
    "similarity",
)
# (anchor, near, far), or (anchor, option, option, the one chosen).
_LAYOUTS = (
    ("center", "left", "right", "answer"),
    ("head", "winner", "loser"),
    ("anchor", "positive", "negative"),
    ("reference", "closer", "farther"),
    ("anchor", "near", "far"),
    ("head", "left", "right", "winner"),
)
_PARTICIPANTS = (
    "participant",
    "participant_id",
    "worker_id",
    "workerid",
    "subject",
    "subject_id",
    "puid",
)
# How statistics packages write a missing answer. As an item's id, each is a label like any other.
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
# (fewest, most) columns.
_WIDTHS = {
    "triplet": (3, 4),
    "quadruplet": (4, 5),
    "odd_one_out": (3, 4),
    "most_central": (3, 4),
    "dissimilarity": (3, 3),
    "similarity": (3, 3),
    "ranking": (3, None),
    "neighbors": (2, None),
}


def read_comparisons(
    path: Any,
    *,
    kind: str | None = None,
    columns: Sequence[str | int] | None = None,
    participant: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Comparisons:
    """Reads a study's answers. Ids are labels, as typed.

    Args:
        path: CSV, TSV, xlsx, Parquet, a DataFrame or a journal.
        kind, columns: Needed unless the header is a known layout; see docs/studies.md.
        participant: The column that says who answered; common names are found by themselves.
        where: Keeps the rows whose cells have these values, such as {"sampleSet": "train"}.

    Returns:
        The usable answers.
    """
    if not hasattr(path, "columns") and is_journal(path):
        if columns or participant or where or kind not in (None, "triplet"):
            raise ValueError("a journal holds triplets, and has no columns to choose from")
        return _from_journal(path)
    if kind is not None:
        kind = checks.one_of(
            "kind", heading(kind).removesuffix("s").replace("neighbor", "neighbors"), KINDS
        )
    if isinstance(columns, str | Mapping):
        raise TypeError("columns must be a list of column names, in the order that the kind gives")
    named = {heading(name) for name in columns or () if isinstance(name, str)}

    def is_header(cells: list[str]) -> bool:
        return named <= set(map(heading, cells)) if named else bool(_layouts(cells))

    table = read_table(path, is_header)
    if participant is None:
        participant = next(
            (name for name in _PARTICIPANTS if name in map(heading, table.headers)), None
        )
    where = dict(where or {})
    kind, columns = _layout(table, kind, columns, [*where, *([participant] if participant else [])])
    return _Study(table, kind, columns, participant, where).comparisons()


def _from_journal(path: Any) -> Comparisons:
    contents = read_journal(path)
    rows, labels = contents.rows, contents.facts.get("labels")
    sizes = contents.facts.get("catalogues") or [rows[:, :3].max(initial=-1) + 1]
    n_items = max(map(int, sizes))
    signs = np.where(np.abs(rows[:, 3]) == 1, -rows[:, 3], np.nan)
    labels = labels if labels and len(labels) == n_items else None
    return Comparisons.from_triplets(rows[:, :3], signs, n_items=n_items, labels=labels)


def _layouts(headers: list[str]) -> list[tuple[str, ...]]:
    return [layout for layout in _LAYOUTS if set(layout) <= set(map(heading, headers))]


def has_known_layout(frame: Any) -> bool:
    return hasattr(frame, "columns") and bool(_layouts(list(map(str, frame.columns))))


def _layout(
    table: Table, kind: str | None, columns: Sequence[str | int] | None, others: list[str]
) -> tuple[str, Sequence[str | int]]:
    given = columns is not None
    known = _layouts(table.headers if columns is None else list(map(str, columns)))
    if columns is None and known and kind in (None, "triplet"):
        # Where an export has both numbers and names, the names.
        named = [
            layout
            for layout in known
            if not all(value.isdigit() for value in table.column(layout[0]).values if value)
        ]
        return "triplet", (named or known)[0]
    if kind is None and not known:
        raise ValueError(
            f"the columns of {table.name} ({', '.join(table.headers)}) are no known layout, and"
            f" could be (anchor, near, far) or an odd-one-out: give kind ({', '.join(KINDS)}), and"
            " columns if there are others"
        )
    kind = kind or "triplet"
    if columns is None:
        taken = set(map(table.find, others))
        columns = [
            place for place, header in enumerate(table.headers) if header and place not in taken
        ]
    least, most = _WIDTHS[kind]
    if not least <= len(columns) <= (most or len(columns)) or (
        not given and len(columns) != least and most
    ):
        counts = (
            f"{least} or more" if most is None else " or ".join(map(str, range(least, most + 1)))
        )
        raise ValueError(
            f"kind {kind} reads {counts} columns: name them with columns, from"
            f" {', '.join(table.headers)}"
        )
    if len(set(map(table.find, columns))) < len(columns):
        raise ValueError("columns names a column twice")
    return kind, columns


def _natural(label: str) -> tuple[list[str], str]:
    return [part.zfill(40) if part.isdigit() else part for part in re.split(r"(\d+)", label)], label


class _Study:
    """The rows of a table that hold questions, with their items numbered."""

    def __init__(
        self,
        table: Table,
        kind: str,
        names: Sequence[str | int],
        participant: str | None,
        where: dict[str, Any],
    ) -> None:
        self._table, self._kind = table, kind
        cells = [table.column(name) for name in names]
        headers = [table.headers[table.find(name)] for name in names]
        least, most = _WIDTHS[kind]
        width = len(cells) if most is None else 2 if least == most else least
        self._headers, self._items, self._last = (
            headers,
            cells[:width],
            cells[width] if len(cells) > width else None,
        )
        # Blank rows, and the header again where exports were joined.
        kept = np.logical_or.reduce([column.where(bool) for column in cells])
        kept &= ~np.logical_and.reduce(
            [column.where(header.__eq__) for column, header in zip(cells, headers, strict=True)]
        )
        self._require_header(kept)
        for name, wanted in where.items():
            allowed = {
                str(one).strip()
                for one in (wanted if isinstance(wanted, list | tuple | set) else [wanted])
            }
            column = table.column(name)
            kept &= column.where(allowed.__contains__)
            if not kept.any():
                raise ValueError(
                    f"no row of {table.name} has {name} = {wanted!r}; it has"
                    f" {', '.join(column.values[:8])}"
                )
        if not kept.any():
            raise ValueError(f"{table.name} has no rows under its header")
        self._rows = np.flatnonzero(kept)
        self._who = None
        if participant is not None:
            column = table.column(participant)
            self._who = column.values.astype(str)[column.codes[self._rows]]

    def _require_header(self, kept: Array) -> None:
        """A file without one would silently lose its first answer."""
        headers = self._headers[: len(self._items)]
        items = {
            value
            for column in self._items
            for value in column.values[np.unique(column.codes[kept][:100_000])]
        }
        if self._table.first_line and all(
            header.isdigit() or header in items for header in headers
        ):
            raise ValueError(
                f"the first row of {self._table.name} ({', '.join(headers)}) looks like an answer;"
                " add a header row"
            )

    def _numbered(self) -> tuple[Array, list[str]]:
        """Item numbers, with −1 for an empty cell; and the labels, in an order of their own."""
        codes = [column.codes[self._rows] for column in self._items]
        used = [
            np.bincount(own % len(column.values), minlength=len(column.values)) > 0
            for own, column in zip(codes, self._items, strict=True)
        ]
        labels = sorted(
            {
                label
                for column, seen in zip(self._items, used, strict=True)
                for label in column.values[seen]
            }
            - {""},
            key=_natural,
        )
        self._numbers = {label: number for number, label in enumerate(labels)}
        return (
            np.column_stack(
                [
                    self._numbers_of(column)[own]
                    for own, column in zip(codes, self._items, strict=True)
                ]
            ),
            labels,
        )

    def _numbers_of(self, column: Column) -> Array:
        return np.array([self._numbers.get(value, -1) for value in column.values], np.int32)

    def _fail(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self._table.locate(int(self._rows[row]))}: {problem}")

    def _positions(self, last: Column, options: Array, names: list[str]) -> Array:
        """Which of its options each row chose, by label or by position; NaN for no answer."""
        codes = last.codes[self._rows]
        matches = (options == self._numbers_of(last)[codes][:, None]) & (options >= 0)
        by_label = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        answered = (
            matches.any(axis=1)
            | ~last.where(lambda value: value.casefold() in _MISSING)[self._rows]
        )
        words = [
            heading(value) if not value.lstrip("+-").isdigit() else str(int(value))
            for value in last.values
        ]
        count = len(names)
        spellings = [list(map(heading, names)), list(map(str, range(1, count + 1)))]
        spellings += (
            [["left", "right"], ["true", "false"], ["1", "-1"]]
            if count == 2
            else [["left", "middle", "right"], ["0", "1", "2"]]
        )
        readings = [by_label] + [
            np.array([spelling.index(word) if word in spelling else np.nan for word in words])[
                codes
            ]
            for spelling in spellings
        ]
        faults = [answered & np.isnan(reading) for reading in readings]
        sound = [
            reading for reading, fault in zip(readings, faults, strict=True) if not fault.any()
        ]
        if sound and (
            sound[0] is by_label
            or all(np.array_equal(sound[0], other, equal_nan=True) for other in sound)
        ):
            return sound[0]
        seen = {words[code] for code in np.unique(codes[answered])}
        if sound or (count == 2 and seen <= {"0", "1"}):
            raise ValueError(
                f"the answers in {self._table.name} ({', '.join(sorted(seen))}) could count from 0"
                " or from 1, or be a yes and no; write the chosen item's label, or its column's"
                " name"
            )
        row = int(min(faults, key=np.sum).argmax())
        shown = ", ".join(column[self._rows[row]] for column in self._items[-options.shape[1] :])
        raise self._fail(
            row, f"the answer {last[self._rows[row]]!r} is none of its options ({shown})"
        )

    def _values(self, last: Column) -> Array:
        values = np.full(len(last.values), np.nan)
        codes = last.codes[self._rows]
        for code in np.unique(codes):
            text = str(last.values[code])
            try:
                values[code] = np.nan if text.casefold() in _MISSING else float(text)
            except ValueError:
                raise self._fail(
                    int((codes == code).argmax()), f"{text!r} is not a number with a decimal point"
                ) from None
        return np.asarray(values[codes])

    def comparisons(self) -> Comparisons:
        (items, labels), kind, last = self._numbered(), self._kind, self._last
        if kind in ("ranking", "neighbors"):
            gaps = (items[:, 0] < 0) | ((items[:, :-1] < 0) & (items[:, 1:] >= 0)).any(axis=1)
            if gaps.any():
                raise self._fail(int(gaps.argmax()), "an item follows an empty cell")
            known: dict[str, Any] = {"labels": labels, "participants": self._who}
            return (
                Comparisons.from_rankings(items, **known)
                if kind == "ranking"
                else neighbor_lists(items, False, **known)
            )
        answers = np.zeros(len(items))
        if last is not None and kind in ("dissimilarity", "similarity"):
            answers = self._values(last)
        elif last is not None:
            first = {"triplet": 1, "quadruplet": 2}.get(kind, 0)
            options = items[:, first:] if kind != "quadruplet" else np.full((len(items), 2), -1)
            answers = self._positions(
                last,
                options,
                self._headers[first:-1] if kind != "quadruplet" else ["first", "second"],
            )
        whole = items.min(axis=1) >= 0
        if kind == "triplet" and last is None:
            items, labels, whole = self._without_missing(items, labels, whole)
        known = {"labels": labels, "participants": None if self._who is None else self._who[whole]}
        items, answers = items[whole], answers[whole]
        if kind in ("dissimilarity", "similarity"):
            study = Comparisons.from_dissimilarities(
                answers, items, similarity=kind == "similarity", **known
            )
        elif kind in ("triplet", "quadruplet"):
            study = getattr(Comparisons, f"from_{kind}s")(
                items, None if last is None else 1 - 2 * answers, **known
            )
        else:
            study = getattr(Comparisons, f"from_{kind}")(items, answers, **known)
        return replace(study, n_unanswered=study.n_unanswered + int((~whole).sum()))

    def _without_missing(
        self, items: Array, labels: list[str], whole: Array
    ) -> tuple[Array, list[str], Array]:
        """NA as both winner and loser is no answer, and no item unless it is used as one."""
        marks = np.array([label.casefold() in _MISSING for label in labels] + [False])
        if not marks.any():
            return items, labels, whole
        blank = marks[items[:, 1]] & (items[:, 1] == items[:, 2])
        real = ~marks[:-1] | np.isin(np.arange(len(labels)), items[~blank])
        numbers = np.append(np.where(real, np.cumsum(real) - 1, -1), -1)
        return (
            numbers[items],
            [label for label, kept in zip(labels, real, strict=True) if kept],
            whole & ~blank,
        )


def as_comparisons(source: Any, responses: Any = None, n_items: int | None = None) -> Comparisons:
    """Comparisons themselves, a DataFrame of a study, or an array of (anchor, near, far) rows."""
    if isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) == 2:
        source, responses = source
    if hasattr(source, "columns") and responses is None:
        source = read_comparisons(source)
    if not isinstance(source, Comparisons):
        return Comparisons.from_triplets(source, responses, n_items=n_items)
    if n_items is None or n_items == source.n_items:
        return source
    if source.labels is not None:
        raise ValueError(f"n_items is {n_items}, but the comparisons name {source.n_items} items")
    return replace(
        source, n_items=checks.whole_number("n_items", n_items, source.n_items, checks.MAX_ITEMS)
    )
