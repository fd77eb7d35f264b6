"""Places items against a reference, in chunks, so that memory stays bounded and Ctrl-C is heard."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._model.reference import Reference, adaptive_questions
from .._native import core
from .._util.geometry import nearest_others
from .._util.progress import Progress
from .._util.random import scrambled
from .._util.types import FIRST, Array

# The adaptive placer's tables take time that grows as the square of this.
_MOST_GUIDES = 8192
# The prior for an item beyond the shells' reach, in standard deviations of the reference.
_FAR_OUT = 10
# Even a sound judge gets a little lapse, so that a posterior that has gone astray can widen.
_LEAST_LAPSE = 0.004
# A patch takes the items within this many times the distance of its farthest from its centre.
PATCH_REACH = 1.15


@dataclass(frozen=True)
class _Border:
    """An item is in the patch if it is nearer to the patch's middle than the edge is."""

    patch: Placement
    middle: int  # a row of the patch
    edge: int  # an item
    reach: float


class Placement:
    """A reference tied to an oracle, in which its items are `members`. Safe to share by threads."""

    def __init__(
        self, reference: Reference, oracle: core.Oracle, members: Array | None = None
    ) -> None:
        self.reference, self._oracle = reference, oracle
        self.members = reference.items if members is None else members
        self.remember(self.members[:0], reference.points[:0])
        # The core works in float, which a reference from elsewhere may not suit.
        self._points = reference.points
        self._scale: float | None = None
        self._centre = reference.points.mean(axis=0)
        scale = float(np.sqrt(reference.points.var(axis=0).sum()))
        if not 0.5 < scale < 2 or np.abs(self._centre).max() > 1:
            self._points, self._scale = (reference.points - self._centre) / scale, scale

    def remember(self, items: Array, points: Array) -> None:
        """These are placed already, as the members are, and need no questions."""
        items = np.append(self.members, items)
        order = np.argsort(items)
        self.known_items, self.known_points = (
            items[order],
            np.r_[self.reference.points, points][order],
        )

    @cached_property
    def _parts(self) -> list[Placement]:
        return [
            Placement(part, self._oracle, self.members[rows])
            for rows, part in self.reference.parts()
        ]

    @cached_property
    def _borders(self) -> list[_Border]:
        """Each patch's own edge, and then the nearest member beyond each, for the items between."""
        inner, outer = [], []
        for patch in self._parts[1:]:
            points = patch.reference.points
            middle = int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())
            within = np.linalg.norm(points - points[middle], axis=1)
            apart = np.linalg.norm(self.reference.points - points[middle], axis=1)
            beyond = np.where(apart > PATCH_REACH * within.max(), apart, np.inf).argmin()
            inner.append(_Border(patch, middle, patch.members[within.argmax()], within.max()))
            outer.append(replace(inner[-1], edge=self.members[beyond]))
        self._oracle.expect(np.array([one.patch.members[one.middle] for one in inner]))
        return inner + outer

    def _place_in_parts(self, asker: core.Asker, items: Array, allowance: int) -> Array:
        """The oracle says which patch an item is in, as the whole reference may put it far off."""
        whole, points = self._parts[0], np.full((len(items), self.reference.dimension), np.nan)
        share = whole.reference.shell_cost() + (allowance - self.reference.shell_cost()) // 2
        waiting = np.arange(len(items))
        for border in self._borders:
            patch, questions = border.patch, np.empty((len(waiting), 3), np.int32)
            questions[:], questions[:, 1] = (
                (patch.members[border.middle], 0, border.edge),
                items[waiting],
            )
            inside = asker.ask(questions) == FIRST
            rows, waiting = waiting[inside], waiting[~inside]
            if len(rows):
                own = allowance - share - len(self._borders)
                placed = patch.place_new(asker, items[rows], own, as_patch=True)
                apart = np.square(placed - patch.reference.points[border.middle]).sum(axis=1)
                # An item well outside the patch is better placed by the whole reference.
                placed[apart > (2 * border.reach) ** 2] = np.nan
                points[rows] = placed
        if len(rows := np.flatnonzero(np.isnan(points[:, 0]))):
            points[rows] = whole.place_new(asker, items[rows], share)
        return points

    @cached_property
    def shells(self) -> core.ShellPlacer:
        reference = self.reference
        return core.ShellPlacer(
            self._oracle,
            self.members,
            self._points,
            reference.anchors.native(),
            reference.shells_each,
        )

    @cached_property
    def _adaptive(self) -> core.AdaptivePlacer:
        # A random sample in a random order, since the reference's own may be sorted.
        guides = np.argsort(scrambled(self.reference.items))[:_MOST_GUIDES]
        return core.AdaptivePlacer(self.members[guides], self._points[guides])

    def with_steps(self, steps: int) -> Placement:
        """A copy that shares the tables of the shells."""
        other = copy.copy(self)
        other.reference, other.shells = replace(self.reference, steps=steps), self.shells
        return other

    def clear_questions(self) -> Array:
        """Some members, each with its nearest and a far one: any judge should order those."""
        rows = np.arange(min(len(self.members), 16))
        near = nearest_others(self._points, rows, len(self.members) // 2 + 1)
        return np.asarray(self.members[np.column_stack([rows, near[:, 0], near[:, -1]])])

    def place(self, asker: core.Asker, items: Array, allowance: int) -> Array:
        """Points for the items, with at most `allowance` questions about each."""
        found = np.searchsorted(self.known_items, items).clip(max=len(self.known_items) - 1)
        known = self.known_items[found] == items
        if not known.any():
            return self.place_new(asker, items, allowance)
        points = np.empty((len(items), self.reference.dimension))
        points[known] = self.known_points[found[known]]
        if not known.all():
            points[~known] = self.place_new(asker, items[~known], allowance)
        return points

    def place_new(
        self, asker: core.Asker, items: Array, allowance: int, *, as_patch: bool = False
    ) -> Array:
        reference = self.reference
        asker.saturates = reference.noise.saturated
        if not reference.uses_shells(allowance):
            questions = reference.expected_cost(allowance)
            return self._restored(self._place_adaptively(asker, items, questions, 1))
        if reference.patches:
            return self._place_in_parts(asker, items, allowance)
        usual = adaptive_questions(reference.dimension)
        # Half of what the shells are not expected to need is kept for the items that they fail.
        spare = (allowance - reference.shell_cost()) // 2
        points, uncertain = self.shells.place(
            asker, items, reference.noise.votes, allowance - spare, reference.steps
        )
        if reference.has_misfit_anchors and as_patch:  # it would put a far item at its own edge
            points[np.flatnonzero(uncertain)] = np.nan
            return self._restored(points)
        if reference.has_misfit_anchors:  # so many say where even a far item lies
            uncertain = np.isnan(points[:, 0])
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
