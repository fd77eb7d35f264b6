"""Studies whose comparisons are all among near items, which leave a fit free to fold."""

from __future__ import annotations

import math

import numpy as np

from .._lsoe.geodesic import geodesic_start
from .._model.votes import Votes, distinct_pairs
from .._util.random import Stream
from .._util.types import Array
from .selection import DEFAULT_RIDGE, compared_distance, in_loss_units

LOCAL_NOTE = (
    "The answers compare only items that are near each other, so the held-out error does not test"
    " the map's overall shape."
)
# Those that leave a gap between distances free to grow; the others bend a local layout.
LOCAL_LOSSES = ("logistic", "soe")
# The spread of paths is judged from so many items, over at most so many rows.
_SOURCES, _MOST_ROWS = 8, 1_000_000
# Random pairs reach 98% of the items in the hops allowed, and local ones less than this.
_REACHED = 0.88
# Among fewer, paths are too short to tell the two apart.
_FEWEST_ITEMS = 20


def is_local(votes: Votes, n_items: int, stream: Stream) -> bool:
    """Whether paths through the compared pairs spread far more slowly than through random ones."""
    if n_items < _FEWEST_ITEMS:
        return False
    pairs = votes.rows[:: 1 + len(votes.rows) // _MOST_ROWS].reshape(-1, 2)
    first, second = np.ascontiguousarray(pairs.T)
    # Each source has a bit, so that one pass over the pairs serves them all.
    bits, reached = (1 << np.arange(_SOURCES)).astype(np.uint8), np.zeros(n_items, np.uint8)
    np.bitwise_or.at(reached, first[stream.integers(len(first), _SOURCES)], bits)

    def hop() -> float:
        """The mean number of items within reach."""
        one, other = reached[first], reached[second]
        new = np.flatnonzero(one != other)
        np.bitwise_or.at(reached, first[new], other[new])
        np.bitwise_or.at(reached, second[new], one[new])
        return np.count_nonzero(reached[:, None] & bits) / _SOURCES

    count = hop()
    # Through random pairs, so many hops would reach each item about four times over.
    for _ in range(math.ceil(math.log(4 * n_items) / math.log(count)) - 1):
        if count > _REACHED * n_items:
            break
        count = hop()
    return count <= _REACHED * n_items


def local_start(
    votes: Votes, n_items: int, dimension: int, loss: str, ridge: float | None, stream: Stream
) -> tuple[Array, float]:
    """Points, and a penalty too weak to bend the whole, which local answers could not object to.

    They see which pairs were compared but no answer, so every fold may start from them.
    """
    pairs = distinct_pairs(np.sort(votes.rows.reshape(-1, 2), axis=1), n_items)
    points = geodesic_start(pairs, np.ones(len(pairs)), n_items, dimension, stream)
    points = in_loss_units(points, votes)
    locality = compared_distance(points, votes) ** 2 / (2 * float(points.var(axis=0).sum()))
    return points, DEFAULT_RIDGE[loss] * min(locality, 1) ** 2 if ridge is None else ridge
