"""A study's rows as numbers, which no longer need their table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._util.types import Array
from ..comparisons import Comparisons, Reading, neighbor_lists
from .layouts import CHOICES, RATINGS


@dataclass(frozen=True)
class Decoded:
    kind: str
    items: Array
    answers: Array | None  # ratings, or the chosen positions; NaN for none
    n_chosen: int | None
    labels: list[str]
    who: Array | None  # for each row, a number into `people`
    people: list[str]
    n_incomplete: int
    reading: Reading

    def comparisons(self) -> Comparisons:
        # Names take many times the room of their numbers, so they are filled in last.
        people, numbers = np.unique(np.array(self.people, str), return_inverse=True)
        who = None if self.who is None else numbers.astype(np.int32)[self.who]
        study = _built(
            self.kind, self.items, self.answers, self.n_chosen, labels=self.labels, participants=who
        )
        if who is not None:
            study = replace(
                study, participants=people[study.participants], _checks_by=people[study._checks_by]
            )
        return replace(
            study, n_unanswered=study.n_unanswered + self.n_incomplete, reading=self.reading
        )


def _built(
    kind: str, items: Array, answers: Array | None, n_chosen: int | None, **known: Any
) -> Comparisons:
    if kind == "ranking":
        return Comparisons.from_rankings(items, n_chosen, **known)
    if kind == "neighbors":
        return neighbor_lists(items, False, **known)
    if kind in RATINGS:
        return Comparisons.from_dissimilarities(
            answers, items, similarity=kind == "similarity", **known
        )
    if kind in CHOICES:
        build = (
            Comparisons.from_odd_one_out if kind == "odd_one_out" else Comparisons.from_most_central
        )
        return build(items, answers, **known)
    responses = None if answers is None else 1 - 2 * answers
    return (Comparisons.from_triplets if kind == "triplet" else Comparisons.from_quadruplets)(
        items, responses, **known
    )
