"""Validation of arguments, and the import of optional packages."""

import numbers
from collections.abc import Collection
from importlib import import_module
from typing import Any

import numpy as np

from .types import Array

MAX_ITEMS = 2**31 - 1
MAX_COMPONENTS = 1024


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}")


def optional_number(name: str, value: object, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least)


def components(value: object) -> int:
    return whole_number("n_components", value, 1, MAX_COMPONENTS)


def item_count(value: object) -> int:
    return whole_number("n_items, the number of items,", value, 3, MAX_ITEMS)


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}; not {value!r}")
    return value


def item_numbers(name: str, values: object, n_items: int | None = None) -> Array:
    """The values as int32, if each is the number of an item."""
    array = np.asarray(values)
    kind = array.dtype.kind
    if array.size and not (
        kind in "iu" or (kind == "f" and np.array_equal(array, np.floor(array)))
    ):
        raise ValueError(f"{name} must hold whole item numbers, not {array.dtype} values")
    limit = MAX_ITEMS if n_items is None else n_items
    if array.size and not (array.min() >= 0 and array.max() < limit):
        bad = array[(array < 0) | (array >= limit)][0]
        raise ValueError(f"{name} holds {bad}, but item numbers run from 0 to {limit - 1}")
    return array.astype(np.int32, copy=False)


def distinct_labels(labels: Any, n_items: int | None = None) -> list[Any] | None:
    """The labels as a list of plain strings or numbers."""
    if labels is None:
        return None
    listed = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if n_items is not None and len(listed) != n_items:
        raise ValueError(f"labels has {len(listed)} entries for {n_items} items")
    listed = [label if isinstance(label, str | int | float) else str(label) for label in listed]
    seen = set()
    for label in listed:
        if label in seen:
            raise ValueError(f"labels must differ, but {label!r} appears twice")
        seen.add(label)
    return listed


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}; install it with: pip install 'lloe-native[{extra}]' "
            f"(from a checkout: pip install '.[{extra}]')"
        ) from error
