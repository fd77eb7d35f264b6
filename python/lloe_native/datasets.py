"""The two kinds of simulated data in Anderton & Aslam (2019)."""

from typing import Any

import numpy as np

from ._util.arrays import row_blocks
from ._util.checks import whole_number
from ._util.resources import require_memory
from ._util.types import Array


def _normal(n_items: int, n_features: int, rng: np.random.Generator) -> Array:
    shape = whole_number("n_items", n_items, 0), whole_number("n_features", n_features, 1)
    require_memory(8 * shape[0] * shape[1], "the data set")
    return rng.standard_normal(shape)


def ball(n_items: int, n_features: int, random_state: Any = None) -> Array:
    """Returns `n_items` points uniform in the unit ball of `n_features` dimensions."""
    rng = np.random.default_rng(random_state)
    points = _normal(n_items, n_features, rng)
    for _, block in row_blocks(points):
        radii = rng.random(len(block)) ** (1 / n_features)
        block *= (radii / np.linalg.norm(block, axis=1))[:, None]
    return points


def blobs(
    n_items: int,
    n_features: int,
    random_state: Any = None,
    *,
    centers: int = 10,
    cluster_std: Any = 1.0,
) -> Array:
    """Draws Gaussian clusters with centres uniform in [−10, 10].

    Args:
        n_items, n_features: The shape of the result.
        random_state: Anything that `numpy.random.default_rng` takes.
        centers: The number of clusters.
        cluster_std: One standard deviation, or one for each cluster.

    Returns:
        A row for each item. Item i is in cluster i mod `centers`.
    """
    rng = np.random.default_rng(random_state)
    points = _normal(n_items, n_features, rng)
    means = rng.uniform(-10, 10, (whole_number("centers", centers, 1), n_features))
    spreads = np.broadcast_to(cluster_std, centers)
    for first, block in row_blocks(points):
        cluster = np.arange(first, first + len(block)) % centers
        block *= spreads[cluster, None]
        block += means[cluster]
    return points
