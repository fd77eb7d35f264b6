"""Refits to resampled participants, or else answers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._util.random import Stream
from .._util.types import Array
from .prepared import Prepared


def bootstrap(
    data: Prepared,
    parameters: Array,
    count: int,
    refit: Callable[[Array, Array], Array],
    stream: Stream,
) -> tuple[Array, float]:
    """The refits, and the effective number of units that were resampled.

    `refit(weights of the answers, start)` gives points in the frame of the map.
    """
    units = np.unique(data.participants[1], return_inverse=True)[1]
    units = units if units.any() else np.arange(len(data.study))
    sizes, unsure = np.bincount(units), data.unsure
    samples = np.full((count, data.study.n_items, parameters.shape[1]), np.nan)
    for sample in samples:
        weights = np.bincount(stream.integers(len(sizes), len(sizes)), minlength=len(sizes))[units]
        # A few answers allow a wide region, and a refit would stay wherever in it it began.
        start = parameters.copy()
        start[unsure] = start[stream.integers(data.size, len(unsure))]
        start[unsure] += 1e-3 * stream.jitter(len(unsure), start.shape[1])
        if data.has_rows(weights):
            sample[data.items] = refit(weights, start)
    return samples, max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2.0)
