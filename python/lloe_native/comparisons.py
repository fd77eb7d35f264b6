"""Answers that have already been collected."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ._model import kinds
from ._native import core
from ._util import checks
from ._util.arrays import dense_matrix, unmasked
from ._util.types import Array

Labels = Sequence[Any] | None


@dataclass(frozen=True, repr=False, eq=False)
class Comparisons:
    """Usable answers of one kind. Build one with a `from_…` method or `read_comparisons`.

    `len()` counts the answers, and a mask, slice or index array selects from them. Every
    constructor also takes `n_items`, `labels` for the items and `participants`, one for each row.
    An answer that repeats an item is an attention check: it is counted and left out.
    """

    kind: str
    n_items: int
    labels: list[Any] | None
    rows: Array  # (a, b, c, d): a and b are closer than c and d; a triplet has c = a
    participants: Array | None  # for each answer
    n_unanswered: int
    _sources: Array
    _questions: Array
    _checks_passed: Array
    _checks_by: Array | None
    _first: Array | None  # for each answer, whether it chose the first option shown, if known
    _n_options: int
    _lists: Array | None = field(default=None)  # neighbour lists, each after its own item

    @classmethod
    def from_triplets(cls, triplets: Any, responses: Any = None, **known: Any) -> Comparisons:
        """Returns the answers to "is the anchor nearer to this or to that?".

        Args:
            triplets: Rows of (anchor, near, far).
            responses: Whether each row's order holds: booleans, signed vote counts such as ±1, or
                pairs of votes (for, against). Zero or NaN is no answer.
        """
        table = kinds.item_table("triplets", triplets, None, 3, 3)
        return _voted(
            "triplet",
            table,
            responses,
            [0, 2, 1],
            lambda rows: kinds.rankings(rows, 1, True),
            **known,
        )

    @classmethod
    def from_quadruplets(cls, quadruplets: Any, responses: Any = None, **known: Any) -> Comparisons:
        """Rows of (a, b, c, d): a and b are closer than c and d. Responses as for triplets."""
        table = kinds.item_table("quadruplets", quadruplets, None, 4, 4)
        return _voted("quadruplet", table, responses, [2, 3, 0, 1], kinds.quadruplets, **known)

    @classmethod
    def from_odd_one_out(cls, items: Any, chosen: Any = None, **known: Any) -> Comparisons:
        """Rows of three or more items; `chosen` is the odd one's position, by default 0."""
        return _chosen("odd_one_out", items, chosen, **known)

    @classmethod
    def from_most_central(cls, items: Any, chosen: Any = None, **known: Any) -> Comparisons:
        """Rows of three or more items; `chosen` is the central one's position, by default 0."""
        return _chosen("most_central", items, chosen, **known)

    @classmethod
    def from_rankings(
        cls, rankings: Any, n_chosen: int | None = None, *, ordered: bool = True, **known: Any
    ) -> Comparisons:
        """Returns the answers to "put these in order of nearness to the anchor".

        Args:
            rankings: Rows of an anchor, then items from the nearest. Rows may differ in length.
            n_chosen: Only so many were picked as nearest, and the rest are in no order.
            ordered: Whether those picked are in order.
        """
        table = kinds.item_table("rankings", rankings, None, 3, None)
        if n_chosen is None and not ordered:
            raise ValueError("ordered=False needs n_chosen, the number of items picked as nearest")
        width = table.shape[1] - 1
        count = (
            width
            if n_chosen is None
            else checks.whole_number("n_chosen", n_chosen, 1, width - (not ordered))
        )
        return _built(
            "ranking",
            table,
            table[:, 2] >= 0,
            lambda rows, _: kinds.rankings(rows, count, ordered),
            **known,
        )

    @classmethod
    def from_neighbors(cls, neighbors: Any, *, ordered: bool = False, **known: Any) -> Comparisons:
        """Returns the comparisons that neighbour lists imply: every item not listed is farther.

        Args:
            neighbors: Row i lists item i's nearest. Rows may differ in length, and may hold i.
            ordered: Whether each row is in order, from the nearest.
        """
        table = kinds.item_table("neighbors", neighbors, None, 1, None)
        own = np.arange(len(table), dtype=np.int32)[:, None]
        last = np.argsort(table == own, axis=1, kind="stable")
        table = np.hstack([own, np.take_along_axis(np.where(table == own, -1, table), last, 1)])
        return neighbor_lists(table, ordered, **known)

    @classmethod
    def from_dissimilarities(
        cls, dissimilarities: Any, pairs: Any = None, *, similarity: bool = False, **known: Any
    ) -> Comparisons:
        """Returns the order of some ratings. Each is compared only with its own participant's.

        Args:
            dissimilarities: A square matrix, or one value for each pair. NaN is unknown.
            pairs: Rows of two items.
            similarity: Whether larger means nearer.
        """
        if pairs is None:
            matrix = dense_matrix("dissimilarities", dissimilarities)
            if matrix.shape[0] != matrix.shape[1]:
                raise ValueError(f"dissimilarities must be square, but has shape {matrix.shape}")
            known.setdefault("n_items", len(matrix))
            # An entry below the diagonal counts only if it says something new.
            new = np.tril(matrix != matrix.T, -1) | np.triu(np.ones(matrix.shape, bool), 1)
            pairs = np.argwhere(new & ~np.isnan(matrix))
            dissimilarities = matrix[tuple(pairs.T)]
        table = kinds.item_table("pairs", pairs, None, 2, 2)
        values = unmasked(dissimilarities).astype(float) * (-1 if similarity else 1)
        if values.shape != (len(table),):
            raise ValueError(
                f"each of the {len(table)} pairs needs one value, not shape {values.shape}"
            )
        rated = ~np.isnan(values)
        return _built(
            "dissimilarity",
            table,
            rated,
            lambda rows, who: kinds.ratings(rows, values[rated], who),
            **known,
        )

    @property
    def n_attention_checks(self) -> int:
        return len(self._checks_passed)

    def __len__(self) -> int:
        return len(self._questions)

    def __getitem__(self, selection: Any) -> Comparisons:
        """The selected answers, about the same items."""
        chosen = np.atleast_1d(np.arange(len(self))[selection])
        # Rows follow the answer that they come from first, as often as that was chosen.
        starts = np.searchsorted(self._sources[:, 0], chosen)
        counts = np.searchsorted(self._sources[:, 0], chosen, side="right") - starts
        taken = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        numbers = np.full(len(self), -1, np.int32)
        numbers[chosen] = np.arange(len(chosen))
        sources = numbers[self._sources[taken]]
        sources[:, 0] = np.repeat(np.arange(len(chosen)), counts)
        whole = sources[:, -1] >= 0
        who, passed, checks_by = self.participants, self._checks_passed, self._checks_by
        if who is not None and checks_by is not None:
            who = who[chosen]
            remain = np.isin(checks_by, who)
            passed, checks_by = passed[remain], checks_by[remain]
        return replace(
            self,
            rows=self.rows[taken[whole]],
            participants=who,
            _sources=sources[whole],
            _questions=self._questions[chosen],
            _checks_passed=passed,
            _checks_by=checks_by,
            _first=None if self._first is None else self._first[chosen],
            _lists=None if self._lists is None else self._lists[chosen],
        )

    def groups(self) -> list[Comparisons]:
        """The answers about each group of items never compared with another, largest first."""
        if self._lists is None:
            linked, answers = self.rows, self._sources[:, 0]
        else:
            linked, answers = (
                np.where(self._lists < 0, self._lists[:, :1], self._lists),
                np.arange(len(self)),
            )
        roots = core.connected_groups(linked, self.n_items)
        group = np.full(len(self), -1)
        group[answers] = roots[linked[:, 0]]
        largest_first = sorted(set(group.tolist()) - {-1}, key=lambda root: -(roots == root).sum())
        return [self[group == root] for root in largest_first]

    def __repr__(self) -> str:
        return f"<Comparisons: {len(self):,} {self.kind} answers about {self.n_items:,} items>"


