"""Step three of reading: from the cells of a layout to items and answers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.labels import from_cell
from .._util.resources import thread_count
from .._util.types import Array
from ..comparisons import Reading
from .decoded import Decoded
from .headers import Column
from .items import MISSING, blank_missing, numbered, one_case, renumber, require_items
from .layouts import CHOICES, RATINGS, Layout, Options
from .numbers import numbers_in
from .positions import INVALID, ChoiceReader


class _Decoder:
    """The rows of some layouts that are alike, as one study."""

    def __init__(self, layouts: list[Layout], owners: list[str] | None, options: Options) -> None:
        self._layouts, self._options, self._first = layouts, options, layouts[0]
        self._name = self._first.sheet.table.name + f" and {len(layouts) - 1:,} more" * (
            len(layouts) > 1
        )
        self._starts = np.cumsum([0, *(len(layout.rows) for layout in layouts)])
        self._rows, self._left_out = np.arange(self._starts[-1], dtype=np.int32), dict[str, int]()
        width = max(len(layout.items) for layout in layouts)
        cells = [
            [*one.items, *[None] * (width - len(one.items)), one.answer, one.participant]
            for one in layouts
        ]
        with ThreadPoolExecutor(thread_count(None)) as pool:
            *self._columns, self._answer, self._who = pool.map(
                self._joined, zip(*cells, strict=True)
            )
        self._names = max((layout.names for layout in layouts), key=len)
        self._owners = owners
        self._items: Array = np.empty((0, 0), np.int32)

    def _joined(self, parts: Sequence[Any]) -> Any:
        arrow, sizes = optional("pyarrow", "files"), np.diff(self._starts).tolist()
        if all(part is None for part in parts):
            return None
        chunks = (
            [arrow.repeat("", size)] if part is None else part.chunks
            for part, size in zip(parts, sizes, strict=True)
        )
        return Column.of(
            arrow.chunked_array([chunk for own in chunks for chunk in own], arrow.string())
        )

    def _layout_of(self, rows: Any) -> Any:
        return np.searchsorted(self._starts, rows, side="right") - 1

    def _locate(self, row: int) -> str:
        """`row` counts the rows that are still in."""
        layout = self._layouts[k := int(self._layout_of(self._rows[row]))]
        return layout.sheet.locate(int(layout.rows[self._rows[row] - self._starts[k]]))

    def _keep(self, kept: Array, reason: str | None = None) -> None:
        if not kept.all():
            self._rows, self._items = self._rows[kept], self._items.compress(kept, axis=0)
            if reason:
                self._left_out[reason] = self._left_out.get(reason, 0) + int((~kept).sum())

    def _drop_what_is_no_question(self) -> None:
        """Blank rows, the header again where exports were joined, and rows about other things."""
        first, empty = self._first, self._items < 0
        if (
            first.sheet.named
            and first.sheet.table.headers is None
            and not any(name.isdecimal() for name in self._names)
        ):
            again = np.ones(len(self._rows), bool)
            for column, name in zip(self._columns, first.names, strict=False):
                own = name.partition("[")[0]
                again &= column.where({own, "" if first.listed else own}.__contains__)
                if not again.any():
                    break
            empty = empty[~(again := again & ~empty.all(axis=1))] if again.any() else empty
            self._keep(~again)
        if not empty.any():
            return
        blank = np.asarray(empty.all(axis=1))
        for k in np.unique(self._layout_of(self._rows[blank])).tolist():
            rows, layout = (
                np.flatnonzero(blank & (self._layout_of(self._rows) == k)),
                self._layouts[k],
            )
            cells = layout.sheet.table.rows(
                layout.sheet.start + layout.rows[self._rows[rows] - self._starts[k]]
            )
            blank[rows] = [not any(row) for row in cells]
        self._keep(~blank)
        self._keep(
            (~empty[~blank]).sum(axis=1)
            > (1 if self._first.kind in CHOICES or first.listed else 0),
            "not trials",
        )

    def _require_header(self, labels: list[str]) -> None:
        """A file without one would silently lose its first answer."""
        sheet, known = self._first.sheet, set(labels)
        if (
            sheet.named
            and sheet.table.headers is None
            and self._options.header is None
            and all(from_cell(name) in known for name in self._first.names)
        ):
            raise ValueError(
                f"the first row of {sheet.table.name} ({', '.join(self._first.names)}) looks like"
                " an answer: give header=False (--no-header), or True if it is one"
            )

    def _answers(self, labels: list[str]) -> Array | None:
        """Ratings, or the chosen positions; NaN for none."""
        kind = self._first.kind
        if self._answer is None:
            return None
        if kind in RATINGS:
            used, codes = np.unique(self._answer.codes[self._rows], return_inverse=True)
            return numbers_in(
                Column(codes, [self._answer.cells[code] for code in used]), self._locate
            )
        options, names = self._items[:, kind == "triplet" :], self._names[kind == "triplet" :]
        if kind == "quadruplet":
            options, names = np.full((len(options), 2), -1), ["first", "second"]
        column, first = Column(self._answer.codes[self._rows], self._answer.cells), self._first
        reader = ChoiceReader(
            column, first.codes, first.listed, self._options.skip_invalid, self._name, self._locate
        )
        chosen = reader.positions(options, names, labels)
        self._keep(chosen != INVALID, "invalid answers")
        return np.asarray(np.where(chosen >= 0, chosen, np.nan)[chosen != INVALID])

    def _participants(self) -> tuple[Array | None, list[str]]:
        """Each row's number into some names. The file names the participant where no cell does."""
        if self._who is None and self._owners is None:
            return None, []
        names, codes = (
            (self._who.values, self._who.codes[self._rows])
            if self._who
            else ([""], np.zeros(len(self._rows), int))
        )
        names = ["" if name.casefold() in MISSING - {"na"} else name for name in names]
        if self._owners:
            unnamed = np.array([not name for name in names])[codes]
            codes = np.where(unnamed, len(names) + self._layout_of(self._rows), codes)
            names += self._owners
        used = np.bincount(codes, minlength=len(names)) > 0
        return codes, [
            name if seen else "" for name, seen in zip(names, used.tolist(), strict=True)
        ]

    def decoded(self) -> Decoded:
        first, options, kind = self._first, self._options, self._first.kind
        self._items, labels = numbered(self._columns, self._locate)
        blank_missing(self._items, labels)
        self._drop_what_is_no_question()
        lists, incomplete = kind in ("ranking", "neighbors"), 0
        if (empty := self._items < 0).any():
            if lists and (gaps := (empty[:, :-1] & ~empty[:, 1:]).any(axis=1)).any():
                raise ValueError(
                    f"{self._locate(int(gaps.argmax()))}: an item follows an empty cell"
                )
            whole = np.asarray(~empty[:, 1] if lists else ~empty.any(axis=1))
            incomplete = int((~whole).sum())
            self._keep(whole)
        if not len(self._rows):
            raise ValueError(
                f"{self._name} has no rows with an item in each of {', '.join(self._names)}"
            )
        answers = self._answers(labels)
        items = self._items
        labels = renumber(items, labels, one_case(items, labels, options.ignore_case, self._name))
        self._require_header(labels)
        require_items(items, len(labels), self._names, lists, first.guessed, self._name)
        if answers is not None and np.isnan(answers).all():
            raise ValueError(f"no row of {self._name} has an answer in {first.answer_name!r}")
        reading = Reading(self._roles(), self._left_out)
        return Decoded(
            kind,
            items,
            answers,
            options.n_chosen,
            labels,
            *self._participants(),
            incomplete,
            reading,
        )

    def _roles(self) -> dict[str, str]:
        first, count = self._first, len(self._names)
        roles = {
            "triplet": ["anchor", "nearer", "farther"]
            if first.answer is None
            else ["anchor", "option", "option"],
            "quadruplet": ["closer pair"] * 2 + ["farther pair"] * 2
            if first.answer is None
            else ["first pair"] * 2 + ["second pair"] * 2,
            "ranking": [
                "anchor",
                *(
                    f"rank {k}" if k <= (self._options.n_chosen or count) else "not chosen"
                    for k in range(1, count)
                ),
            ],
            "neighbors": ["item"] + ["neighbour"] * (count - 1),
        }.get(
            first.kind,
            [first.kind.replace("_", " ") if first.answer is None else "item"]
            + ["item"] * (count - 1),
        )
        found = dict(zip(self._names, roles, strict=True))
        if first.answer_name is not None:
            codes = f" as {' or '.join(first.codes)}" if first.codes else ""
            found[first.answer_name] = first.kind if first.kind in RATINGS else f"answer{codes}"
        if first.participant_name or self._owners:
            found[first.participant_name or "the file's name"] = "participant"
        return found


def decode(layouts: list[Layout], owners: list[str] | None, options: Options) -> Decoded:
    """`owners` name the participant of each layout's rows, where no cell does."""
    return _Decoder(layouts, owners, options).decoded()
