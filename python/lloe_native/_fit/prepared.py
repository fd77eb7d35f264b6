"""A study made ready to fit: its items numbered without gaps, and its answers merged and split."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._model.choices import Agreement, Choices, View
from .._model.groups import group_of
from .._model.votes import NOBODY, Deduplicated, Entries, Votes
from .._util.labels import listed
from .._util.random import scrambled
from .._util.types import Array
from ..comparisons import Comparisons
from .diagnostics import thin_items
from .selection import Fold

# Validation takes folds of a fifth, or of so many answers, until it has seen so many rows.
FOLDS, _LARGEST_FOLD, _ENOUGH_TO_VALIDATE = 5, 100_000, 15_000


class UnconnectedError(ValueError):
    """The answers do not tie all the items into one map."""

    largest: Array = np.empty(0, int)  # the items of the largest group

    def within_largest(self, study: Comparisons) -> Array:
        """A mask of the answers that name no other item."""
        return np.asarray(np.isin(study._shown, np.r_[self.largest, -1]).all(axis=1))


class Prepared:
    """Only the items that have enough answers take part, or with `every_item` all of them."""

    def __init__(
        self, study: Comparisons, seed: int, individual: bool = False, every_item: bool = False
    ) -> None:
        if not len(study.rows):
            raise UnconnectedError(
                f"there is no usable answer to fit: {study.n_attention_checks} repeat an item, "
                f"{study.n_unanswered} are empty, and any others give no order"
            )
        self.study, self.seed = study, seed
        rows, sources, lists = study.rows, study._sources, study._lists
        thin, unsure = (
            thin_items(study)
            if lists is None and not every_item
            else np.zeros((2, study.n_items), bool)
        )
        if thin.any() and (whole := ~thin[rows].any(axis=1)).any():
            rows, sources = rows[whole], sources[whole]
        answered = np.full(study.n_items + 1, every_item)
        answered[rows if lists is None else lists] = True
        self.items = np.flatnonzero(answered[:-1])
        self.unsure = np.flatnonzero(unsure[self.items])
        shown, intact = study._shown, np.ones(len(study), bool)
        if self.size < study.n_items:
            numbers = np.full(study.n_items + 1, -1, np.int32)
            numbers[self.items] = np.arange(self.size)
            whole, shown = answered[rows[:, 3]], numbers[shown]
            rows, sources = numbers[rows[whole]], sources[whole]
            intact &= ((shown < 0) == (study._shown < 0)).all(axis=1)
        if not len(rows):
            raise UnconnectedError("the lists give no order among the items that they name")
        self._sources = sources
        self.lists = None if lists is None else shown
        self.who = self.participants[1] if individual else NOBODY
        choices = Choices(rows, sources, shown, study._forms).entries(intact)
        self._distinct = Deduplicated(Entries(rows, sources), len(study), choices, self.who)
        if not every_item:
            self._require_one_group(shown, thin)
        # By question, so that no vote on a held-out question, nor any row from it, is fitted.
        self.draws = (scrambled(study._questions, seed) >> np.uint64(40)).astype(np.float32) / 2**24

    @property
    def size(self) -> int:
        return len(self.items)

    @cached_property
    def participants(self) -> tuple[Array, Array]:
        """Their names, with those who only answered checks, and each answer's place among them."""
        study = self.study
        if study.participants is None or study._checks_by is None:
            return np.empty(0), NOBODY
        names, codes = np.unique(
            np.append(study.participants, study._checks_by), return_inverse=True
        )
        return names, codes[: len(study)].astype(np.int32)

    def _require_one_group(self, shown: Array, thin: Array) -> None:
        study = self.study
        forms, questions = study._forms, study._questions
        if self.size < study.n_items:
            used = np.bincount(self._sources.ravel(), minlength=len(study)) > 0
            # The items that take no part go to the end of their rows.
            shown, forms, questions = -np.sort(-shown[used]), forms[used], questions[used]
        groups = group_of(shown, forms, questions, self.size)
        if not groups.any():
            return
        firsts, sizes = np.unique(groups, return_counts=True)
        largest = self.items[groups == firsts[sizes.argmax()]]
        if thin.any() and len(study.groups()) == 1:
            error = UnconnectedError(
                "some groups of items are joined only through items with under three answers, which"
                " cannot fix how they lie; fit one group at a time. Those items are among "
                + listed(study._names(np.flatnonzero(thin)))
            )
        else:
            counts = listed(sorted(sizes.tolist(), reverse=True))
            error = UnconnectedError(
                f"the items fall into {len(sizes)} groups of sizes {counts}, with under three"
                " questions between them, so they cannot share a map. Fit one group at a time:"
                " comparisons.groups() returns them, and `where` or a mask selects rows. The"
                f" largest holds {listed(study._names(largest))}"
            )
        error.largest = largest
        raise error

    def votes(self, answers: Array | None = None) -> Votes:
        """Given a weight or a mask for each answer."""
        return self._distinct.votes(answers)

    def hold_out(self, answers: Array, share: float) -> None:
        """Makes the answers in this mask the ones whose draw is under that share."""
        self.draws = np.where(
            answers, share * self.draws, share + (1 - share) * self.draws.astype(float)
        )

    def has_rows(self, answers: Array) -> bool:
        """Whether their votes would hold any."""
        return bool(answers[self._sources].all(axis=1).any())

    def folds(
        self, held_out: float, enough: float = _ENOUGH_TO_VALIDATE, most: int = FOLDS
    ) -> list[Fold]:
        """Among the answers whose draw is at least `held_out`."""
        draws = (self.draws - held_out) / (1 - held_out)
        width, folds = min(1 / FOLDS, _LARGEST_FOLD / len(draws)), list[Fold]()
        for k in range(min(most, FOLDS)):
            test = (draws >= k * width) & (draws < (k + 1) * width)
            fold = Fold(self.votes((draws >= 0) & ~test), self.votes(test), test)
            if len(fold.train.rows) and len(fold.test.rows):
                folds.append(fold)
            if sum(fold.test.total for fold in folds) >= enough:
                break
        return folds

    def spread(self, values: Array) -> Array:
        """With NaN for the items that take no part."""
        full = np.full((self.study.n_items, *values.shape[1:]), np.nan)
        full[self.items] = values
        return full

    def agreement(self, answers: Array, view: View) -> Agreement:
        """Of the answers in a mask."""
        choices = self.study[answers]._choices
        if len(view.weights):
            choices = replace(choices, who=self.who[answers])
        return choices.agreement(View(self.spread(view.points), view.weights), placed_only=True)
