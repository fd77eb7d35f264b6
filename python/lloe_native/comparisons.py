"""Answers that have already been collected."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ._model import kinds
from ._model.choices import Choices
from ._model.groups import group_of, spanning
from ._util import checks
from ._util.arrays import unmasked
from ._util.labels import label_text, listed, natural_order, positions
from ._util.matrices import from_condensed, square_matrix
from ._util.types import Array

Labels = Sequence[Any] | None


@dataclass(frozen=True)
class Reading:
    """How a table was understood."""

    roles: dict[str, str]  # by column
    left_out: dict[str, int]  # rows by reason, besides those that are unanswered or checks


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
    _shown: Array  # for each answer, its items in the order of its form, and then −1s
    _forms: Array  # for each answer, a form of `kinds`, and how many it chose
    _checks_passed: Array
    _checks_by: Array | None
    _first: Array | None  # for each answer, whether it chose the first option shown, if known
    reading: Reading | None = None  # if they came from a table

    @cached_property
    def _questions(self) -> Array:
        return kinds.question_keys(self._shown, self._forms[:, 0])

    @cached_property
    def _offsets(self) -> Array:
        """Where each answer's rows begin."""
        return np.append(0, np.cumsum(np.bincount(self._sources[:, 0], minlength=len(self))))

    @cached_property
    def _choices(self) -> Choices:
        return Choices(self.rows, self._sources, self._shown, self._forms)

    def _names(self, items: Array) -> list[Any]:
        """Their labels, or their numbers if there are none."""
        numbers: list[int] = items.tolist()
        return numbers if self.labels is None else [self.labels[item] for item in numbers]

    @property
    def _lists(self) -> Array | None:
        """Neighbour lists, each after its own item."""
        return self._shown if self.kind == "neighbors" else None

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
    def _from_codes(cls, rows: Array, n_items: int, labels: Labels = None) -> Comparisons:
        """Rows of (a, b, c, an oracle's answer). A tie is no answer."""
        signs = np.where(np.abs(rows[:, 3]) == 1, -rows[:, 3], np.nan)
        return cls.from_triplets(rows[:, :3], signs, n_items=n_items, labels=labels)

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
            neighbors: Row i lists item i's nearest. Rows may differ in length, be empty, or hold i.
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
            dissimilarities: A square or triangular matrix, a condensed vector as SciPy's `pdist`
                gives, or one value for each pair. NaN is unknown. A DataFrame keeps its labels.
            pairs: Rows of two items.
            similarity: Whether larger means nearer.
        """
        if pairs is None:
            condensed = np.ndim(dissimilarities) == 1
            matrix, labels = square_matrix(
                "dissimilarities",
                from_condensed(dissimilarities) if condensed else dissimilarities,
                similarity,
            )
            known["labels"] = labels if known.get("labels") is None else known["labels"]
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
        return len(self._shown)

    def __getitem__(self, selection: Any) -> Comparisons:
        """The selected answers, about the same items."""
        return self._taken(np.atleast_1d(np.arange(len(self))[selection]))

    def _taken(self, chosen: Array) -> Comparisons:
        # Rows follow the answer that they come from first, as often as that was chosen.
        starts = self._offsets[chosen]
        counts = self._offsets[chosen + 1] - starts
        taken = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        sources = self._sources[taken]
        if sources.shape[1] > 1 and len(chosen):  # the second answer must have been chosen too
            order = np.argsort(chosen, kind="stable")
            found = order[np.searchsorted(chosen[order], sources[:, 1]).clip(max=len(chosen) - 1)]
            sources[:, 1] = np.where(chosen[found] == sources[:, 1], found, -1)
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
            _shown=self._shown[chosen],
            _forms=self._forms[chosen],
            _checks_passed=passed,
            _checks_by=checks_by,
            _first=None if self._first is None else self._first[chosen],
        )

    def groups(self) -> list[Comparisons]:
        """The answers about each group of items that is not tied to another, largest first.

        Under three questions cannot fix how two groups lie, and the answers to those are left out.
        """
        roots = group_of(self._shown, self._forms, self._questions, self.n_items)
        group = roots[self._shown[:, 0]]
        group[spanning(self._shown, roots)] = -1
        order, sizes = np.argsort(group, kind="stable"), np.bincount(roots)
        parts = np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(self) else []
        return [
            self._taken(part)
            for part in sorted(parts, key=lambda part: -sizes[group[part[0]]])
            if group[part[0]] >= 0
        ]

    def answered_by(self, participant: Any) -> Comparisons:
        """Returns the same answers, as all those of one participant."""
        return replace(
            self,
            participants=np.full(len(self), participant),
            _checks_by=np.full(self.n_attention_checks, participant),
        )

    def __add__(self, other: Comparisons) -> Comparisons:
        """The answers of both, with their items matched by label."""
        return joined([self, other]) if isinstance(other, Comparisons) else NotImplemented

    def __radd__(self, other: object) -> Comparisons:
        return self if other == 0 else NotImplemented  # for `sum`

    def _in_words(self, answer: int) -> str:
        (form, chosen), shown = self._forms[answer], self._shown[answer]
        if form == kinds.RATING and len(self.rows):
            form, shown = kinds.PAIRS, self.rows[0]
        first, *rest = (
            textwrap.shorten(repr(self.labels[item] if self.labels else item), 60, placeholder="…")
            for item in shown[shown >= 0].tolist()
        )
        if form == kinds.PAIRS:
            return f"{first} and {rest[0]} are closer than {rest[1]} and {rest[2]}"
        if form in (kinds.ODD, kinds.CENTRAL):
            return (
                f"{first} is the {'odd one out' if form == kinds.ODD else 'most central'}, beside"
                f" {listed(rest)}"
            )
        if form in (kinds.LIST, kinds.RATING):
            return f"{first} is near {listed(rest)}"
        count = min(abs(chosen), len(rest) - 1)
        return (
            f"{first} is nearer to"
            f" {(', then ' if chosen > 0 else ' and ').join(rest[:count][:10])} than to"
            f" {listed(rest[count:])}"
        )

    def __repr__(self) -> str:
        people = (
            ""
            if self.participants is None
            else f", from {len(np.unique(self.participants)):,} participant(s)"
        )
        left_out = {
            "attention checks": self.n_attention_checks,
            "unanswered": self.n_unanswered,
        } | (self.reading.left_out if self.reading else {})
        lines = {
            "columns": self.reading
            and listed([f"{name} ({role})" for name, role in self.reading.roles.items()]),
            "first answer": len(self) and self._in_words(0),
            "rows left out": ", ".join(
                f"{count:,} {why}" for why, count in left_out.items() if count
            ),
        }
        count = f"{len(self):,} {self.kind}" if len(self) else "no"
        head = f"Comparisons: {count} answers about {self.n_items:,} items{people}"
        return "\n".join([head, *(f"{name:<18}{text}" for name, text in lines.items() if text)])


def joined(studies: Sequence[Comparisons]) -> Comparisons:
    """Labels match as text. Without labels, an item's is its number."""
    first, mixed = studies[0], {study.kind for study in studies}
    if len(studies) == 1:
        return first
    if len(mixed) > 1 and mixed & {"neighbors", "dissimilarity"}:
        raise ValueError(f"answers of these kinds cannot be joined: {', '.join(sorted(mixed))}")
    names = [study.labels or range(study.n_items) for study in studies]
    known = {label_text(label): label for own in reversed(names) for label in own}
    labels = [known[text] for text in natural_order(known)]
    numbers = np.split(
        positions(itertools.chain(*names), labels).astype(np.int32),
        np.cumsum(list(map(len, names)))[:-1],
    )
    starts, width = (
        np.cumsum([0, *map(len, studies)], dtype=np.int32),
        max(study._shown.shape[1] for study in studies),
    )
    shown = np.full((starts[-1], width), -1, np.int32)
    for study, own, start in zip(studies, numbers, starts, strict=False):
        shown[start : start + len(study), : study._shown.shape[1]] = np.r_[own, -1][study._shown]
    if any(study.participants is not None for study in studies):
        studies = [
            study if study.participants is not None else study.answered_by("") for study in studies
        ]

    def every(name: str) -> Any:
        parts = [getattr(study, name) for study in studies]
        if any(part is None for part in parts):
            return None
        return np.concatenate(
            parts, dtype=str if len({part.dtype.kind == "U" for part in parts}) > 1 else None
        )

    left_out = sum(
        (Counter(study.reading.left_out) for study in studies if study.reading), Counter[str]()
    )
    return Comparisons(
        first.kind if len(mixed) == 1 else "mixed",
        len(labels),
        labels if any(study.labels for study in studies) else None,
        np.concatenate([own[study.rows] for study, own in zip(studies, numbers, strict=True)]),
        every("participants"),
        sum(study.n_unanswered for study in studies),
        np.concatenate(
            [study._sources + start for study, start in zip(studies, starts, strict=False)]
        ),
        shown,
        every("_forms"),
        every("_checks_passed"),
        every("_checks_by"),
        every("_first"),
        first.reading and Reading(first.reading.roles, dict(left_out)),
    )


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