def _per_row(participants: Any, count: int) -> Array | None:
    if participants is None:
        return None
    who = np.asarray(participants)
    if who.shape != (count,):
        raise ValueError(
            f"participants needs an entry for each of {count} rows, not shape {who.shape}"
        )
    return who.astype(str) if who.dtype == object else who


def _item_count(table: Array, n_items: int | None, labels: Labels) -> int:
    if n_items is None and labels is None:
        return int(table.max(initial=-1)) + 1
    count = checks.whole_number(
        "n_items",
        len(labels) if n_items is None and labels is not None else n_items,
        0,
        checks.MAX_ITEMS,
    )
    checks.item_numbers("the comparisons", table.max(initial=0, keepdims=True)[: table.size], count)
    return count


def _built(
    kind: str,
    table: Array,
    answered: Array,
    expand: Callable[[Array, Array | None], kinds.Expansion],
    first: Array | None = None,
    n_options: int = 2,
    *,
    n_items: int | None = None,
    labels: Labels = None,
    participants: Any = None,
) -> Comparisons:
    count, who = _item_count(table, n_items, labels), _per_row(participants, len(table))
    if not answered.all():
        table, who = table[answered], None if who is None else who[answered]
    found = expand(table, who)
    rows, sources = found.rows, found.sources
    if (np.diff(sources[:, 0]) < 0).any():
        order = np.argsort(sources[:, 0], kind="stable")
        rows, sources = rows[order], sources[order]
    # A check is passed if the repeated item was put nearest to itself.
    check = found.repeats[sources[:, 0]]
    near_self, far_self = (
        np.bincount(sources[check, 0], rows[check, k] == rows[check, k + 1], len(table)) > 0
        for k in (0, 2)
    )
    passed = (near_self & ~far_self)[found.repeats]
    usable = ~found.repeats
    if not usable.all():
        rows, sources = (
            rows[~check],
            (np.cumsum(usable, dtype=np.int32) - 1)[sources[~check]],
        )
    return Comparisons(
        kind,
        count,
        checks.distinct_labels(labels, count),
        rows,
        None if who is None else who[usable],
        int((~answered).sum()),
        sources,
        found.questions[usable],
        passed,
        None if who is None else who[found.repeats],
        None if first is None else first[answered][usable],
        n_options,
        table[usable] if kind == "neighbors" else None,
    )


