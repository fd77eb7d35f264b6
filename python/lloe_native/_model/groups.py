"""Groups of items that the answers do not tie to each other."""

import numpy as np

from .._native import core
from .._util.types import Array
from . import kinds

# An item needs so many answers for a position, and a group so many questions to the others.
FEWEST_ANSWERS = 3


def spanning(shown: Array, groups: Array) -> Array:
    """Which answers name items of several groups."""
    own = groups[shown[:, 0]]
    return np.asarray(sum((groups[items] != own) & (items >= 0) for items in shown.T[1:]) > 0)


def group_of(shown: Array, forms: Array, questions: Array, n_items: int) -> Array:
    """For each item, the least item in its group."""
    groups = core.dense_groups(shown, questions, n_items, FEWEST_ANSWERS - 1)
    if not groups.any():
        return groups
    links = np.flatnonzero(spanning(shown, groups))
    links = links[np.unique(questions[links], return_index=True)[1]]
    ends, (form, chosen) = np.r_[groups, -1][shown[links]], forms[links].T
    # A ranking or a list is a series of answers.
    options = (ends >= 0).sum(axis=1) - 1
    picks = np.where(form == kinds.LIST, options, np.minimum(np.abs(chosen), options - 1).clip(1))
    ordered = np.sort(ends, axis=1)
    named = np.diff(ordered, prepend=-1) > 0
    ties = np.bincount(ordered[named], picks[np.nonzero(named)[0]], n_items)
    loose = np.append(ties < FEWEST_ANSWERS, False)[ends].any(axis=1)
    return np.asarray(core.connected_groups(ends[~loose], n_items)[groups])
