"""Numbers the labels in a study's columns of items."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from .._util.labels import label_text, natural_order
from .._util.types import Array
from .headers import Column

# How programs write a missing value. As an item's id, each may be a label like any other.
MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "undefined", "-"}
LONGEST_LABEL = 100_000
# A column is judged from this many rows on. It cannot be items if this share of it is found nowhere
# else.
_ENOUGH_ROWS, _NEARLY_ALL = 12, 0.9
_PICTURE = re.compile(r"""<img\b[^>]*?\bsrc\s*=\s*["']?([^"'>]+)""")


def item_label(cell: str) -> str:
    """A browser experiment logs a picture as its HTML."""
    sources = _PICTURE.findall(cell) if "<img" in cell else []
    return label_text(sources[0]) if len(sources) == 1 else cell


def _blocks(items: Array) -> list[Array]:
    """Views of some rows each, since a fresh array for all of them costs more than the work."""
    return np.array_split(items, 1 + len(items) // 2**18)


def _counts(items: Array, n_labels: int) -> Array:
    """How often each label occurs in each column."""
    counts = np.zeros((items.shape[1], n_labels + 1), int)
    for block in _blocks(items):
        for own, column in zip(counts, block.T, strict=True):
            own += np.bincount(column + 1, minlength=n_labels + 1)
    return counts[:, 1:]


def renumber(items: Array, labels: list[str], kept: list[str]) -> list[str]:
    """In place. `kept` has each label's new name, or "" for none; unused ones are left out."""
    used = np.zeros(len(labels) + 1, bool)
    used[items.ravel()] = True
    names = natural_order(
        {name for name, seen in zip(kept, used[:-1].tolist(), strict=True) if seen and name}
    )
    numbers = {name: number for number, name in enumerate(names)}
    new = np.array([*(numbers.get(name, -1) for name in kept), -1], np.int32)
    for block in _blocks(items):
        block[:] = new[block]
    return names


def numbered(columns: list[Column], locate: Callable[[int], str]) -> tuple[Array, list[str]]:
    """Item numbers with a row for each answer, and −1 for an empty cell; and their labels."""
    numbers = {"": -1}
    items = np.empty((len(columns[0].codes), len(columns)), np.int32)
    for k, column in enumerate(columns):
        if max(map(len, column.values), default=0) > LONGEST_LABEL:
            row = int(column.where(lambda value: len(value) > LONGEST_LABEL).argmax())
            raise ValueError(
                f"{locate(row)}: a label is longer than {LONGEST_LABEL:,} characters, which is the"
                " limit"
            )
        own = [numbers.setdefault(item_label(value), len(numbers) - 1) for value in column.values]
        table = np.array(own, np.int32)
        for block, codes in zip(_blocks(items), _blocks(column.codes), strict=True):
            block[:, k] = table[codes]
    return items, list(numbers)[1:]


def blank_missing(items: Array, labels: list[str]) -> None:
    """NA is an item only where it is used as the others are: first in its share of the rows."""
    marks = [k for k, label in enumerate(labels) if label.casefold() in MISSING]
    numeric = sum(label.isdecimal() for label in labels) + len(marks) == len(labels)
    for mark in marks:
        cells = items == mark
        cells_in_row = cells.sum(axis=1)
        leads = np.count_nonzero(cells[:, 0] & (cells_in_row == 1))
        is_item = not numeric and 5 * leads * len(labels) >= len(items)
        items[
            cells & ((cells_in_row > 1) & ~cells[:, 0] if is_item else cells_in_row > 0)[:, None]
        ] = -1


def one_case(items: Array, labels: list[str], ignore_case: bool | None, name: str) -> list[str]:
    """Each label's name: with `ignore_case`, the commonest of those that differ only by case."""
    groups = defaultdict(list)
    for number, label in enumerate(labels):
        groups[label.casefold().removesuffix(".")].append(number)
    if ignore_case is False or len(groups) == len(labels):
        return labels
    counts = _counts(items, len(labels))
    twins = [
        own
        for own in ([k for k in group if counts[:, k].any()] for group in groups.values())
        if len(own) > 1
    ]
    names, family = list(labels), np.append(np.arange(len(labels)), -1)
    for group in twins:
        family[group] = max(group, key=lambda k: counts[:, k].sum())
        for k in group:
            names[k] = labels[family[k]]
    if ignore_case or not twins:
        return names
    # One question offers both. A column in capitals beside an attention check is no such evidence.
    shared = [family[group[0]] for group in twins if ((counts[:, group] > 0).sum(axis=1) > 1).any()]
    for first, second in zip(*np.triu_indices(items.shape[1], 1), strict=True):
        a, b = items[:, first], items[:, second]
        if np.isin(family[a[(a != b) & (family[a] == family[b])]], shared).any():
            return labels
    raise ValueError(
        f"{name} has labels that differ only by case or a full stop, such as"
        f" {labels[twins[0][0]]!r} and"
        f" {labels[twins[0][1]]!r}: give"
        " ignore_case=True if they are one item, or False (--ignore-case, --no-ignore-case)"
    )


def require_items(
    items: Array, n_labels: int, names: list[str], lists: bool, guessed: bool, source: str
) -> None:
    """Refuses a column of times or counters. In `lists`, each anchor may well come only once."""
    counts = _counts(items, n_labels)
    total = counts.sum(axis=0)
    for k, own in enumerate(counts):
        once, apart = own[total == 1].sum(), own[own == total].sum()
        if k == 0 and lists:
            wrong = guessed and once == own.sum()
        else:
            wrong = max(once, apart * (guessed and k > 0)) > _NEARLY_ALL * own.sum()
        if wrong and own.sum() >= _ENOUGH_ROWS:
            why = (
                "nearly every value in it occurs once"
                if once > _NEARLY_ALL * own.sum()
                else "no other column has its values"
            )
            raise ValueError(
                f"the column {names[k]!r} of {source} cannot be items: {why}. Name the items'"
                " columns with columns"
            )