def _where(table: Array, kept: Array) -> Array:
    """As table[kept], but each row is one value, which needs no list of row numbers."""
    whole = np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}")[:, 0]
    return np.asarray(whole[kept].view(table.dtype).reshape(-1, table.shape[1]))


def _built(
    kind: str,
    table: Array,
    answered: Array,
    expand: Callable[[Array, Array | None], kinds.Expansion],
    first: Array | None = None,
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
    if (sources[1:, 0] < sources[:-1, 0]).any():
        order = np.argsort(sources[:, 0], kind="stable")
        rows, sources = rows[order], sources[order]
    # A check is passed if the repeated item was put nearest to itself.
    repeats, usable, passed = found.repeats, ~found.repeats, np.empty(0, bool)
    first = None if first is None else first[answered][usable]
    checks_by = None if who is None else who[repeats]
    if repeats.any():
        check = repeats[sources[:, 0]]
        asked, places = rows[check], np.searchsorted(np.flatnonzero(repeats), sources[check, 0])
        near_self, far_self = (
            np.bincount(places, asked[:, k] == asked[:, k + 1], repeats.sum()) > 0 for k in (0, 2)
        )
        passed, who = near_self & ~far_self, None if who is None else who[usable]
        rows, sources = _where(rows, ~check), _where(sources, ~check)
        sources -= np.cumsum(repeats, dtype=np.int32)[sources]
    table = _where(table, usable)  # a copy, whatever becomes of the caller's array
    forms = np.broadcast_to(np.array([found.form, found.chosen], np.int32), (len(table), 2))
    unanswered, names = int((~answered).sum()), checks.distinct_labels(labels, count)
    return Comparisons(
        kind, count, names, rows, who, unanswered, sources, table, forms, passed, checks_by, first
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
    places = np.zeros(len(table)) if chosen is None else unmasked(chosen).astype(float)
    answered, width = ~np.isnan(places), table.shape[1]
    if places.shape != (len(table),) or not np.isin(places[answered], range(width)).all():
        raise ValueError(f"chosen needs a position from 0 to {width - 1}, or NaN, for each row")
    first = np.argsort(np.arange(width) != places[:, None], axis=1, kind="stable")
    table = np.take_along_axis(table, first, axis=1)
    answered &= (table[:, 0] >= 0) & (table[:, 2] >= 0)
    return _built(
        kind,
        table,
        answered,
        lambda rows, _: kinds.choices(rows, kind == "most_central"),
        None if chosen is None else places == 0,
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
