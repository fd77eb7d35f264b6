"""A batch of a study's questions, as it comes back with answers."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._io.tables import cell_text
from .._util.labels import label_text, listed
from .._util.types import Array, PathLike
from .headers import Column, Sheet, heading, read_sheet
from .items import MISSING, item_label
from .layouts import Options, as_list, selected_rows, usual_participant
from .positions import INVALID, UNANSWERED, ChoiceReader

_IDS = ("id", "question_id", "custom_id")
# The last two hold a model's message in the results of a batch service.
_ANSWERS = ("answer", "response", "reply", "choice", "ranking", "text", "content")
_CANNOT_TELL = {"cannot_tell", "can't_tell", "can’t_tell", "?"}
_SEPARATOR = re.compile(r"\s*(?:[,;|>\n]|->)\s*")
_PREFIX = re.compile(r"(?i)^[\s*`]*(?:(?:answer|ranking)[\s*]*:[\s*]*)?")


@dataclass(frozen=True)
class Replies:
    ids: list[int]
    answers: list[Any]  # as `Study.tell` takes them
    participants: list[str] | None
    n_blank: int
    n_invalid: int


def _candidates(
    sheet: Sheet, usual: Sequence[str], what: str, holds: Callable[[str], object]
) -> list[list[int]]:
    """The columns of each usual name that hold such a cell, or else the first of any usual name."""
    named = [places for name in usual if (places := sheet.places(name))]
    if not named:
        raise ValueError(
            f"{sheet.table.name} has no column of {what}, such as {usual[0]!r}; its columns are"
            f" {sheet.described}. Name the two with --columns ID,ANSWER"
        )
    held = ([k for k in own if Column.of(sheet.text(k)).where(holds).any()] for own in named)
    return list(filter(None, held)) or [named[0][:1]]


def _usual_places(sheet: Sheet) -> list[int]:
    """Of the ids and the answers. A service may add ids of its own, and leave `answer` empty."""
    ids = [k for own in _candidates(sheet, _IDS, "ids", str.isdecimal) for k in own]
    answers = _candidates(sheet, _ANSWERS, "answers", lambda cell: cell not in ("", "[]"))[0]
    for places, what in ((ids, "ids"), (answers, "answers")):
        if not all(sheet.text(k).equals(sheet.text(places[0])) for k in places[1:]):
            raise ValueError(
                f"{sheet.table.name} has more than one column of {what}:"
                f" {listed([sheet.headers[k] for k in places])}. Name the two with --columns"
                " ID,ANSWER"
            )
    return [ids[0], answers[0]]


def _unwrapped(cell: str) -> str:
    """A model that must reply in JSON gives its answer as a field."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(cell) if cell.startswith("{") else {}
        for name in _ANSWERS:
            if name in fields:
                return cell_text(fields[name])
    return cell


def _entries(cell: str, count: int, labels: set[str]) -> list[str]:
    """Of a ranking: a JSON list, or entries between commas and the like, or else between spaces."""
    if entries := as_list(cell):
        return ["" if one is None else str(one) for one in entries]
    cell = _PREFIX.sub("", cell).strip(" \t*`[]().")
    entries = _SEPARATOR.split(cell)
    if len(entries) == 1 and cell not in labels:
        entries = cell.split() if " " in cell or len(cell) != count else list(cell)
    return entries


def _require_same_items(
    sheet: Sheet, rows: Array, names: Sequence[str], items: Array, labels: list[str]
) -> None:
    """A spreadsheet may have spoilt a few labels, but not most."""
    for name, own in zip(names, items.T, strict=True):
        if sheet.headings.count(name) == 1:
            cells = Column.of(sheet.text(sheet.find(name)).take(rows))
            wrong = [
                item_label(cells[k]).casefold() not in ("", item_label(labels[item]).casefold())
                for k, item in enumerate(own.tolist())
            ]
            if 2 * sum(wrong) > len(wrong):
                row = wrong.index(True)
                raise ValueError(
                    f"{sheet.locate(int(rows[row]))}: its {name} is {cells[row][:60]!r}, but that"
                    f" question's is {labels[own[row]][:60]!r}. Is the file from another study?"
                )


def read_replies(
    path: PathLike,
    options: Options,
    encoding: str,
    names: Sequence[str],
    labels: Sequence[Any],
    items_of: Callable[[list[int]], Array],
) -> Replies:
    """`names` are the columns that a question's items went out in, and `items_of` looks up ids.

    A blank answer is none yet, and leaves its question open.
    """
    wanted = [heading(name) for name in options.columns or ()]
    if len(wanted) not in (0, 2):
        raise ValueError("--columns needs two names: that of the ids, and that of the answers")
    sheet = read_sheet(
        path,
        lambda cells: bool({*(wanted or _IDS)} & set(map(heading, cells))),
        options.header,
        encoding,
    )
    places = list(map(sheet.find, options.columns or ())) or _usual_places(sheet)
    rows, texts = selected_rows(sheet, options.where), list(map(label_text, labels))
    ids, answers = (Column.of(sheet.text(place).take(rows)) for place in places)
    known, id_heading = set(texts), sheet.headings[places[0]]
    answers = Column(
        answers.codes, [one if one in known else _unwrapped(one) for one in answers.cells]
    )
    asked = ids.where(lambda cell: cell.casefold() not in MISSING and heading(cell) != id_heading)
    filled = answers.where(lambda cell: cell in known or cell.casefold() not in MISSING | {"[]"})
    # Other trials of an experiment have no id, and name none of the items.
    about_items = np.zeros(len(rows), bool)
    if names[-1] in sheet.headings:
        about_items = Column.of(sheet.text(sheet.find(names[-1])).take(rows)).where(
            known.__contains__
        )
    if (bad := filled & (asked | about_items) & ~ids.where(str.isdecimal)).any():
        row = int(bad.argmax())
        raise ValueError(f"{sheet.locate(int(rows[row]))}: {ids[row][:60]!r} is no question's id")
    kept = np.flatnonzero(asked & filled)
    numbers, rows = [int(ids[k]) for k in kept], rows[kept]
    items = items_of(numbers)
    _require_same_items(sheet, rows, names, items, texts)

    names, ranked = [name for name in names if name != "anchor"], options.kind == "ranking"
    cells = [
        []
        if heading(cell) in _CANNOT_TELL and cell not in known
        else _entries(cell, len(names), known)
        if ranked
        else [cell]
        for cell in (answers[k] for k in kept)
    ]
    owners = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    distinct, codes = np.unique(
        np.array([one for own in cells for one in own], object), return_inverse=True
    )
    reader = ChoiceReader(
        Column(codes, distinct.tolist()),
        options.answers,
        True,
        options.skip_invalid,
        sheet.table.name,
        lambda entry: sheet.locate(int(rows[owners[entry]])),
        not all(map(str.isdecimal, texts)),
    )
    chosen = reader.positions(items[owners, -len(names) :], names, texts) if len(owners) else owners
    found = np.split(chosen, np.cumsum(list(map(len, cells)))[:-1]) if cells else []
    valid = np.array([_is_answer(own, len(names) if ranked else 1) for own in found], bool)
    if not (valid.all() or options.skip_invalid):
        row = int(valid.argmin())
        raise ValueError(
            f"{sheet.locate(int(rows[row]))}: {answers[kept[row]][:60]!r} does not name each of its"
            f" {len(names)} options once; give --skip-invalid to leave such questions open"
        )
    who = options.participant or usual_participant(sheet)
    people = Column.of(sheet.text(sheet.find(who)).take(rows)) if who else None
    good = np.flatnonzero(valid).tolist()
    return Replies(
        [numbers[k] for k in good],
        [[None if one < 0 else one for one in found[k].tolist()] or None for k in good],
        None if people is None else [people[k] for k in good],
        int((asked & ~filled).sum()),
        len(valid) - len(good),
    )


def _is_answer(positions: Array, length: int) -> bool:
    """Blank entries may end it."""
    picked = positions[: int((positions >= 0).sum())]
    whole = (
        len(positions) == length
        and len(set(picked.tolist()) - {UNANSWERED, INVALID}) == len(picked) > 0
    )
    return not len(positions) or (whole and bool((positions[len(picked) :] == UNANSWERED).all()))
