"""How well points predict answers, counted as people gave them and not as the rows they imply."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._native import core
from .._util.random import scrambled
from .._util.types import Array
from . import kinds

# A few chance repeats in a large study say nothing of its noise.
_LEAST_REPEATED = 20


@dataclass(frozen=True)
class Agreement:
    """For each answer: the share of it that the points predict, and how much it counts."""

    kept: Array
    weights: Array

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def share(self) -> float:
        return float(self.kept @ self.weights / self.weights.sum()) if self.count else math.nan


@dataclass(frozen=True)
class Choices:
    """The arrays of `Comparisons`."""

    rows: Array
    sources: Array
    shown: Array
    forms: Array

    @property
    def _of_group(self) -> Array:
        return np.isin(self.forms[:, 0], (kinds.ODD, kinds.CENTRAL))

    @property
    def single(self) -> Array:
        """Which answers pick one option. The others count by the pairs that they put in order."""
        return np.asarray((self.forms[:, 0] != kinds.RATING) & (np.abs(self.forms[:, 1]) == 1))

    @property
    def options(self) -> Array:
        """Among how many each choice was made; two where pairs are counted."""
        counts = sum(column >= 0 for column in self.shown.T) - (self.forms[:, 0] == kinds.RANKING)
        return np.where(self.single & (self.forms[:, 0] != kinds.PAIRS), counts, 2)

    @property
    def chance(self) -> float:
        """The accuracy of guessing."""
        return float(np.mean(1 / self.options))

    @property
    def measure(self) -> str:
        single = self.single
        names = ["choices"] * bool(single.any()) + ["pairs in order"] * (not single.all())
        return " and ".join(names)

    def extremity(self, answers: Array, points: Array) -> Array:
        """Each item's sum of distances to the others; negative where the central one is sought."""
        shown = self.shown[answers]
        totals = np.zeros(shown.shape)
        for a, b in zip(*np.triu_indices(shown.shape[1], 1), strict=True):
            apart = np.linalg.norm(points[shown[:, a]] - points[shown[:, b]], axis=1)
            totals[:, [a, b]] += np.where(shown[:, b] >= 0, apart, 0)[:, None]
        totals[self.forms[answers, 0] == kinds.CENTRAL] *= -1
        return totals

    def agreement(self, points: Array, placed_only: bool = False) -> Agreement:
        """A tie is wrong, and so is an item without a point unless such rows are left out."""
        size, owners = len(self.shown), self.sources[:, 0]
        margins = core.relative_margins(points, self.rows)
        counts = np.bincount(owners[~np.isnan(margins)] if placed_only else owners, minlength=size)
        held = np.bincount(owners[margins > 0], minlength=size)
        kept = np.where(self.single, held == counts, held / counts.clip(1))
        # Among three items, the rows already say so.
        if self.shown.shape[1] > 3:
            wide = np.flatnonzero(self._of_group & (self.shown[:, 3] >= 0))
            if len(wide):
                totals, absent = self.extremity(wide, points), self.shown[wide, 1:] < 0
                kept[wide] = ((totals[:, :1] > totals[:, 1:]) | absent).all(axis=1)
        # A pair of ratings is filed under one of them, so ratings count by their rows.
        return Agreement(kept, counts if self.sources.shape[1] > 1 else counts.clip(max=1))

    def noise_ceiling(self, questions: Array) -> tuple[float, int]:
        """The best accuracy that any map could have, and the repeated questions that say so.

        Siding with the majority flatters when repeats are few: two guesses give 0.75. So the
        ceiling is also bounded through the chance that two answers agree, which is not biased.
        """
        if self.single.all():
            form = self.forms[:, 0]
            picks = scrambled(np.where(form == kinds.RANKING, self.shown[:, 1], self.shown[:, 0]))
            picks[form == kinds.PAIRS] = kinds.set_key(self.shown[form == kinds.PAIRS, :2])
        else:
            picks = kinds.set_key(self.rows[:, :2])
            questions = scrambled(picks) + scrambled(kinds.set_key(self.rows[:, 2:]))
        chance = self.chance if self.single.all() else 0.5
        order = np.argsort(questions)
        again = questions[order][1:] == questions[order][:-1]
        repeated = order[np.append(again, False) | np.append(False, again)]
        _, which, totals = np.unique(questions[repeated], return_inverse=True, return_counts=True)
        if len(totals) < min(_LEAST_REPEATED, len(questions) - again.sum()):
            return math.nan, 0
        keys = questions[repeated] + picks[repeated]
        _, firsts, votes = np.unique(keys, return_index=True, return_counts=True)
        owners, majorities = which[firsts], np.zeros(len(totals), int)
        np.maximum.at(majorities, owners, votes)
        consistency = (votes * (votes - 1) / (totals[owners] - 1)).sum() / totals.sum()
        bound = chance + math.sqrt((1 - chance) * max(consistency - chance, 0))
        return min(float(majorities.sum() / totals.sum()), bound), len(totals)
