"""How each kind of answer becomes rows of (a, b, c, d): "a and b are closer than c and d"."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from .._util.arrays import unmasked
from .._util.checks import item_numbers
from .._util.random import Stream, scrambled
from .._util.resources import require_memory
from .._util.types import Array

# Longer rankings give pairs 1, 2, 4, … places apart, from which the others follow.
_ALL_PAIRS_UP_TO = 16
# More picks in no order than this have too many sets to sum over, and count by such pairs.
MOST_UNORDERED = _ALL_PAIRS_UP_TO
# About the rows that a study's ratings become, at 6 to 200 for each rating.
_RATING_ROWS = 250_000


# The forms of an answer. Its items are in the order that each says. The core shares the first four.
RANKING = 0  # an anchor, the chosen items, then the others
PAIRS = 1  # the closer pair, the farther pair
ODD, CENTRAL = 2, 3  # the chosen item, then the others
RATING = 4  # the pair
LIST = 5  # an item, then its neighbours


def set_key(items: Array) -> Array:
    """The same for the same items in any order; −1 is padding."""
    keys = np.zeros(len(items), np.uint64)
    for column in items.T:
        keys += scrambled(column) * (column >= 0)
    return keys


def question_keys(shown: Array, forms: Array) -> Array:
    """The same for all the answers to one question."""
    keys = set_key(shown[:, 1:])
    keys += np.where(
        np.isin(forms, (RANKING, LIST)), scrambled(shown[:, 0], 1), scrambled(shown[:, 0])
    )
    if (pairs := forms == PAIRS).any():
        keys[pairs] = scrambled(set_key(shown[pairs, :2])) + scrambled(set_key(shown[pairs, 2:4]))
    return keys


@dataclass(frozen=True)
class Expansion:
    rows: Array
    sources: Array  # for each row, the one answer that it comes from, or the two
    repeats: Array  # for each answer, whether it names an item twice
    form: int
    chosen: int = 1  # of a ranking; negative if those are in no order


def _repeats(items: Array) -> Array:
    if items.shape[1] == 3:
        a, b, c = items.T
        return np.asarray((((a == b) | (a == c)) & (a >= 0)) | ((b == c) & (b >= 0)))
    ordered = np.sort(items, axis=1)
    return np.asarray(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1))


def _by_pattern(
    items: Array, pattern: Any, repeats: Array, form: int, chosen: int = 1
) -> Expansion:
    """The same columns of every answer make its rows."""
    require_memory(60 * len(items) * len(pattern), "expanding the answers into comparisons")
    rows = np.take(items, np.array(pattern, int).ravel(), axis=1).reshape(-1, 4)
    sources = np.repeat(np.arange(len(items), dtype=np.int32), len(pattern))[:, None]
    if items.size and items.min() < 0:
        whole = rows.min(axis=1) >= 0
        rows, sources = rows[whole], sources[whole]
    return Expansion(rows, sources, repeats, form, chosen)


def _ranked_pairs(width: int, chosen: int, ordered: bool) -> Array:
    """Places (nearer, farther) among the options: all of them, or enough to imply the others."""
    places, rest = np.arange(width), width - chosen
    if chosen <= _ALL_PAIRS_UP_TO:
        near, far = np.nonzero(places[:chosen, None] < places)
        return np.column_stack([near, far])[ordered | (far >= chosen)]
    gaps = 1 << np.arange(width.bit_length())
    within = np.stack(
        np.broadcast_arrays(places[:chosen, None], places[:chosen, None] + gaps), axis=2
    ).reshape(-1, 2)
    if ordered:
        last = np.column_stack([np.full(rest, chosen - 1), places[chosen:]])
        return np.concatenate([within[within[:, 1] < chosen], last])
    # No few pairs imply the others, so each item meets some from the other side.
    turn = np.arange(max(chosen, rest))[:, None]
    others = chosen + (turn + np.arange(min(rest, _ALL_PAIRS_UP_TO))) % rest
    return np.unique(
        np.stack(np.broadcast_arrays(turn % chosen, others), axis=2).reshape(-1, 2), axis=0
    )


def rankings(items: Array, chosen: int, ordered: bool) -> Expansion:
    """From the first column's viewpoint, the `chosen` next are nearer than the rest."""
    pattern = np.insert(1 + _ranked_pairs(items.shape[1] - 1, chosen, ordered), [0, 1], 0, axis=1)
    return _by_pattern(items, pattern, _repeats(items), RANKING, chosen if ordered else -chosen)


def choices(items: Array, central: bool) -> Expansion:
    """The first column is the odd one out, or the most central."""
    pairs = permutations(range(1, items.shape[1]), 2)
    pattern = [[a, 0, a, b] if central else [a, b, a, 0] for a, b in pairs]
    return _by_pattern(items, pattern, _repeats(items), CENTRAL if central else ODD)


def quadruplets(items: Array) -> Expansion:
    same = set_key(items[:, :2]) == set_key(items[:, 2:])
    repeats = (items[:, 0] == items[:, 1]) | (items[:, 2] == items[:, 3]) | same
    return _by_pattern(items, [[0, 1, 2, 3]], repeats, PAIRS)


