"""Placement in chunks, so that memory stays bounded and Ctrl-C is heard."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._ask.gateway import Run
from .._model.reference import UNLIMITED, Placement
from .._util.types import Array


def allowance_for(run: Run, count: int, share: float = 1) -> int:
    """Questions for each of `count` items. All get the same, so none depends on another."""
    return (
        min(int(run.remaining * share) // max(count, 1), UNLIMITED - 1) if run.capped else UNLIMITED
    )


def chunks(count: int, dimension: int) -> Iterator[slice]:
    step = min(max(2**20 // dimension, 2048), 65536)
    return (slice(first, min(count, first + step)) for first in range(0, count, step))


def store(points: Array, rows: slice, placed: Array) -> Array:
    """Writes a chunk, and returns the rows in it that have no position."""
    points[rows] = placed
    return np.flatnonzero(np.isnan(placed[:, 0])) + int(rows.start)


def place_locally(
    run: Run, placement: Placement, items: Array | None, allowance: int, points: Array
) -> Array:
    """Fills `points` for the items, by default all of the oracle's. Returns the unplaced rows."""
    unplaced = [np.empty(0, np.int64)]
    for rows in chunks(*points.shape):
        part = np.arange(rows.start, rows.stop, dtype=np.int32) if items is None else items[rows]
        unplaced.append(store(points, rows, placement.place(run.asker, part, allowance)))
        run.progress.advance(len(part))
    return np.concatenate(unplaced)
