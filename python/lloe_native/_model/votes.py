"""Answers as the loss takes them: merged into distinct rows, each with a weight."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._native import core
from .._util.random import scrambled
from .._util.types import EQUAL, SECOND, UNKNOWN, Array


@dataclass(frozen=True)
class Votes:
    """Distinct comparison rows, each with the weight of its votes."""

    rows: Array
    weights: Array

    @cached_property
    def native(self) -> core.ComparisonList:
        return core.ComparisonList(self.rows, self.weights)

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


def row_keys(rows: Array) -> Array:
    """Equal for equal rows, and ordered by the first item, which keeps a fit's reads close."""
    halves = np.ascontiguousarray(rows).view(np.uint64)
    bits = np.uint64(int(rows.max(initial=1)).bit_length())
    keys = scrambled(scrambled(halves[:, 0]) + halves[:, 1]) >> bits
    keys |= rows[:, 0].astype(np.uint64) << (np.uint64(64) - bits)
    return keys


def distinct_pairs(pairs: Array, n_items: int) -> Array:
    keys = np.unique(pairs[:, 0].astype(np.int64) * n_items + pairs[:, 1])
    return np.column_stack(np.divmod(keys, n_items)).astype(np.int32)


class Deduplicated:
    """Answers merged into distinct rows, in an order that does not depend on theirs."""

    def __init__(self, rows: Array, sources: Array, n_answers: int) -> None:
        keys = row_keys(rows)
        order = np.argsort(keys)
        keys = keys[order]
        self._starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        self.rows = rows.take(order[self._starts], axis=0)
        self._sources = sources.take(order, axis=0)
        self.n_answers = n_answers

    def weights(self, answers: Array) -> Array:
        """Of each distinct row, given a weight or a mask for each answer."""
        each = answers.take(self._sources[:, 0]).astype(np.float32)
        if self._sources.shape[1] == 2:
            each *= answers.take(self._sources[:, 1])
        return each if len(each) == len(self.rows) else np.add.reduceat(each, self._starts)

    def votes(self, answers: Array | None = None) -> Votes:
        weights = self.weights(np.ones(self.n_answers, bool) if answers is None else answers)
        if weights.all():
            return Votes(self.rows, weights)
        kept = np.flatnonzero(weights)
        return Votes(self.rows.take(kept, axis=0), weights[kept])


def answer_rows(questions: Array, answers: Array) -> tuple[Array, Array]:
    """Comparison rows and their weights. A tie is half a vote each way."""
    known = answers != UNKNOWN
    questions, answers = questions[known], answers[known]
    rows = questions[:, [0, 1, 0, 2]]
    rows[answers == SECOND] = rows[answers == SECOND][:, [0, 3, 2, 1]]
    tied = answers == EQUAL
    weights = np.concatenate([np.where(tied, 0.5, 1), np.full(tied.sum(), 0.5)])
    return np.concatenate([rows, rows[tied][:, [0, 3, 2, 1]]]), weights.astype(np.float32)
