"""How well points predict answers, counted as people gave them and not as the rows they imply."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._native import core
from .._util.random import scrambled
from .._util.types import Array
from . import kinds
from .votes import NOBODY, Entries

# A few chance repeats in a large study say nothing of its noise.
_LEAST_REPEATED = 20


def distance_sums(shown: Array, points: Array, scales: Array | float = 1.0) -> Array:
    """For each item in a row, the sum of its distances to the others. Rows may end in −1s."""
    totals = np.zeros(shown.shape)
    for a, b in zip(*np.triu_indices(shown.shape[1], 1), strict=True):
        apart = np.linalg.norm(scales * (points[shown[:, a]] - points[shown[:, b]]), axis=1)
        totals[:, [a, b]] += np.where(shown[:, b] >= 0, apart, 0)[:, None]
    return totals


@dataclass(frozen=True)
class View:
    """Points, and perhaps each participant's weights on the squared differences along the axes."""

    points: Array
    weights: Array = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Agreement:
    """For each answer: the share of it that the points predict, and how much it counts."""

    kept: Array
    weights: Array
    trials: float  # about as many independent answers would say as much

    @classmethod
    def of(cls, held: Array, counts: Array, single: Array) -> Agreement:
        """From each answer's rows, those of them that hold, and whether it is a single choice."""
        # A ranking of k says about as much as k answers, and has about k²/2 rows.
        trials = np.where(single, counts > 0, np.sqrt(2 * counts)).sum()
        return cls(
            np.where(single, held == counts, held / counts.clip(1)),
            counts.clip(max=1),
            float(trials),
        )

    @classmethod
    def joined(cls, parts: Iterable[Agreement]) -> Agreement:
        kept, weights, trials = zip(*(vars(one).values() for one in parts), strict=True)
        return cls(np.concatenate(kept), np.concatenate(weights), sum(trials))

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.share * (1 - self.share) / max(self.trials, 1))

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
    who: Array = field(default_factory=lambda: NOBODY)  # each answer's row in a view's weights

    @property
    def _of_group(self) -> Array:
        return np.isin(self.forms[:, 0], (kinds.ODD, kinds.CENTRAL))

    @cached_property
    def single(self) -> Array:
        """Which answers pick one option. The others count by the pairs that they put in order."""
        return np.asarray((self.forms[:, 0] < kinds.RATING) & (np.abs(self.forms[:, 1]) == 1))

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(sum((column >= 0 for column in self.shown.T), np.int32(0)))

    @cached_property
    def options(self) -> Array:
        """Among how many each choice was made; two where pairs are counted."""
        counts = self.lengths - (self.forms[:, 0] == kinds.RANKING)
        return np.asarray(np.where(self.single & (self.forms[:, 0] != kinds.PAIRS), counts, 2))

    @property
    def chance(self) -> float:
        """The accuracy of guessing."""
        return float(np.mean(1 / self.options))

    @property
    def measure(self) -> str:
        single = self.single
        names = ["choices"] * bool(single.any()) + ["pairs in order"] * (not single.all())
        return " and ".join(names)

    @property
    def have_likelihood(self) -> Array:
        """Which answers have a probability. A rating or a list is no choice."""
        form, chosen = self.forms.T
        return np.asarray((form < kinds.RATING) & (chosen >= -kinds.MOST_UNORDERED))

    def entries(self, whole: Array) -> list[Entries]:
        """The choices among more than two, by form and length, and then the other answers' rows.

        Only the answers marked `whole` may count as such choices. Without any, this is empty.
        """
        (form, chosen), found = self.forms.T, []
        options = self.lengths - (form == kinds.RANKING)
        wide = whole & self.have_likelihood & (form != kinds.PAIRS) & (options > 2)
        wide &= -chosen < options
        if not wide.any():
            return []
        picks = np.minimum(np.where(chosen == -1, 1, chosen), options - 1)
        keys = (picks.astype(np.int64) * (self.shown.shape[1] + 1) + self.lengths) * 8 + form
        order = np.flatnonzero(wide)[np.argsort(keys[wide], kind="stable")].astype(np.int32)
        for answers in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            own, count = int(form[answers[0]]), int(picks[answers[0]])
            rows = self.shown[:, : self.lengths[answers[0]]].take(answers, axis=0)
            # Items in no order are sorted, so that equal answers have equal rows.
            unpicked = abs(count) + (own == kinds.RANKING)
            rows[:, unpicked:].sort(axis=1)
            rows[:, 1 : 1 + max(-count, 0)].sort(axis=1)
            found.append(Entries(rows, answers[:, None], own, count))
        rest = ~wide[self.sources[:, 0]]
        return found + [Entries(self.rows[rest], self.sources[rest])] * bool(rest.any())

    def margins(self, view: View) -> Array:
        """Positive for the rows that the view keeps."""
        who = self.who[self.sources[:, 0]] if len(view.weights) else NOBODY
        return core.relative_margins(view.points, self.rows, view.weights, who)

    def _extremity(self, answers: Array, view: View) -> Array:
        """Each item's sum of distances to the others; negative where the central one is sought."""
        scales = np.sqrt(view.weights[self.who[answers]]) if len(view.weights) else 1.0
        totals = distance_sums(self.shown[answers], view.points, scales)
        totals[self.forms[answers, 0] == kinds.CENTRAL] *= -1
        return totals

    def agreement(self, view: View, placed_only: bool = False) -> Agreement:
        """A tie is wrong, and so is an item without a point unless such rows are left out."""
        size, owners = len(self.shown), self.sources[:, 0]
        margins = self.margins(view)
        counts = np.bincount(owners[~np.isnan(margins)] if placed_only else owners, minlength=size)
        held = np.bincount(owners[margins > 0], minlength=size)
        found = Agreement.of(held, counts, self.single)
        # Among three items, the rows already say so.
        if self.shown.shape[1] > 3:
            wide = np.flatnonzero(self._of_group & (self.shown[:, 3] >= 0))
            if len(wide):
                totals, absent = self._extremity(wide, view), self.shown[wide, 1:] < 0
                found.kept[wide] = ((totals[:, :1] > totals[:, 1:]) | absent).all(axis=1)
        # A pair of ratings is filed under one of them, so ratings count by their rows.
        if self.sources.shape[1] > 1:
            return Agreement(found.kept, counts, float(np.count_nonzero(counts)))
        return found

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
