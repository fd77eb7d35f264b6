"""Matches items across files, oracles and embeddings. Labels match as text, so 7 is "7"."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .checks import distinct_labels, item_numbers
from .types import Array

# pandas writes 3.0 for 3 in a column that has a gap.
_WHOLE = re.compile(r"(-?\d+)[.,]0+").fullmatch
# Full-width forms and unusual spaces. Other compatibility forms differ in meaning, as x² and x2.
_WIDE = re.compile("[\uff00-\uffef\xa0\u2000-\u200a\u202f\u3000]+")
_INVISIBLE = "\ufeff\u200b\u200e\u200f"
_FORMULA = re.compile(r"'*[=+\-@\t\r]").match


def label_text(label: object) -> str:
    """One spelling for all the ways in which programs write a label."""
    text = str(label)
    if not text.isascii():
        text = _WIDE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", text).strip(_INVISIBLE)
    whole = _WHOLE(text := text.strip())
    return whole[1] if whole else text


def as_cell(label: object) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    return f"'{label}" if isinstance(label, str) and _FORMULA(label) else str(label)


def from_cell(cell: str) -> str:
    text = label_text(cell)
    return text[1:] if text.startswith("'") and _FORMULA(text) else text


def listed(names: list[Any]) -> str:
    return ", ".join(map(str, names[:10])) + (", …" if len(names) > 10 else "")


def natural_order(labels: Iterable[str]) -> list[str]:
    """With 2 before 10."""
    digits = re.compile(r"\d+")
    return sorted(
        labels, key=lambda label: (digits.sub(lambda run: "\0" + run[0].zfill(40), label), label)
    )


def positions(wanted: Iterable[Any], available: Iterable[Any]) -> Array:
    """Where each wanted name is among the available ones, or −1."""
    wanted, places = list(wanted), {str(name): place for place, name in enumerate(available)}
    found = np.array([places.get(str(name), -1) for name in wanted], np.int64)
    if len(missing := np.flatnonzero(found < 0)):
        places = {label_text(name): place for name, place in places.items()}
        found[missing] = [places.get(label_text(wanted[row]), -1) for row in missing.tolist()]
    return found


def index_labels(source: Any) -> list[Any] | None:
    """The index of a DataFrame or a Series, unless it only counts the rows or repeats itself."""
    index = getattr(source, "index", None) if hasattr(source, "iloc") else None
    if index is None or not index.is_unique:
        return None
    counts = index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
    return None if counts else distinct_labels(index.tolist())


def column_names(source: Any) -> list[str] | None:
    """Of a DataFrame, or of a Series as its one row, unless they only count or repeat."""
    names = list(map(str, source.axes[-1])) if hasattr(source, "iloc") else []
    return names if len(set(names)) == len(names) and not all(map(str.isdecimal, names)) else None


def by_column_name(name: str, source: Any, wanted: list[str] | None) -> Any:
    """The wanted columns in their order, if both sides have names."""
    given = wanted and column_names(source)
    if not wanted or not given or given == wanted:
        return source
    if lacking := sorted(set(wanted) - set(given)):
        raise ValueError(f"{name} lacks the column(s) {listed(lacking)}")
    return source.take(positions(wanted, given), axis=source.ndim - 1)


def numbers_of(name: str, items: Any, labels: Sequence[Any] | None, n_items: int) -> Array:
    """Item numbers, from labels if there are any. Integers of which none is a label are numbers."""
    if np.ndim(items) != 1:
        raise ValueError(
            f"{name} must be a list of items, not {type(items).__name__} of shape {np.shape(items)}"
        )
    if labels is None:
        return item_numbers(name, items, n_items)
    found = positions(items, labels)
    if (found >= 0).all():
        return found.astype(np.int32)
    if np.asarray(items).dtype.kind in "iu" and (found < 0).all():
        return item_numbers(name, items, n_items)
    raise ValueError(f"{name} holds {list(items)[int(found.argmin())]!r}, which is no item's label")
