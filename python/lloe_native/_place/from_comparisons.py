"""Placement from answers that are already collected."""

import math
from dataclasses import replace

import numpy as np

from .._ask.gateway import Gateway
from .._ask.held_out import LEAST_HELD_OUT
from .._model.choices import View
from .._model.noise import PROBIT, Noise
from .._model.objective import Objective
from .._model.reference import Reference
from .._model.votes import Deduplicated, Entries, Votes, answer_rows
from .._native import core
from .._util.progress import Progress
from .._util.random import scrambled
from .._util.types import Array
from ..comparisons import Comparisons
from ..report import Report

# A sharper loss than this would be all but a step, with no gradient to follow.
_LEAST_NOISE = 0.005
# An answer this many noise scales on the wrong side is no close call.
_CLEARLY = 4


def place_singly(objective: Objective, fixed: Array, start: Array, votes: Votes) -> Array:
    """Points for further items, which the rows number on from the fixed ones.

    Each comes from the rows that name it and no other free item; it is NaN with too few.
    """
    first, rows = len(fixed), votes.rows
    owners = rows.max(axis=1, initial=0)
    usable = np.flatnonzero(
        (owners >= first) & ((rows < first) | (rows == owners[:, None])).all(axis=1)
    )
    # In an order that does not depend on the item's own number.
    neutral = np.minimum(rows[usable], first)
    usable = usable[np.lexsort((*neutral.T, owners[usable]))]
    offsets = np.searchsorted(owners[usable], first + np.arange(len(start) + 1))
    own = Votes(rows[usable], votes.weights[usable])
    # The ridge pulls to the origin, which must be the centre.
    centre = fixed.mean(axis=0)
    points = core.place_singly(
        own.native,
        offsets,
        objective.native(fixed.shape[1]),
        (np.concatenate([fixed, start]) - centre) * objective.scale,
        first,
    )
    points[~own.placeable(len(points), fixed.shape[1], first)] = np.nan
    return np.asarray(points[first:] / objective.scale + centre)


def objective_of(reference: Reference) -> Objective:
    """The loss that agrees with a reference's noise model."""
    typical = math.sqrt(2 * reference.points.var(axis=0).sum())
    scale = PROBIT / (max(reference.noise.scale, _LEAST_NOISE) * typical)
    ridge = reference.dimension / (scale * typical) ** 2
    return Objective("logistic", ridge, reference.noise.lapse, scale)


def rescued(points: Array, votes: Votes, noise: Noise) -> Array:
    """Places anew the items that clearly break far more of their answers than the others do.

    A sharp loss takes such an item's answers for lapses, and would leave it where it is.
    """
    size, items = len(points), votes.rows[:, [0, 1, 3]]

    def broken(points: Array) -> Array:
        wrong = core.relative_margins(points, votes.rows) < -_CLEARLY * noise.scale
        return np.bincount(items[wrong].ravel(), minlength=size)

    before = broken(points)
    expected = np.bincount(items.ravel(), minlength=size) * before.sum() / items.size
    lost = before > 2 * expected + 4 * np.sqrt(expected) + 5
    if not lost.any():
        return points
    numbers = np.argsort(np.argsort(lost, kind="stable")).astype(np.int32)
    own = lost[items].any(axis=1)
    placed = place_singly(
        objective_of(Reference(np.flatnonzero(~lost), points[~lost], noise)),
        points[~lost],
        np.full((lost.sum(), points.shape[1]), np.nan),
        Votes(numbers[votes.rows[own]], votes.weights[own]),
    )
    trial = points.copy()
    trial[lost] = np.where(np.isnan(placed), points[lost], placed)
    return np.where((broken(trial) < before / 2)[:, None], trial, points)


def polished(
    gateway: Gateway, reference: Reference, items: Array, start: Array, held_out: Array
) -> Array:
    """Refits distinct placed items to all of the journal's answers, earlier calls' included."""
    assert gateway.journal is not None
    size, answers, seen = len(reference.items), gateway.journal.rows(), core.QuestionSet()
    numbers = np.full(gateway.oracle.size, -1, np.int32)
    numbers[reference.items], numbers[items] = np.arange(size), size + np.arange(len(items))
    seen.insert(held_out)
    questions = numbers[answers[:, :3]]
    usable = seen.insert(answers[:, :3]) & (questions.min(axis=1, initial=0) >= 0)
    votes = Votes(*answer_rows(questions[usable], answers[usable, 3]))
    return place_singly(objective_of(reference), reference.points, start, votes)


def from_comparisons(
    study: Comparisons, known: Array, items: Array, objective: Objective
) -> tuple[Array, Report]:
    """`known` has a point, or NaN, for each of the study's items."""
    progress = Progress(False)
    report = Report(
        method="place", n_attention_checks=study.n_attention_checks, n_unanswered=study.n_unanswered
    )
    with progress.stage("placement"):
        free, back = np.unique(items, return_inverse=True)
        old = np.isfinite(known[:, 0])
        old[free] = False
        if not old.any():
            raise ValueError(
                "the comparisons name no item of this embedding besides those to place"
            )
        numbers = np.full(study.n_items, -1, np.int32)
        numbers[old], numbers[free] = np.arange(old.sum()), old.sum() + np.arange(len(free))
        rows = numbers[study.rows]
        usable = (rows.min(axis=1, initial=0) >= 0) & (rows.max(axis=1, initial=0) >= old.sum())
        start = np.full((len(free), known.shape[1]), np.nan)
        points = start
        if usable.any():
            distinct = Deduplicated(Entries(rows[usable], study._sources[usable]), len(study))
            points = place_singly(objective, known[old], start, distinct.votes())
            report.n_comparisons = len(np.unique(study._sources[usable]))
            _check_singly(study, distinct, objective, known[old], start, numbers, report)
    report.seconds = progress.seconds
    return points[back], report


def _check_singly(
    study: Comparisons,
    distinct: Deduplicated,
    objective: Objective,
    fixed: Array,
    start: Array,
    numbers: Array,
    report: Report,
) -> None:
    """Places the items again without a tenth of the questions, and scores those."""
    test = scrambled(study._questions) % np.uint64(10) == 0
    spared = distinct.votes(test)
    if spared.total < LEAST_HELD_OUT:
        return
    points = np.concatenate([fixed, place_singly(objective, fixed, start, distinct.votes(~test))])
    # Answers among the old items alone say nothing of the new ones.
    naming = (numbers[study.rows] >= len(fixed)).any(axis=1)
    rest = replace(study, rows=study.rows[naming], _sources=study._sources[naming])[test]
    known = np.where(numbers[:, None] >= 0, points[numbers], np.nan)
    found = rest._choices.agreement(View(known), placed_only=True)
    if found.weights.sum() >= LEAST_HELD_OUT:
        report.held_out_error, report.n_held_out = 1 - found.share, found.count
        report.standard_error = found.standard_error
        report.measure, report.chance = rest._choices.measure, rest._choices.chance
