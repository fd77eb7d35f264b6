"""Matches items across files, oracles and embeddings. Labels match as text, so 7 is "7"."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .checks import item_numbers
from .types import Array


def positions(wanted: Iterable[Any], available: Iterable[Any]) -> Array:
    """Where each wanted name is among the available ones, or −1."""
    places = {str(name): place for place, name in enumerate(available)}
    return np.array([places.get(str(name), -1) for name in wanted], np.int64)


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
