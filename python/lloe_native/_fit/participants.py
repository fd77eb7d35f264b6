"""How well each participant agrees with the map, and whether those who do not are careless."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.choices import Choices, View
from .._model.objective import Objective
from .._model.votes import Votes
from .._util.random import Stream
from .._util.types import Array
from .prepared import FOLDS, Prepared

# In standard errors: an agreement this far below the others' is unusual, and one this far above
# chance is real. Own maps' folds lean on each other, which widens the spread under guessing.
_UNUSUAL, _ABOVE_CHANCE, _OWN_ABOVE_CHANCE = 3.0, 2.3, 3.0
# With many answers any trace of attention is significant, so it must be this share of the usual.
_TRACE = 0.4
# Checks are failed if over this share is missed, and more than one.
_MISSED = 0.2
# An own map takes so many rows. Beside the unusual participants, others get one up to so many rows.
_ROWS_AN_ITEM, _ROWS_OF_OTHERS = 0.5, 10_000
_OWN, _OWN_DIMENSION, _OWN_EVALUATIONS = Objective("logistic", 0.3), 4, 40


@dataclass(frozen=True)
class _Tally:
    """For each answer, under points that were fitted without it."""

    kept: Array
    weights: Array
    margins: Array  # the sum over its rows, whose mean is zero for a guess

    @classmethod
    def empty(cls, size: int) -> _Tally:
        return cls(*np.zeros((3, size)))

    def add(self, answers: Array, choices: Choices, points: Array) -> None:
        found = choices.agreement(View(points), placed_only=True)
        self.kept[answers], self.weights[answers] = found.kept, found.weights
        margins = np.nan_to_num(choices.margins(View(points)))
        for sources in choices.sources.T:
            self.margins[answers] += np.bincount(sources, margins, len(found.kept))

    def by_participant(self, who: Array, size: int, sharing: int) -> tuple[Array, Array]:
        """The agreement, and how many standard errors it is above chance.

        `sharing` is the number of answers that a row comes from.
        """
        kept, totals, sums, squares = (
            np.bincount(who, values, size)
            for values in (self.kept * self.weights, self.weights, self.margins, self.margins**2)
        )
        with np.errstate(invalid="ignore"):
            return kept / totals, np.nan_to_num(sums / np.sqrt(squares) / sharing)


def _expected(evidence: Array, counts: Array) -> Array:
    """What a usual participant would have, from so many answers."""
    expected = evidence
    for _ in range(2):  # the second time without those who drag the others down
        roots = np.sqrt(counts) * (evidence >= expected - _UNUSUAL)
        expected = np.sqrt(counts) * (roots @ evidence) / max(roots @ roots, 1)
    return expected


def _on_own_maps(data: Prepared, folds: Array, fitted: Array, stream: Stream) -> _Tally:
    """One fit holds them all, as each participant has a copy of the items."""
    answers = np.flatnonzero(fitted[data.participants[1]])
    study, tally = data.study[answers], _Tally.empty(len(folds))
    offsets = data.participants[1][answers].astype(np.int64) * study.n_items
    keys = np.where(study._shown < 0, -1, offsets[:, None] + study._shown)
    row_keys = offsets[study._sources[:, 0], None] + study.rows
    used, folds = np.unique(np.append(keys[keys >= 0], row_keys)), folds[answers]
    copies = replace(
        study,
        n_items=len(used),
        labels=None,
        rows=np.searchsorted(used, row_keys).astype(np.int32),
        _shown=np.where(keys < 0, -1, np.searchsorted(used, keys)).astype(np.int32),
    )
    for fold in range(FOLDS):
        rows = copies.rows[(folds != fold)[copies._sources].all(axis=1)]
        start = 0.03 * stream.jitter(len(used), _OWN_DIMENSION)
        votes = Votes(rows, np.ones(len(rows), np.float32))
        points = _OWN.minimize(votes, start, _OWN_EVALUATIONS, 1e-3)[0]
        tally.add(answers[folds == fold], copies[folds == fold]._choices, points)
    return tally


def participant_table(
    data: Prepared, refit: Callable[[Array], Array], stream: Stream
) -> list[dict[str, Any]]:
    """`refit` gives the shared map from the answers in a mask."""
    study, (names, who) = data.study, data.participants
    if study._checks_by is None or not len(names):
        return []
    size, sharing = len(names), study._sources.shape[1]
    folds, tally = (data.draws * FOLDS).astype(np.int8), _Tally.empty(len(study))
    for test in (folds == fold for fold in range(FOLDS)):
        if test.any() and data.has_rows(~test):
            tally.add(test, study[test]._choices, data.spread(refit(~test)))
    agreement, evidence = tally.by_participant(who, size, sharing)

    counts = np.bincount(who, minlength=size)
    expected = _expected(evidence, counts)
    unusual = evidence < expected - _UNUSUAL
    guessing = unusual & (evidence < np.maximum(_ABOVE_CHANCE, _TRACE * expected))
    own, rows = np.full(size, np.nan), np.bincount(who[study._sources[:, 0]], minlength=size)
    able = rows >= _ROWS_AN_ITEM * data.size
    if (unusual & able).any():
        others = np.argsort(np.where(able & ~unusual, stream.uniform(size), 1))
        fitted = unusual.copy()
        fitted[others[np.cumsum(rows[others]) - rows[others] < _ROWS_OF_OTHERS]] = True
        tally = _on_own_maps(data, folds, fitted & able, stream)
        own, evidence = tally.by_participant(who, size, sharing)
        expected = _expected(evidence, counts * (fitted & able))
        # Chance on one's own map says something only where the others do far better on theirs.
        guessing |= unusual & (evidence < expected - _UNUSUAL)
        guessing &= evidence < np.maximum(_OWN_ABOVE_CHANCE, _TRACE * expected)

    checkers = np.searchsorted(names, study._checks_by)
    checks = np.bincount(checkers, minlength=size)
    passed = np.bincount(checkers[study._checks_passed], minlength=size)
    careless = guessing | (checks - passed > np.maximum(_MISSED * checks, 1))
    columns = {
        "participant": names,
        "status": np.select(
            [careless, unusual & (own > agreement), unusual],
            ["careless", "different", "unclear"],
            "typical",
        ),
        "n_answers": counts,
        "agreement": agreement,
        "own_agreement": np.where(np.isnan(own), np.array(None), own),
        "n_checks": checks,
        "checks_passed": passed,
    }
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]
