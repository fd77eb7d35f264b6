"""Answers as the loss takes them: merged into distinct rows, each with a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._native import core
from .._util.random import scrambled
from .._util.types import EQUAL, SECOND, UNKNOWN, Array
from .kinds import PAIRS

NOBODY = np.empty(0, np.int32)


@dataclass(frozen=True)
class Block:
    """Distinct answers of one form and length, each with the weight of its votes."""

    rows: Array
    weights: Array
    who: Array = field(default_factory=lambda: NOBODY)  # only where participants have weights
    form: int = PAIRS
    picks: int = 1

    @cached_property
    def native(self) -> core.ComparisonList:
        return core.ComparisonList(
            self.rows, self.weights, participants=self.who, form=self.form, picks=self.picks
        )


@dataclass(frozen=True)
class Votes(Block):
    """Rows of two pairs. If some come from choices among more, the same answers as those too."""

    choices: tuple[Block, ...] = ()

    @property
    def as_choices(self) -> list[core.ComparisonList]:
        return [block.native for block in self.choices or (self,)]

    @cached_property
    def choice_weights(self) -> Array:
        return np.concatenate([block.weights for block in self.choices or (self,)], dtype=float)

    @property
    def total(self) -> float:
        return float(self.weights.sum(dtype=float))

    def wrong(self, points: Array) -> Array:
        """Whether the points break each row. A tie or a NaN breaks it."""
        return np.asarray(~(core.relative_margins(points, self.rows) > 0))

    def placeable(self, n_items: int, dimension: int, possible: int) -> Array:
        """Which items the rows say enough about to have a position."""
        above = np.bincount(self.rows[:, :2].ravel(), self.weights.repeat(2), n_items)
        other = self.rows[:, 2] != self.rows[:, 0]  # a quadruplet's third item
        below = np.bincount(self.rows[:, 3], self.weights, n_items)
        below += np.bincount(self.rows[other, 2], self.weights[other], n_items)
        return core.can_place((above + below).astype(int), above > 0, dimension, possible)

    def error(self, points: Array) -> float:
        return float(self.weights[self.wrong(points)].sum(dtype=float)) / self.total


def _row_keys(rows: Array, who: Array) -> Array:
    """Equal for equal rows, and ordered by the first item, which keeps a fit's reads close."""
    halves = np.ascontiguousarray(rows[:, rows.shape[1] % 2 :]).view(np.uint64)
    keys = scrambled(halves[:, 0])
    for column in (*halves.T[1:], *[who.astype(np.uint64)] * bool(len(who))):
        keys = scrambled(keys + column)
    if rows.shape[1] % 2:
        keys += scrambled(rows[:, 0], 1)
    bits = np.uint64(int(rows.max(initial=1)).bit_length())
    keys >>= bits
    keys |= rows[:, 0].astype(np.uint64) << (np.uint64(64) - bits)
    return keys


def distinct_pairs(pairs: Array, n_items: int) -> Array:
    keys = np.unique(pairs[:, 0].astype(np.int64) * n_items + pairs[:, 1])
    return np.column_stack(np.divmod(keys, n_items)).astype(np.int32)


@dataclass(frozen=True)
class Entries:
    """Rows of one form and length, and for each the one or two answers that it comes from."""

    rows: Array
    sources: Array
    form: int = PAIRS
    picks: int = 1

    def block(self, who: Array) -> Block:
        """`who` has each answer's participant, or is empty."""
        own = who[self.sources[:, 0]] if len(who) else who
        return Block(self.rows, np.ones(len(self.rows), np.float32), own, self.form, self.picks)


class _Merged:
    def __init__(self, entries: Entries, who: Array) -> None:
        rows, sources = entries.rows, entries.sources
        who = who[sources[:, 0]] if len(who) else who
        keys = _row_keys(rows, who)
        order = np.argsort(keys)
        keys = keys[order]
        firsts = np.append(True, keys[1:] != keys[:-1])
        self._starts = None if firsts.all() else np.flatnonzero(firsts)
        self._sources, order = sources.take(order, axis=0), order[firsts]
        self.rows, self._who = rows.take(order, axis=0), who[order] if len(who) else who
        self._form = entries.form, entries.picks

    def fields(self, answers: Array) -> tuple[Array, Array, Array, int, int]:
        """Those of a Block."""
        weights = answers.take(self._sources[:, 0]).astype(np.float32)
        if self._sources.shape[1] == 2:
            weights *= answers.take(self._sources[:, 1])
        if self._starts is not None:
            weights = np.add.reduceat(weights, self._starts)
        if weights.all():
            return self.rows, weights, self._who, *self._form
        kept = np.flatnonzero(weights)
        who = self._who[kept] if len(self._who) else self._who
        return self.rows.take(kept, axis=0), weights[kept], who, *self._form


class Deduplicated:
    """Answers merged into distinct rows, in an order that does not depend on theirs."""

    def __init__(
        self, pairs: Entries, n_answers: int, choices: Sequence[Entries] = (), who: Array = NOBODY
    ) -> None:
        self._pairs, self._n_answers = _Merged(pairs, who), n_answers
        self._choices = [_Merged(entries, who) for entries in choices]

    def votes(self, answers: Array | None = None) -> Votes:
        """Given a weight or a mask for each answer."""
        answers = np.ones(self._n_answers, bool) if answers is None else answers
        choices = tuple(Block(*merged.fields(answers)) for merged in self._choices)
        return Votes(*self._pairs.fields(answers), choices)


def answer_rows(questions: Array, answers: Array) -> tuple[Array, Array]:
    """Comparison rows and their weights. A tie is half a vote each way."""
    known = answers != UNKNOWN
    questions, answers = questions[known], answers[known]
    rows = questions[:, [0, 1, 0, 2]]
    rows[answers == SECOND] = rows[answers == SECOND][:, [0, 3, 2, 1]]
    tied = answers == EQUAL
    weights = np.concatenate([np.where(tied, 0.5, 1), np.full(tied.sum(), 0.5)])
    return np.concatenate([rows, rows[tied][:, [0, 3, 2, 1]]]), weights.astype(np.float32)
