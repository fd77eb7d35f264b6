"""A study's held-out questions, on which every batch is measured.

They are drawn when the study is made, and each fit stores what it predicts for them all. So earlier
fits can be scored on the answers that came later.
"""

import math

import numpy as np

from .._model import kinds
from .._model.choices import Agreement, distance_sums
from .._util.random import Stream
from .._util.types import Array
from .design import Design

_MOST = 2000
# They are a fifth of the questions until there are the fewest, or a tenth of a large first batch.
# In a long study they grow to be a fiftieth.
_AT_FIRST, _OF_THE_FIRST, _FEWEST, _OF_ALL = 0.2, 0.1, 200, 0.02


def keys_of(questions: Array, design: Design) -> Array:
    return kinds.question_keys(questions, np.full(len(questions), design.form))


def draw(design: Design) -> Array:
    """At random, and at most a tenth of the questions that there are."""
    stream, size = Stream(design.seed, "held out"), design.n_items
    possible = math.comb(size - design.anchors, design.n_options) * size**design.anchors
    questions = design.learner().random_questions(stream.integers(size, _MOST), stream)
    firsts = np.sort(np.unique(keys_of(questions, design), return_index=True)[1])
    return np.asarray(questions[firsts[: min(possible // 10, _MOST)]])


def due(asked: int, held: int, count: int) -> int:
    """Of a batch of `count` after so many questions, of which so many were held out."""
    total = asked + count
    wanted = max(_FEWEST, _OF_ALL * total, _OF_THE_FIRST * count * (not asked))
    return min(max(int(min(wanted, _AT_FIRST * total)) - held, 0), count)


def predictions(questions: Array, points: Array, design: Design) -> Array:
    """A cost for each option: the least is the predicted choice."""
    if design.form == kinds.ODD:
        return -distance_sums(questions, points)
    return np.asarray(np.linalg.norm(points[questions[:, 1:]] - points[questions[:, :1]], axis=2))


def agreement(costs: Array, orders: list[Array]) -> Agreement:
    """Of each question's costs with the positions that its answer picked."""
    ranks = np.full(costs.shape, costs.shape[1])
    for own, order in zip(ranks, orders, strict=True):
        own[order] = np.arange(len(order))
    ordered = (ranks[:, :, None] < ranks[:, None]) & np.isfinite(costs[:, :, None] + costs[:, None])
    held = (ordered & (costs[:, :, None] < costs[:, None])).sum(axis=(1, 2))
    return Agreement.of(
        held, ordered.sum(axis=(1, 2)), np.array([len(order) == 1 for order in orders], bool)
    )