def neighbors(items: Array, n_items: int, ordered: bool) -> Expansion:
    """A sample of what the lists say: each neighbour is nearer than a random item not listed."""
    count = items.shape[1] - 1
    within = (
        rankings(items, count, True)
        if ordered
        else _by_pattern(items, [], _repeats(items), RANKING)
    )
    draws = max(1, min(8, 200_000 // max(1, len(items) * count)))
    owners = np.repeat(np.arange(len(items), dtype=np.int32), draws * count)
    near = np.tile(items[:, 1:], draws).ravel()
    far = Stream(0, "not neighbours").integers(n_items, len(near))
    rows = np.column_stack([items[owners, 0], near, items[owners, 0], far])
    valid = (near >= 0) & ~is_listed(items, owners, far)
    return Expansion(
        np.concatenate([within.rows, rows[valid]]),
        np.concatenate([within.sources, owners[valid, None]]),
        within.repeats,
        LIST,
    )


def is_listed(lists: Array, owners: Array, items: Array) -> Array:
    """Whether each item is in the row of `lists` that `owners` gives."""
    known = (np.arange(len(lists))[:, None] << 32 | np.sort(lists, axis=1) + 1).ravel()
    wanted = owners.astype(np.int64) << 32 | items + 1
    return np.asarray(known[np.searchsorted(known, wanted).clip(max=len(known) - 1)] == wanted)


def ratings(pairs: Array, values: Array, raters: Array | None) -> Expansion:
    """Compares each rating with others by the same rater, since raters use a scale differently."""
    count, keys = len(pairs), set_key(pairs)
    raters = np.zeros(count, int) if raters is None else raters
    # In a shuffled ring of one rater's ratings, each meets those that follow it.
    ring = np.lexsort((scrambled(keys), raters))
    starts = np.searchsorted(raters[ring], raters[ring])
    sizes = np.searchsorted(raters[ring], raters[ring], side="right") - starts
    places, found = np.arange(count) - starts, [np.empty((0, 2), np.int32)]
    usable = pairs[:, 0] != pairs[:, 1]
    steps = min(max(_RATING_ROWS // max(count, 1), 6), 200)
    for step in range(1, min(int(sizes.max(initial=0)) // 2, steps) + 1):
        one, other = ring, ring[starts + (places + step) % sizes]
        once = (2 * step < sizes) | ((2 * step == sizes) & (places < step))
        kept = (
            once
            & (values[one] != values[other])
            & (keys[one] != keys[other])
            & usable[one]
            & usable[other]
        )
        both = np.column_stack([one, other])[kept].astype(np.int32)
        found.append(np.where((values[one] < values[other])[kept, None], both, both[:, ::-1]))
    sources = np.concatenate(found)
    return Expansion(pairs[sources].reshape(-1, 4), sources, ~usable, RATING)


def item_table(name: str, rows: Any, n_items: int | None, least: int, most: int | None) -> Array:
    """Rows of item numbers. With no upper width they may be ragged, or end in −1s."""
    ragged = (
        most is None
        and isinstance(rows, list | tuple)
        and all(hasattr(row, "__len__") for row in rows)
    )
    if ragged:
        width = max(map(len, rows), default=least)
        rows = [[*row, *[-1] * (width - len(row))] for row in rows]
    # A masked item ends its row where rows may be ragged, and is refused elsewhere.
    table = np.asarray(rows.astype(float).filled(-1) if hasattr(rows, "filled") else rows)
    if table.ndim != 2 or not least <= table.shape[1] <= (most or table.shape[1]):
        wanted = least if least == most else f"at least {least}"
        raise ValueError(f"{name} must have {wanted} columns, but has shape {table.shape}")
    if most is not None:
        return item_numbers(name, table, n_items)
    padding = np.logical_and.accumulate(table[:, ::-1] == -1, axis=1)[:, ::-1]
    padding[:, 0] &= least == 1  # a list of neighbours may be empty
    item_numbers(name, table[~padding], n_items)
    return table.astype(np.int32)


def votes(responses: Any, count: int) -> Array:
    """For each row, its votes (for, against)."""
    given = unmasked(responses)
    if given.dtype == object and given.ndim == 1:
        signs = [2 * int(one) - 1 if isinstance(one, bool | np.bool_) else one for one in given]
        given = np.array([np.nan if one is None else one for one in signs], float)
    if given.shape not in ((count,), (count, 2)) or given.dtype.kind not in "biuf":
        raise ValueError(
            f"responses must be {count} booleans or signed counts, or {count} pairs of votes "
            f"(for, against), not {given.dtype} of shape {given.shape}"
        )
    if given.dtype == bool and given.ndim == 1:
        return np.column_stack([given, ~given]).astype(np.int64)
    whole = np.where(np.isnan(given), 0, given)
    if not (np.isfinite(whole).all() and np.array_equal(whole, np.floor(whole))):
        raise ValueError("responses must be whole numbers of votes")
    require_memory(80 * float(np.abs(whole, dtype=float).sum()), "a row for each vote")
    if given.ndim == 2:
        if (whole < 0).any():
            raise ValueError("pairs of votes (for, against) cannot be negative")
        return whole.astype(np.int64)
    if (given == 0).any() and np.isin(whole, (0, 1)).all():
        raise ValueError(
            "responses of only 1 and 0 are ambiguous: 0 could be a no, or no answer. "
            "Pass booleans, or +1 and -1 with NaN for no answer"
        )
    signed = whole.astype(np.int64)
    return np.column_stack([signed.clip(0), (-signed).clip(0)])
