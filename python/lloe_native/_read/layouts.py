"""Step two of reading: which columns hold the items, the answer and the participant."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.labels import label_text
from .._util.types import Array
from .headers import Column, Sheet, heading

# For each kind, the items in a row: None for any number. An answer may follow them.
WIDTHS = {
    "triplet": 3,
    "quadruplet": 4,
    "odd_one_out": 3,
    "most_central": 3,
    "ranking": None,
    "neighbors": None,
    "dissimilarity": 2,
    "similarity": 2,
}
RATINGS, CHOICES = ("dissimilarity", "similarity"), ("odd_one_out", "most_central")
# Headers that need no options: the kind, the columns, and the answers' codes if they are fixed.
_KNOWN: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    ("triplet", "center left right answer", ()),
    ("triplet", "head winner loser", ()),
    ("triplet", "anchor positive negative", ()),
    ("triplet", "reference closer farther", ()),
    ("triplet", "anchor near far", ()),
    ("triplet", "head left right winner", ()),
    ("triplet", "target_center target_left target_right target_winner", ()),
    ("triplet", "stimulus choices response", ()),
    # MLDS: 1 if the second interval looked the larger.
    ("quadruplet", "s1 s2 s3 s4 resp", ("1", "0")),
    ("triplet", "s2 s1 s3 resp", ("1", "0")),
)
_PARTICIPANTS = (
    "participant participant_id participant_uid worker_id workerid subject subject_id puid"
    " prolific_pid responseid"
)
# Words in a header that give its column a role, and that role's place among three columns.
_CHOSEN = {
    "odd",
    "oddone",
    "oddoneout",
    "outlier",
    "central",
    "chosen",
    "choice",
    "answer",
    "response",
    "pick",
    "selected",
    "winner",
}
_RATED = {"rating", "similarity", "dissimilarity", "distance", "score", "response", "value"}
_TIMED = {"time", "rt", "ms", "latency", "duration"}
_IN_SERIES = re.compile(r"(.*?)_?(\d+|(?<![a-z])[a-d])").fullmatch
_TRIPLET_ROLES = (
    {"anchor", "head", "reference", "ref", "query", "target", "center", "centre", "probe"},
    {"near", "nearer", "closer", "positive", "pos", "winner", "similar", "chosen"},
    {"far", "farther", "further", "negative", "neg", "loser", "dissimilar", "unchosen"},
)


@dataclass(frozen=True)
class Options:
    kind: str | None = None
    columns: Sequence[str | int] | None = None
    participant: str | int | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    answers: Sequence[str] = ()
    n_chosen: int | None = None
    skip_invalid: bool = False
    ignore_case: bool | None = None
    header: bool | None = None

    def is_header(self, cells: list[str]) -> bool:
        names = {heading(name) for name in self.columns or () if not str(name).isdecimal()}
        return names <= set(map(heading, cells)) if names else bool(known_layouts(cells))


@dataclass(frozen=True)
class Layout:
    """Some rows of a sheet, as Arrow columns of text."""

    sheet: Sheet
    rows: Array
    kind: str
    names: list[str]  # of the items' columns
    items: list[Any]
    answer_name: str | None
    answer: Any
    codes: Sequence[str]  # of the answers, if they are known
    participant_name: str | None = None
    participant: Any = None
    guessed: bool = False  # whether the columns were simply all that there are
    listed: bool = False  # whether the options came as a list in one cell


def known_layouts(headers: Sequence[Any]) -> list[tuple[str, list[str], tuple[str, ...]]]:
    present = {heading(str(header).rpartition(".")[2]) for header in headers} | set(
        map(heading, headers)
    )
    return [
        (kind, names.split(), codes)
        for kind, names, codes in _KNOWN
        if present.issuperset(names.split())
    ]


def _words(header: str) -> set[str]:
    return set(heading(header).split("_"))


def _by_role(sheet: Sheet, kind: str, places: list[int]) -> list[int]:
    """In the order that the kind reads, where the header says which column is which."""
    words = [_words(sheet.headers[place]) for place in places]
    if kind in CHOICES:
        chosen = [place for place, own in zip(places, words, strict=True) if own & _CHOSEN]
        # Where all three are named for choices, as choice_1, none of them is the answer.
        others = [place for place in places if place not in chosen]
        return (
            places if len(chosen) != 1 else chosen + others if len(places) == 3 else others + chosen
        )
    roles = [
        [place for place, own in zip(places, words, strict=True) if own & role]
        for role in _TRIPLET_ROLES
    ]
    ordered = [found[0] for found in roles if len(found) == 1]
    return ordered if kind == "triplet" and len(places) == 3 == len(set(ordered)) else places


def _by_name(sheet: Sheet, kind: str, places: list[int]) -> list[int]:
    """Where the header numbers the items, as item1, item2, and names the answer: just those."""
    width, series = WIDTHS[kind], defaultdict(list)
    for place in places:
        if found := _IN_SERIES(sheet.headings[place]):
            series[found[1]].append((found[2].zfill(9), place))
    whole = [sorted(own) for own in series.values() if len(own) == width]
    words = _RATED if kind in RATINGS else _CHOSEN
    items = [place for _, place in whole[0]] if len(whole) == 1 else []
    answer = [k for k in places if k not in items and _words(sheet.headers[k]) & words]
    answer = [k for k in answer if not _words(sheet.headers[k]) & _TIMED]
    if kind in RATINGS and len(places) == 3 and len(answer) == 1:
        items = [place for place in places if place not in answer]
    return items + answer if items and len(answer) == 1 and kind in (*RATINGS, *CHOICES) else places


def _is_numbered(sheet: Sheet, name: str) -> bool:
    cells = sheet.text(sheet.find(name))[:1000].to_pylist()
    return all(label_text(cell).isdecimal() or heading(cell) in ("", "na", name) for cell in cells)


def _places(
    sheet: Sheet, options: Options, taken: set[int]
) -> tuple[str, list[int], Sequence[str], bool]:
    """The kind, its columns, the codes of its answers, and whether the columns are a guess."""
    kind, columns = options.kind, options.columns
    known = [
        one
        for one in known_layouts(sheet.headers if columns is None else columns)
        if kind in (None, one[0])
    ]
    if known and columns is None:
        # Where an export has both numbers and names, the names.
        named = [
            one
            for one in known
            if len(known) == 1 or (one[0] == known[0][0] and not _is_numbered(sheet, one[1][0]))
        ]
        kind, names, codes = (named or known)[0]
        return kind, [sheet.find(name, False) for name in names], codes, False
    if kind is None and not known:
        raise ValueError(
            f"the columns of {sheet.table.name} ({sheet.described}) are no known layout, and could"
            " be"
            f" (anchor, near, far) or an odd-one-out: give kind ({', '.join(WIDTHS)}), and columns"
            " if there are others"
        )
    kind = kind or known[0][0]
    if columns is not None:
        places = list(map(sheet.find, columns))
        if len(set(places)) < len(places):
            raise ValueError("columns names a column twice")
        mlds = known[0][2] if known and list(map(heading, columns)) == known[0][1] else ()
        return (
            kind,
            _by_role(sheet, kind, places) if kind in CHOICES and len(places) == 3 else places,
            mlds,
            False,
        )
    places = [
        k
        for k, name in enumerate(sheet.headings)
        if name and name != "unnamed:_0" and k not in taken
    ]
    return kind, _by_role(sheet, kind, _by_name(sheet, kind, places)), (), True


def as_list(cell: str) -> list[Any]:
    """JSON, or as Python prints it."""
    for parse in (json.loads, ast.literal_eval) if cell[:1] + cell[-1:] == "[]" else ():
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            return list(parse(cell))
    return []


def _options_in(text: Any, ragged: bool) -> list[Any]:
    """A column for each entry, if cells are lists. Rows with lists of another length are empty."""
    compute = optional("pyarrow.compute", "files")
    if not compute.any(compute.starts_with(text, "[")).as_py():
        return [text]
    column = Column.of(text)
    lists, lengths = list(map(as_list, column.values)), Counter[int]()
    for entries, count in zip(lists, np.bincount(column.codes).tolist(), strict=True):
        lengths[len(entries)] += count * (len(entries) > 1)
    if not lengths.total():
        return [text]
    arrow, width = (
        optional("pyarrow", "files"),
        max(+lengths) if ragged else lengths.most_common(1)[0][0],
    )
    lists = [one if ragged or len(one) == width else [] for one in lists]
    cells = (
        [str(one[k]) if k < len(one) and one[k] is not None else "" for one in lists]
        for k in range(width)
    )
    return [
        arrow.chunked_array([arrow.array(one, arrow.string()).take(column.codes)]) for one in cells
    ]


def selected_rows(sheet: Sheet, where: Mapping[str, Any]) -> Array:
    kept = np.ones(len(sheet.table) - sheet.start, bool)
    for name, wanted in where.items():
        allowed = set(
            map(label_text, wanted if isinstance(wanted, list | tuple | set) else [wanted])
        )
        allowed |= {
            spelt(one)
            for one in allowed
            if one.casefold() in ("true", "false")
            for spelt in (str.lower, str.upper, str.title)
        }
        kept &= Column.of(sheet.text(sheet.find(name))).where(allowed.__contains__)
    return np.flatnonzero(kept)


def _require_whole_ranking(names: list[str], sheet: Sheet) -> None:
    """Columns such as choice1, choice2, other1, other2 are two groups, not one order."""
    stems = [
        (stem, len(list(run)))
        for stem, run in groupby(re.sub(r"_?\d+$", "", heading(name)) for name in names[1:])
    ]
    if len(stems) == 2 and stems[1][1] > 1 and all(stem for stem, _ in stems):
        raise ValueError(
            f"the columns of {sheet.table.name} ({', '.join(names[1:])}) look like chosen items and"
            f" others: give n_chosen (--n-chosen), {stems[0][1]} if so, or {len(names) - 1} if all"
            " are in order"
        )


def usual_participant(sheet: Sheet) -> str | None:
    """The heading of a column of who answered, if one has a usual name."""
    return next((name for name in _PARTICIPANTS.split() if name in sheet.headings), None)


def find_layout(sheet: Sheet, options: Options) -> Layout:
    who = usual_participant(sheet) if options.participant is None else options.participant
    taken = set(map(sheet.find, [*options.where, *([] if who is None else [who])]))
    kind, places, codes, guessed = _places(sheet, options, taken)
    rows, width = selected_rows(sheet, options.where), WIDTHS[kind]

    def text(place: int) -> Any:
        return sheet.text(place).take(rows) if options.where else sheet.text(place)

    names, columns = [sheet.headers[place] for place in places], list(map(text, places))
    allowed = (
        range(3 if kind == "ranking" else 2, 10**9)
        if width is None
        else range(width + (kind in RATINGS), width + 2)
    )
    spread = (
        [_options_in(column, width is None) for column in columns]
        if len(places) not in allowed or width is None or len(places) == width
        else []
    )
    listed = sum(map(len, spread)) > len(places) and (
        sum(map(len, spread)) in allowed or (kind in CHOICES and len(places) <= 2)
    )
    if listed:
        names = [
            name if len(own) == 1 else f"{name}[{k}]"
            for name, own in zip(names, spread, strict=True)
            for k in range(len(own))
        ]
        columns = [column for own in spread for column in own]
    if kind in CHOICES and len(columns) > 4 and not guessed:  # among more than three
        width = len(columns) - (not listed or len(spread[-1]) == 1)
    elif len(columns) not in allowed or (guessed and _is_unclear(sheet, kind, names, listed)):
        counts = f"{allowed[0]} or more" if width is None else " or ".join(map(str, allowed))
        order = ", the chosen item first or else the answer last" * (kind in CHOICES)
        raise ValueError(
            f"kind {kind} reads {counts} columns{order}: name them with columns, from"
            f" {sheet.described}"
        )
    if kind == "ranking" and options.n_chosen is None and not listed:
        _require_whole_ranking(names, sheet)

    width = width or len(columns)
    answer_name, answer = (names[width], columns[width]) if len(columns) > width else (None, None)
    if options.answers and (answer is None or kind in RATINGS):
        raise ValueError(
            f"answers gives the codes in a column of choices, but columns ({', '.join(names)}) has"
            " none"
        )
    layout = Layout(
        sheet,
        rows,
        kind,
        names[:width],
        columns[:width],
        answer_name,
        answer,
        options.answers or codes,
        guessed=guessed,
        listed=listed,
    )
    if who is None:
        return layout
    return replace(
        layout, participant_name=sheet.headers[sheet.find(who)], participant=text(sheet.find(who))
    )


def _is_unclear(sheet: Sheet, kind: str, names: list[str], listed: bool) -> bool:
    """Whether all of a sheet's columns, taken in order, could well mean something else."""
    if kind in CHOICES and not sheet.named:  # THINGS has the odd one last
        return True
    answered = len(names) - 1 == WIDTHS[kind] and kind not in RATINGS
    return answered and not (
        listed or _words(names[-1]) & {*_CHOSEN, "closer", "resp", "reply", "key", "keys"}
    )
