"""Scale and nearest neighbours of points."""

import numpy as np

from .._native import core
from .random import Stream
from .types import Array

# Up to this many items, neighbours come from an exhaustive search.
_EXHAUSTIVE = 8000
# Beyond that, an item is a candidate in its nearest so many cells.
_CELLS = 12


def unit_scale(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    return np.asarray(centred / (np.sqrt((centred**2).sum(axis=1).mean()) or 1.0))


def random_margins(points: Array) -> Array:
    """The relative margins of some thousands of random triplets."""
    stream, size = Stream(0, "margins"), len(points)
    questions = stream.triplets(size, stream.integers(size, min(4000, 20 * size)))
    return core.relative_margins(points, questions[:, [0, 1, 0, 2]])


def nearest_others(points: Array, rows: Array, count: int) -> Array:
    """For each of the rows, its nearest other rows."""
    found = core.nearest_points(points[rows], points, count + 1)
    # Among duplicates a row need not come first, or at all.
    others_first = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, others_first[:, :count], axis=1)


def cells_of(points: Array, count: int) -> Array:
    """For each point, its nearest among √n random ones."""
    centres = points[Stream(0, "cells").sample(len(points), int(np.sqrt(len(points))))]
    return core.nearest_points(points, centres, count)


def approximate_neighbours(points: Array, count: int) -> Array:
    """Each cell's items search only the items for which that cell is among the nearest."""
    size = len(points)
    if size <= _EXHAUSTIVE:
        return nearest_others(points, np.arange(size), count)
    cells = cells_of(points, _CELLS)
    order = np.argsort(cells.ravel(), kind="stable")
    cuts = np.searchsorted(cells.ravel()[order], np.arange(1, cells.max() + 1))
    found = np.empty((size, count), np.int32)
    for entries in np.split(order, cuts):
        nearby, rank = np.divmod(entries, cells.shape[1])
        own = np.flatnonzero(rank == 0)
        if len(nearby) <= count:
            found[nearby[own]] = nearest_others(points, nearby[own], count)
        else:
            found[nearby[own]] = nearby[nearest_others(points[nearby], own, count)]
    return found
