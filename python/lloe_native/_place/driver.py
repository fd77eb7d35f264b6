"""Places items against a reference, in chunks, so that memory stays bounded and Ctrl-C is heard."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from .._model.reference import Reference, adaptive_questions, shell_count
from .._native import core
from .._util.geometry import nearest_others
from .._util.progress import Progress
from .._util.random import scrambled
from .._util.types import Array

# The adaptive placer's tables take time that grows as the square of this.
_MOST_GUIDES = 8192
# The prior for an item beyond the shells' reach, in standard deviations of the reference.
_FAR_OUT = 10
# Even a sound judge gets a little lapse, so that a posterior that has gone astray can widen.
_LEAST_LAPSE = 0.004


class Placement:
    """A reference tied to an oracle, in which its items are `members`. Safe to share by threads."""

    def __init__(
        self, reference: Reference, oracle: core.Oracle, members: Array | None = None
    ) -> None:
        self.reference, self._oracle = reference, oracle
        self.members = reference.items if members is None else members
        self._by_number = np.argsort(self.members)
        self._sorted = self.members[self._by_number]
        # The core works in float, which a reference from elsewhere may not suit.
        self._points = reference.points
        self._scale: float | None = None
        self._centre = reference.points.mean(axis=0)
        scale = float(np.sqrt(reference.points.var(axis=0).sum()))
        if not 0.5 < scale < 2 or np.abs(self._centre).max() > 1:
            self._points, self._scale = (reference.points - self._centre) / scale, scale

    @cached_property
    def shells(self) -> core.ShellPlacer:
        reference = self.reference
        return core.ShellPlacer(
            self._oracle,
            self.members,
            self._points,
            reference.anchors.native(),
            shell_count(reference.dimension),
        )

    @cached_property
    def _adaptive(self) -> core.AdaptivePlacer:
        # A random sample in a random order, since the reference's own may be sorted.
        guides = np.argsort(scrambled(self.reference.items))[:_MOST_GUIDES]
        return core.AdaptivePlacer(self.members[guides], self._points[guides])

    def clear_questions(self) -> Array:
        """Some members, each with its nearest and a far one: any judge should order those."""
        rows = np.arange(min(len(self.members), 16))
        near = nearest_others(self._points, rows, len(self.members) // 2 + 1)
        return np.asarray(self.members[np.column_stack([rows, near[:, 0], near[:, -1]])])

    def place(self, asker: core.Asker, items: Array, allowance: int) -> Array:
        """Points for the items, with at most `allowance` questions about each."""
        found = np.searchsorted(self._sorted, items).clip(max=len(self._sorted) - 1)
        known = self._sorted[found] == items
        if not known.any():
            return self.place_new(asker, items, allowance)
        points = np.empty((len(items), self.reference.dimension))
        points[known] = self.reference.points[self._by_number[found[known]]]
        if not known.all():
            points[~known] = self.place_new(asker, items[~known], allowance)
        return points

    def place_new(self, asker: core.Asker, items: Array, allowance: int) -> Array:
        reference = self.reference
        if not reference.uses_shells(allowance):
            questions = reference.expected_cost(allowance)
            return self._restored(self._place_adaptively(asker, items, questions, 1))
        usual = adaptive_questions(reference.dimension)
        # Half of what the shells are not expected to need is kept for the items that they fail.
        spare = (allowance - reference.shell_cost()) // 2
        points, uncertain = self.shells.place(
            asker, items, reference.noise.votes, allowance - spare
        )
        if spare >= usual // 2 and uncertain.any():
            rows, questions = np.flatnonzero(uncertain), min(spare, 2 * usual)
            points[rows] = self._place_adaptively(asker, items[rows], questions, _FAR_OUT)
        return self._restored(points)

    def _place_adaptively(self, asker: core.Asker, items: Array, count: int, width: float) -> Array:
        noise = self.reference.noise
        return self._adaptive.place(
            asker,
            items,
            questions=count,
            noise=noise.scale,
            local_noise=noise.near_scale,
            lapse=min(max(noise.lapse, _LEAST_LAPSE), 0.4),
            local_share=self.reference.local_share,
            prior_width=width,
        )

    def _restored(self, points: Array) -> Array:
        return points if self._scale is None else points * self._scale + self._centre


def chunks(count: int, dimension: int) -> Iterator[slice]:
    step = min(max(2**20 // dimension, 2048), 65536)
    return (slice(first, min(count, first + step)) for first in range(0, count, step))


def fill(points: Array, placed: Iterable[tuple[slice, Array]], progress: Progress | None) -> Array:
    """Writes chunks as they come, and returns the rows that have no position."""
    unplaced = [np.empty(0, np.int64)]
    for rows, part in placed:
        points[rows] = part
        unplaced.append(np.flatnonzero(np.isnan(part[:, 0])) + rows.start)
        if progress is not None:
            progress.advance(len(part))
    return np.sort(np.concatenate(unplaced))


def place_locally(
    points: Array, place: Callable[[slice], Array], progress: Progress | None = None
) -> Array:
    return fill(points, ((rows, place(rows)) for rows in chunks(*points.shape)), progress)


def items_of(rows: slice) -> Array:
    return np.arange(rows.start, rows.stop, dtype=np.int32)
