"""The choice of options for rankings, and for the odd one out."""

import numpy as np

from .._model.choices import distance_sums
from .._util.geometry import approximate_neighbours
from .._util.random import Stream
from .._util.types import Array

# Near options come from so many of an item's nearest, or four times their own number if that is
# more.
_NEIGHBOURS = 30
# The share of the options that are near. More would find neighbours better, and the layout worse.
_NEAR_SHARE = 0.54
# An odd-one-out is the closest contest among so many at random.
_CONTESTS = 8


def shuffled_rows(rows: Array, stream: Stream) -> Array:
    return np.take_along_axis(rows, np.argsort(stream.uniform(*rows.shape), axis=1), axis=1)


def neighbours_of(points: Array, options: int = 0) -> Array:
    """Among few items, only the nearest quarter count as near."""
    count = max(min(max(_NEIGHBOURS, 4 * options), len(points) // 4), options, 2)
    return approximate_neighbours(points, count)


def completed(rows: Array, width: int, n_items: int, stream: Stream) -> Array:
    """Rows of distinct items, filled up with others at random."""
    rows = np.hstack([rows, stream.integers(n_items, len(rows), width - rows.shape[1])])
    pending = np.arange(len(rows))
    while len(pending):
        order = np.argsort(rows[pending], axis=1, kind="stable")
        again = np.diff(np.take_along_axis(rows[pending], order, axis=1), axis=1) == 0
        which = np.nonzero(again)[0]
        rows[pending[which], order[:, 1:][again]] = stream.integers(n_items, len(which))
        pending = pending[again.any(axis=1)]
    return rows.astype(np.int32)


def near_and_far(anchors: Array, width: int, points: Array, stream: Stream) -> Array:
    """The near options put neighbours in order, and the far ones hold the layout."""
    counts = (
        (_NEAR_SHARE * (width - 1) + stream.uniform(len(anchors))).astype(int).clip(1, width - 1)
    )
    near = shuffled_rows(neighbours_of(points, int(counts.max(initial=1)))[anchors], stream)
    found = np.empty((len(anchors), width), np.int32)
    for count in np.unique(counts):
        own = counts == count
        found[own] = completed(np.c_[anchors[own], near[own, :count]], width, len(points), stream)
    return found


def close_contests(firsts: Array, width: int, points: Array, stream: Stream) -> Array:
    """Groups in which two items are about as odd, so that the answer is not known beforehand."""
    tried = np.array(
        [completed(firsts[:, None], width, len(points), stream) for _ in range(_CONTESTS)]
    )
    sums = np.sort([distance_sums(rows, points) for rows in tried], axis=2)
    return np.asarray(tried[(sums[..., -1] - sums[..., -2]).argmin(axis=0), np.arange(len(firsts))])
