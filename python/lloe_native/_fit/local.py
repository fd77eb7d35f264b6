"""Studies whose comparisons are all among near items, which leave a fit free to fold."""

import math

import numpy as np

from .._lsoe.geodesic import geodesic_start
from .._model.kinds import RANKING
from .._model.objective import Objective
from .._model.votes import Votes, distinct_pairs
from .._util.random import Stream
from .._util.types import Array
from .prepared import Prepared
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
# The share of the items that must be anchors for the pairs to count as directed.
_ANCHORS = 0.9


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


def _radii(pairs: Array, n_items: int, dimension: int) -> Array:
    """How far each item looks for neighbours, up to a factor, from pairs of (item, neighbour).

    Items in dense places are listed by those in sparse ones, and not the other way round. With each
    listing as a win, Bradley-Terry strengths are −2d times the logarithms of the radii. They are
    fitted as distances from a far point on a line.
    """
    line, far = np.zeros((n_items + 1, 1)), np.full(len(pairs), n_items)
    line[n_items] = -100
    votes = Votes(np.c_[far, pairs[:, 1], far, pairs[:, 0]], np.ones(len(pairs), np.float32))
    line = Objective("logistic", 0, lapse=0.005).minimize(votes, line, 300, 1e-6)[0][:n_items, 0]
    sums, counts = (np.bincount(pairs[:, 0], x, n_items) for x in (line[pairs[:, 1]], None))
    return np.asarray(np.exp(((line + sums) / (1 + counts) / (2 * dimension)).clip(-15, 15)))


def path_start(pairs: Array, directed: bool, n_items: int, dimension: int, stream: Stream) -> Array:
    """Near pairs say nothing of far items, but paths through them do.

    Pairs that are `directed` from an item to its neighbours also show where the steps are short.
    On a line, the errors in that would add up, with no other path to correct them.
    """
    directed &= dimension > 1
    pairs = distinct_pairs(pairs if directed else np.sort(pairs, axis=1), n_items)
    lengths = _radii(pairs, n_items, dimension)[pairs[:, 0]] if directed else np.ones(len(pairs))
    return geodesic_start(pairs, lengths, n_items, dimension, stream)


def local_start(
    data: Prepared, votes: Votes, dimension: int, loss: str, ridge: float | None, stream: Stream
) -> tuple[Array, float]:
    """Points, and a penalty too weak to bend the whole, which local answers could not object to.

    They see which pairs were compared but no answer, so every fold may start from them.
    """
    n_items, is_anchored = data.size, bool((data.study._forms[:, 0] == RANKING).all())
    # Only an anchor that also serves as an option can show how its surroundings differ.
    directed = is_anchored and len(np.unique(votes.rows[:, 0])) > _ANCHORS * n_items
    points = path_start(votes.rows.reshape(-1, 2), directed, n_items, dimension, stream)
    points = in_loss_units(points, votes)
    locality = compared_distance(points, votes) ** 2 / (2 * float(points.var(axis=0).sum()))
    return points, DEFAULT_RIDGE[loss] * min(locality, 1) ** 2 if ridge is None else ridge
