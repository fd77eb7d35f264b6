"""The final check, on questions that nothing else has used."""

from __future__ import annotations

import math

import numpy as np

from .._native import core
from .._util.geometry import nearest_others
from .._util.types import Array
from ..oracles import native_vectors
from .gateway import Run

# Fewer held-out answers than this would mislead more than they tell.
LEAST_HELD_OUT = 30
NEAR_COUNT = 10
# Each viewpoint costs a graph a search.
_VIEWPOINTS = 500
# Neighbours are found among at most this many items.
_NEIGHBOURHOOD = 10_000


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


def reserve_random(run: Run, n_items: int, count: int, landmarks: Array) -> Array:
    stream = run.stream("held out")
    viewpoints = stream.sample(n_items, _VIEWPOINTS + len(landmarks))
    viewpoints = viewpoints[~np.isin(viewpoints, landmarks)]
    questions = stream.triplets(n_items, grouped(viewpoints, count if len(viewpoints) else 0))
    return run.fresh(_unlike_landmarks(questions, landmarks))


def neighbour_error(run: Run, points: Array, count: int, landmarks: Array) -> float:
    """The error on pairs from among an item's ten nearest, as the points have them."""
    count = min(count, run.remaining)
    stream = run.stream("neighbours")
    sample = stream.sample(len(points), _NEIGHBOURHOOD if count else 0)
    sample = sample[np.isfinite(points[sample, 0])]
    if len(sample) <= NEAR_COUNT:
        return math.nan
    viewpoints = np.arange(min(len(sample), _VIEWPOINTS // 2))
    nearest = nearest_others(np.asarray(points[sample], float), viewpoints, NEAR_COUNT)
    rows = grouped(viewpoints, count)
    pairs = stream.triplets(NEAR_COUNT + 1, np.full(count, NEAR_COUNT))[:, 1:]
    questions = sample[np.column_stack([rows, nearest[rows[:, None], pairs]])]
    questions = run.fresh(_unlike_landmarks(questions, landmarks))
    return checked_error(run.asker.ask(questions), points, questions)[0]
