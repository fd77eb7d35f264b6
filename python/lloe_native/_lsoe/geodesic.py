"""A start for comparisons that are all local, which leave a fit free to fold."""

import numpy as np

from .._ask.gateway import Gateway
from .._model.noise import Noise
from .._model.reference import UNLIMITED
from .._place.driver import Placement
from .._util.arrays import SparseRows
from .._util.random import Stream
from .._util.types import Array
from ..oracles import GraphOracle
from .descent import LandmarkFit, landmark_count
from .reference import landmark_reference

# Paths are rough, so a larger reference would add nothing.
_SIZE = 600


def geodesic_start(
    pairs: Array, lengths: Array, n_items: int, dimension: int, stream: Stream
) -> Array:
    """An embedding of the shortest paths through the pairs, which order the far items too."""
    order = np.argsort(pairs[:, 0], kind="stable")
    offsets = np.searchsorted(pairs[order, 0], np.arange(n_items + 1))
    edges = SparseRows(offsets, pairs[order, 1], lengths[order], n_items)
    gateway, size = Gateway(GraphOracle(edges), seed=stream.seed()), max(_SIZE, 4 * dimension)
    fit = LandmarkFit(gateway, dimension, landmark_count(min(size, n_items), dimension))
    fit.rank(stream.sample(n_items, size))
    fit.ask_check()
    placement = Placement(landmark_reference(gateway, fit, fit.solve(), Noise()), gateway.oracle)
    start = placement.place(gateway.asker, np.arange(n_items, dtype=np.int32), UNLIMITED)
    # An item that is off the graph starts in the middle.
    return np.asarray(np.nan_to_num(start) + 1e-3 * stream.jitter(n_items, dimension))