def _voted(
    kind: str,
    table: Array,
    responses: Any,
    reverse: list[int],
    expand: Callable[[Array], kinds.Expansion],
    participants: Any = None,
    **known: Any,
) -> Comparisons:
    """Every vote becomes an answer of its own."""
    who, answered = _per_row(participants, len(table)), np.ones(len(table), bool)
    first = None
    if responses is not None:
        votes = kinds.votes(responses, len(table))
        votes = np.column_stack([votes, ~votes.any(axis=1)])
        row, side = np.divmod(np.repeat(np.arange(votes.size), votes.ravel()), 3)
        table, answered, who = table[row], side < 2, None if who is None else who[row]
        table[side == 1] = table[side == 1][:, reverse]
        first = side == 0
    return _built(
        kind, table, answered, lambda rows, _: expand(rows), first, participants=who, **known
    )


def _chosen(kind: str, items: Any, chosen: Any, **known: Any) -> Comparisons:
    table = kinds.item_table("items", items, None, 3, None)
    positions = np.zeros(len(table)) if chosen is None else unmasked(chosen).astype(float)
    answered, width = ~np.isnan(positions), table.shape[1]
    if positions.shape != (len(table),) or not np.isin(positions[answered], range(width)).all():
        raise ValueError(f"chosen needs a position from 0 to {width - 1}, or NaN, for each row")
    first = np.argsort(np.arange(width) != positions[:, None], axis=1, kind="stable")
    table = np.take_along_axis(table, first, axis=1)
    answered &= (table[:, 0] >= 0) & (table[:, 2] >= 0)
    return _built(
        kind,
        table,
        answered,
        lambda rows, _: kinds.choices(rows, kind == "most_central"),
        None if chosen is None else positions == 0,
        width,
        **known,
    )


def neighbor_lists(table: Array, ordered: bool, **known: Any) -> Comparisons:
    """Each row is an item, then its neighbours."""
    count = _item_count(table, known.get("n_items"), known.get("labels"))
    return _built(
        "neighbors",
        table,
        table[:, 1] >= 0,
        lambda rows, _: kinds.neighbors(rows, count, ordered),
        **known,
    )
