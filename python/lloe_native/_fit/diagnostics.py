"""What a study's answers say about its items and about the order of its options."""

import math

import numpy as np

from .._model import kinds
from .._model.groups import FEWEST_ANSWERS
from .._model.votes import Votes
from .._native import core
from .._util.types import Array
from ..comparisons import Comparisons
from ..report import position_bias

# A gap in accuracy between positions that chance does not explain.
_LESS_ACCURATE = 0.15
# An item is poorly measured with under so many answers, if a typical one has several times its own.
_ENOUGH_ANSWERS, _FAR_FEWER = 30, 4


def thin_items(study: Comparisons) -> tuple[Array, Array]:
    """Which items have too few answers for any position, and which for a sure one."""
    choices, size = study._choices, study.n_items
    # Each pair in a ranking is a constraint of its own; any other answer is one.
    ranked = (choices.forms[:, 0] == kinds.RANKING) & (choices.shown.shape[1] > 3)
    named = list(choices.shown.T)
    if ranked.any():
        rows = study.rows[ranked[choices.sources[:, 0]]]
        named = [*choices.shown[~ranked].T, rows[:, 0], rows[:, 1], rows[:, 3]]
    counts = sum(np.bincount(items + 1, minlength=size + 1) for items in named) + np.zeros(1, int)
    counts, used = counts[1:], counts[1:] > 0
    typical = int(np.median(counts[used]))
    placeable = core.can_place(counts, used, FEWEST_ANSWERS - 1, typical)
    return used & ~placeable, placeable & (counts < min(typical / _FAR_FEWER, _ENOUGH_ANSWERS))


def item_errors(votes: Votes, points: Array) -> Array:
    """For each item, the share of the votes that name it which the points break."""
    wrong = votes.weights * votes.wrong(points)
    totals = np.zeros((2, len(points)))
    for k, items in enumerate(votes.rows.T):
        once = items != votes.rows[:, 0] if k == 2 else True
        totals += [
            np.bincount(items, weights * once, len(points)) for weights in (wrong, votes.weights)
        ]
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))


def first_option_bias(comparisons: Comparisons, points: Array) -> float:
    """NaN unless the options seem to be listed as they were shown.

    A biased judge leaves the favoured position only when sure. Where rows list the right answer
    first instead, the other choices are mistakes, which the points break.
    """
    first = comparisons._first
    if first is None:
        return math.nan
    bias = position_bias(int(first.sum()), len(first), comparisons._choices.chance)
    against = (first != (bias > 0))[comparisons._sources[:, 0]]
    kept = ~Votes(comparisons.rows, np.empty(0)).wrong(points)
    if against.all() or not against.any():
        return math.nan
    return bias if kept[against].mean() > kept[~against].mean() - _LESS_ACCURATE else math.nan
