"""Refits to resampled participants, or else answers."""

from collections.abc import Callable

import numpy as np

from .._util.random import Stream
from .._util.student import t_bound
from .._util.types import Array
from .prepared import Prepared

# Beyond so many units, Student's t is all but the normal distribution.
_FEW = 30


def bootstrap(
    data: Prepared,
    parameters: Array,
    count: int,
    refit: Callable[[Array, Array, Array], Array],
    stream: Stream,
) -> tuple[Array, float]:
    """The refits, and the effective number of units that were resampled.

    `refit(weights of the answers, start, rows drawn anew)` gives points in the frame of the map.
    """
    units = np.unique(data.participants[1], return_inverse=True)[1]
    units = units if units.any() else np.arange(len(data.study))
    sizes, unsure = np.bincount(units), data.unsure
    samples = np.full((count, data.size, parameters.shape[1]), np.nan)
    few = []
    for sample in samples:
        draws = np.bincount(stream.integers(len(sizes), len(sizes)), minlength=len(sizes))
        few.append(draws[:_FEW])
        # A few answers allow a wide region. Every refit would end at the same place in it: where it
        # began, or where the ridge draws it.
        start = parameters.copy()
        start[unsure] = start[stream.integers(data.size, len(unsure))]
        start[unsure] += 1e-3 * stream.jitter(len(unsure), start.shape[1])
        if data.has_rows(draws[units]):
            sample[:] = refit(draws[units], start, unsure)
    effective = max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2.0)
    if len(sizes) <= _FEW:
        _discount_curvature(samples, parameters[: data.size], np.array(few) - 1.0, effective)
    return data.spread(samples.swapaxes(0, 1)).swapaxes(0, 1), effective


def _discount_curvature(samples: Array, points: Array, draws: Array, units: float) -> None:
    """Intervals widen the refits by Student's t, for the few units behind their spread.

    That suits only the part of it that is linear in the draws, so the rest is narrowed in advance.
    """
    offsets = (samples - points).reshape(len(samples), -1)
    linear = draws @ np.linalg.lstsq(draws, np.nan_to_num(offsets), rcond=None)[0]
    share = t_bound(0.95, np.inf) / t_bound(0.95, units - 1)
    samples -= (1 - share) * (offsets - linear).reshape(samples.shape)
