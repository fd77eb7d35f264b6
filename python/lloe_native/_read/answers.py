"""Step three of reading: from the cells of a layout to items and answers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.labels import from_cell, listed
from .._util.resources import thread_count
from .._util.types import Array
from ..comparisons import Reading
from .decoded import Decoded
from .headers import Column, heading
from .items import MISSING, blank_missing, item_label, numbered, one_case, renumber, require_items
from .layouts import CHOICES, RATINGS, Layout, Options
from .numbers import numbers_in

# What a model or a logger puts about a code, as in "**Answer: B.**" and "['f']".
_DECORATION = re.compile(
    r"""[\s*"'`(\[]*(?:(?:the )?(?:answer|option|choice)(?: is)?[\s:*"'(]+)?(.*?)[\s*"'`)\].!]*""",
    re.DOTALL,
)
_ABOUT_A_NAME = " .!*\"'`"
# No code is longer than this, and a longer reply would be slow to search.
_LONGEST_CODE = 200
_UNANSWERED, _INVALID = -1, -2


def _code(cell: str) -> str:
    found = _DECORATION.fullmatch(cell.casefold()) if len(cell) <= _LONGEST_CODE else None
    text = from_cell(found[1]) if found and found[1] else cell.casefold()
    return str(int(text)) if re.fullmatch(r"[+-]?\d{1,9}", text) else heading(text)


def _spellings(names: list[str], from_list: bool) -> list[list[str]]:
    """The usual ways of naming each position."""
    count = len(names)
    found = [
        list(map(heading, names)),
        [str(k + 1) for k in range(count)],
        list("abcdefghijkl"[:count]),
        ["first", "second", "third"][:count],
    ]
    if count > 2 or from_list:
        found.append(list(map(str, range(count))))
    if count == 2:
        return [*found, ["left", "right"], ["true", "false"], ["1", "-1"]]
    return (
        [*found, ["left", "middle", "right"], ["left", "center", "right"]] if count == 3 else found
    )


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

    def _by_label(self, options: Array, labels: list[str]) -> Array:
        """An answer names its option in any case or punctuation; the closest match comes first."""
        chosen = np.full(len(options), _INVALID, np.int8)
        for spelt in (lambda text: text.casefold().strip(_ABOUT_A_NAME), str.casefold, str):
            numbers: dict[str, int] = {}
            keys = np.array(
                [*(numbers.setdefault(spelt(label), len(numbers)) for label in labels), -1]
            )
            named = np.array(
                [numbers.get(spelt(item_label(value)), -2) for value in self._answer.values]
            )[self._answer.codes[self._rows]]
            named[self._answer.where(lambda value: not value)[self._rows]] = -2
            for k in reversed(range(options.shape[1])):
                chosen[keys[options[:, k]] == named] = k
        return chosen

    def _readings(self, options: Array, names: list[str], labels: list[str]) -> list[Array]:
        """The chosen positions under each way of reading the answers; by label comes first."""
        given, codes = self._first.codes, self._answer.codes[self._rows]
        if given and len(given) != len(names):
            raise ValueError(
                f"answers needs a code for each of the {len(names)} options, not {list(given)}"
            )
        words = list(map(_code, self._answer.values))
        spellings = (
            [[_code(from_cell(code)) for code in given]]
            if given
            else _spellings(names, self._first.listed)
        )
        if given and len(set(spellings[0])) < len(
            given
        ):  # codes such as "<" and "(", or "a" and "A"
            words, spellings = self._answer.values, [list(given)]
        other = np.array(
            [
                _UNANSWERED if word in MISSING or value.casefold() in MISSING | {"[]"} else _INVALID
                for word, value in zip(words, self._answer.values, strict=True)
            ],
            np.int8,
        )
        readings = [
            np.array(
                [
                    one.index(word) if word in one else rest
                    for word, rest in zip(words, other.tolist(), strict=True)
                ],
                np.int8,
            )[codes]
            for one in spellings
            if given or set(one) & set(words)
        ]
        if given:
            return readings
        by_label = self._by_label(options, labels)
        return [np.where(by_label >= 0, by_label, other[codes]), *readings]

    def _positions(self, options: Array, names: list[str], labels: list[str]) -> Array:
        readings = self._readings(options, names, labels)
        faults = [np.count_nonzero(reading == _INVALID) for reading in readings]
        best = [
            reading for reading, count in zip(readings, faults, strict=True) if count == min(faults)
        ]
        chosen, answered = best[0], np.count_nonzero(best[0] != _UNANSWERED)
        if not min(faults) and (
            chosen is readings[0] or all(np.array_equal(chosen, one) for one in best)
        ):
            return chosen
        counts = np.bincount(self._answer.codes[self._rows][chosen != _UNANSWERED])
        seen = [
            self._answer.values[code][:20]
            for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ]
        advice = "give answers (--answers): the codes for the first, second, … option"
        tied = chosen is not readings[0] and not all(np.array_equal(chosen, one) for one in best)
        if not self._first.codes and (
            tied
            or (
                min(faults)
                and set(seen[:2]) == {"0", "1"}
                and len(names) == 2
                and chosen is not readings[0]
            )
        ):
            raise ValueError(
                f"the answers in {self._name} ({listed(sorted(seen))}) could count from 0 or from"
                f" 1, or be a yes and no; {advice}"
            )
        mostly = 2 * min(faults) < answered
        if self._options.skip_invalid and (
            mostly or (self._first.codes and min(faults) < answered)
        ):
            return chosen
        row = int((chosen == _INVALID).argmax())
        shown = self._first.codes or (
            [labels[item] for item in options[row]] if options[row, 0] >= 0 else names
        )
        remedy = (
            "give skip_invalid (--skip-invalid) to leave such rows out"
            if mostly
            else f"the answers are {listed(seen)}, so {advice}"
        )
        raise ValueError(
            f"{self._locate(row)}: the answer {self._answer[self._rows[row]][:60]!r} is none of"
            f" its options ({', '.join(one[:60] for one in shown)}); {remedy}"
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
        chosen = self._positions(options, names, labels)
        self._keep(chosen != _INVALID, "invalid answers")
        return np.asarray(np.where(chosen >= 0, chosen, np.nan)[chosen != _INVALID])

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
