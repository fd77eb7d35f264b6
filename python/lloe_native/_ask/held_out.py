"""The final check, on questions that nothing else has used."""

import math

import numpy as np

from .._native import core
from .._util.geometry import nearest_others
from .._util.random import Stream
from .._util.types import Array
from ..oracles import native_vectors
from .gateway import Gateway
from .probe import ask_cycles, probe_cost

# Fewer held-out answers than this would mislead more than they tell.
LEAST_HELD_OUT = 30
# This many measure an error of a thousandth to within a quarter of itself.
MOST_HELD_OUT = 20_000
# Questions among near neighbours are about so many of the nearest.
NEAR_COUNT = 10
# Each viewpoint costs a graph a search.
_VIEWPOINTS = 500
# Neighbours are found among at most this many items.
_NEIGHBOURHOOD = 10_000
# Three options in a row, among this many sorted by distance, are as good as tied.
_TIE_POOL = 256


def error_rate(truth: Array, predicted: Array) -> tuple[float, int]:
    """The share of ordered answers that were not foretold, and their number."""
    ordered = np.abs(truth) == 1
    count = int(ordered.sum())
    return (float((truth != predicted)[ordered].mean()) if count else math.nan), count


def predict(points: Array, questions: Array) -> Array:
    """The points' own answers; a NaN row cannot tell."""
    oracle = native_vectors(points, points[:0], "euclidean")
    return core.Asker(oracle, len(questions)).ask(questions)


def checked_error(truth: Array, points: Array, questions: Array) -> tuple[float, int]:
    """Over the items that have a position: the report lists the others."""
    predicted = predict(points, questions)
    error, count = error_rate(np.where(predicted == 2, 0, truth), predicted)
    return (error, count) if count >= LEAST_HELD_OUT // 2 else (math.nan, 0)


def grouped(viewpoints: Array, count: int) -> Array:
    """`count` entries, in runs of the first few viewpoints."""
    viewpoints = viewpoints[:_VIEWPOINTS]
    return np.asarray(viewpoints[np.arange(count) * len(viewpoints) // max(count, 1)])


def _unlike_landmarks(questions: Array, landmarks: Array) -> Array:
    """Leaves out the questions that a landmark's ranking, or a ranking of landmarks, may hold."""
    marked = np.isin(questions, landmarks)
    return np.asarray(questions[~(marked[:, 0] | (marked[:, 1] & marked[:, 2]))])


def random_questions(gateway: Gateway, count: int, landmarks: Array) -> Array:
    """Up to `count` that the stage can pay for. A larger count includes a smaller one's."""
    stream, size = gateway.stream("held out", shared=True), gateway.oracle.size
    viewpoints = stream.sample(size, _VIEWPOINTS + len(landmarks))
    viewpoints = viewpoints[~np.isin(viewpoints, landmarks)][:_VIEWPOINTS]
    most = min(MOST_HELD_OUT, 10 * size) if len(viewpoints) else 0
    questions = stream.triplets(size, np.resize(viewpoints, most))[:count]
    questions = _unlike_landmarks(questions, landmarks)
    questions = gateway.unasked(questions[gateway.affordable(questions)])
    return np.asarray(questions[np.argsort(questions[:, 0], kind="stable")])


def _placed_sample(stream: Stream, points: Array, count: int) -> Array:
    sample = stream.sample(len(points), count)
    return np.asarray(sample[np.isfinite(points[sample, 0])])


def neighbour_error(gateway: Gateway, points: Array, landmarks: Array) -> float:
    """The error on pairs from among an item's ten nearest, as the points have them."""
    count, stream = gateway.remaining, gateway.stream("neighbours")
    sample = _placed_sample(stream, points, _NEIGHBOURHOOD if count else 0)
    if len(sample) <= NEAR_COUNT:
        return math.nan
    viewpoints = np.arange(min(len(sample), _VIEWPOINTS // 2))
    nearest = nearest_others(np.asarray(points[sample], float), viewpoints, NEAR_COUNT)
    rows = grouped(viewpoints, count)
    pairs = stream.triplets(NEAR_COUNT + 1, np.full(count, NEAR_COUNT))[:, 1:]
    questions = sample[np.column_stack([rows, nearest[rows[:, None], pairs]])]
    questions = gateway.unasked(_unlike_landmarks(questions, landmarks))
    return checked_error(gateway.asker.ask(questions), points, questions)[0]


def tied_cycles(gateway: Gateway, points: Array) -> tuple[int, int]:
    """Of three-way comparisons that the points call ties, the ordered and the cyclic."""
    count, stream = min(gateway.remaining, probe_cost(len(points))) // 3, gateway.stream("ties")
    pool = _placed_sample(stream, points, _TIE_POOL if count else 0)
    if len(pool) < 4:
        return 0, 0
    rows = np.arange(min(len(pool), count // 4 + 1))
    order = nearest_others(np.asarray(points[pool], float), rows, len(pool) - 1)
    rows = np.resize(rows, count)
    places = stream.integers(len(pool) - 3, count)[:, None] + np.arange(3)
    return ask_cycles(gateway, pool[np.column_stack([rows, order[rows[:, None], places]])])[1:]
