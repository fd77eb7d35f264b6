"""A reference for data that does not fit: non-metric scaling of its items' rankings of each other.

A hundred landmarks' rankings would be overfitted, but these are too many for that.
"""

import numpy as np

from .._ask.gateway import Gateway
from .._model.noise import Noise
from .._native import core
from .._util.geometry import random_margins
from .._util.types import Array
from .descent import Descent, rank_from

# The descent evaluates about so many entries of rankings in all, within these numbers of passes.
_WORK, _FEWEST, _MOST = 60_000_000, 24, 100
# Where the reference is all the items and they are few, half of those passes go to so many near
# ties of each ranking instead. In few dimensions that gains nothing.
_FEW, _ROWS_EACH = 600, 1000
_DAMPING, _TOLERANCE = 0.3, 3e-3
# The fit's least rise along a ranking is the first of these plus the start's error, since misfit is
# what shrinks clusters. It stays under the second over √d, which is how far distances vary in d
# dimensions.
_LEAST_RISE, _MOST_RISE = 0.12, 1.6
# The error is measured on so many rankings, from every so many'th entry.
_CHECKED, _CHECK_LENGTH = 24, 256


def _sharpened(rankings: core.Rankings, points: Array) -> Array:
    """Fits the near ties of the rankings, which decide the error and hardly move the stress."""
    viewpoints, offsets, order, tied = rankings.arrays()
    error = rankings.error(points)
    if not error > 0:
        return points
    owners, blocks = np.repeat(viewpoints, np.diff(offsets)), np.cumsum(tied == 0)
    gaps = np.unique(np.ceil(error * len(points) * np.array([0.5, 1, 2, 4])).astype(int))
    step = 1 + len(gaps) * len(points) // _ROWS_EACH
    near = np.concatenate([np.arange(k % step, len(order), step) for k in range(len(gaps))])
    far = np.minimum(near + gaps[np.arange(len(near)) * len(gaps) // len(near)], len(order) - 1)
    rows = np.c_[owners[near], order[near], owners[far], order[far]]
    rows = rows[(owners[near] == owners[far]) & (blocks[near] != blocks[far])]
    sharpness = np.full(len(rows), 2 / Noise().explaining(error, random_margins(points)).scale)
    votes = core.ComparisonList(rows, np.ones(len(rows)), sharpness)
    sharp = core.fit_jointly([votes], core.LossOptions(core.Loss.ratio), points, 30, 1e-4)[0]
    return sharp if rankings.error(sharp) < error else points


def fit_stress(
    gateway: Gateway, members: Array, viewpoints: int, start: Array
) -> tuple[core.Rankings, Descent]:
    """The first `viewpoints` members rank all of them."""
    size, points = len(members), start
    rankings = rank_from(gateway, members, np.arange(viewpoints), np.arange(size)[None], 1)
    rows = np.arange(size)[-_CHECKED:]
    check = rank_from(gateway, members, rows, np.arange(size)[None, -_CHECK_LENGTH:], 1)
    rise = min(_LEAST_RISE + np.nan_to_num(check.error(start)), _MOST_RISE / start.shape[1] ** 0.5)
    evaluations = int(np.clip(_WORK // (size * viewpoints), _FEWEST, _MOST))
    sharpen = size == gateway.oracle.size <= _FEW and start.shape[1] > 3
    evaluations //= 2 if sharpen else 1
    # The second stage has the first one's gaps and curvature to go by.
    for share in (evaluations // 3, evaluations - evaluations // 3):
        points, summary = core.descend_stress(rankings, points, rise, _DAMPING, share, _TOLERANCE)
        gateway.progress.advance()
    if sharpen:
        points = _sharpened(rankings, points)
    return rankings, Descent(points, check.error(points), summary.loss, summary.stop, 0)
