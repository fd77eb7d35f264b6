"""A reference, and the placement of other items against it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._io.models import Stored, require
from .._native import core
from .._util.checks import MAX_ITEMS
from .._util.types import Array

# The adaptive placer's tables take time that grows as the square of this.
_MOST_GUIDES = 8192
# The prior for an item beyond the shells' reach, in standard deviations of the reference.
_FAR_OUT = 10
# An allowance for each item from here on stands for no budget.
UNLIMITED = 2**30


def shell_count(dimension: int) -> int:
    return max(16, 2 * (dimension + 1))


def adaptive_questions(dimension: int) -> int:
    """For each item, where no budget says otherwise."""
    return 210 + 11 * dimension


def patience(lapse: float) -> float:
    """How many times the usual questions to ask of a judge who is so often wrong."""
    return 1 + 6 * min(lapse, 0.3)


def least_questions(dimension: int) -> int:
    """For each item: fewer could not fix its position."""
    return max(6, 2 * (dimension + 1))


@dataclass(frozen=True)
class Anchors:
    """Rankings of the reference from some of its items, in farthest-first order."""

    viewpoints: Array
    offsets: Array  # ranking k is order[offsets[k]:offsets[k + 1]]
    order: Array
    tied: Array  # 1 where an entry is as near as the one before

    @classmethod
    def none(cls) -> Anchors:
        return cls(*core.Rankings().arrays())

    @classmethod
    def of(cls, rankings: core.Rankings, points: Array, kept: Array) -> Anchors:
        """Leaves out the items that are not `kept`, and renumbers the others."""
        viewpoints, offsets, order, tied = rankings.arrays()
        usable = np.flatnonzero(kept[viewpoints] & (np.diff(offsets) > 0))
        if not len(usable):
            return cls.none()
        chosen = usable[core.farthest_first(points[viewpoints[usable]], len(usable))]
        blocks = np.cumsum(tied == 0)
        parts = [np.arange(offsets[k], offsets[k + 1]) for k in chosen]
        parts = [part[kept[order[part]]] for part in parts]
        entries = np.concatenate(parts)
        numbers = (np.cumsum(kept) - 1).astype(np.int32)
        return cls(
            numbers[viewpoints[chosen]],
            np.cumsum([0, *map(len, parts)]),
            numbers[order[entries]],
            (np.diff(blocks[entries], prepend=-1) == 0).astype(np.uint8),
        )

    def native(self) -> core.Rankings:
        return core.Rankings(self.viewpoints, self.offsets, self.order, self.tied)


@dataclass(frozen=True)
class Judge:
    """What is known of the oracle's answers, and so how items are best placed."""

    adaptive: bool = False  # by a Gaussian posterior, not by shells
    noise: float = 0.01  # the standard deviation of a relative margin
    local_noise: float = 0.01  # the same among near neighbours
    lapse: float = 0.0  # the share of answers that are simply wrong
    local_share: float = 0.1  # of adaptive questions, those about near neighbours
    questions: int = 0  # adaptive questions for each item; 0 for the usual number

    @property
    def votes(self) -> int:
        """The lead that makes a step of a search go wrong about once in 5,000."""
        lapse = min(self.lapse, 0.35)
        return int(np.ceil(np.log(2e-4) / np.log(lapse / (1 - lapse)))) if lapse > 2e-4 else 1


@dataclass(frozen=True)
class Reference:
    items: Array
    points: Array
    anchors: Anchors
    judge: Judge

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    def store(self, stored: Stored) -> None:
        judge = self.judge
        stored.header["judge"] = {
            "adaptive": judge.adaptive,
            "noise": judge.noise,
            "local_noise": judge.local_noise,
            "lapse": judge.lapse,
            "local_share": judge.local_share,
            "questions": judge.questions,
        }
        stored.arrays.update(reference_items=self.items, reference_points=self.points)
        stored.arrays.update({f"anchor_{name}": part for name, part in vars(self.anchors).items()})

    @classmethod
    def restore(cls, stored: Stored) -> Reference:
        items = stored.indices("reference_items", MAX_ITEMS)
        size, judge = len(items), stored.header["judge"]
        points = stored.array("reference_points", "f", size, None)
        spread = size >= 2 and np.isfinite(points).all() and np.ptp(points, axis=0).any()
        require(spread, "the reference has no extent")
        viewpoints = stored.indices("anchor_viewpoints", size)
        order = stored.indices("anchor_order", size)
        offsets = stored.offsets("anchor_offsets", len(viewpoints), len(order))
        anchors = Anchors(viewpoints, offsets, order, stored.array("anchor_tied", "u", len(order)))
        require(all(0 <= value < 1e6 for value in judge.values()), "the noise is out of range")
        return cls(items, points, anchors, Judge(**judge))

    def shell_cost(self) -> int:
        """Questions for each item, if every one is answered."""
        votes = self.judge.votes
        steps = max(len(self.items) - 1, 1).bit_length()
        shells = min(shell_count(self.dimension), len(self.anchors.viewpoints))
        return shells * steps * (1 if votes == 1 else 2 * votes)

    def uses_shells(self, allowance: int) -> bool:
        enough = len(self.anchors.viewpoints) > min(self.dimension, len(self.items) // 2)
        return enough and not self.judge.adaptive and allowance >= self.shell_cost()

    def expected_cost(self, allowance: int) -> int:
        """Questions for each item, given so many."""
        if self.uses_shells(allowance):
            return self.shell_cost()
        usual = self.judge.questions or adaptive_questions(self.dimension)
        # A budget is there to be spent, up to where more questions stop helping.
        return min(allowance, 4 * usual) if allowance < UNLIMITED else usual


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
    def _beliefs(self) -> core.AdaptivePlacer:
        return core.AdaptivePlacer(self.members[:_MOST_GUIDES], self._points[:_MOST_GUIDES])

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
        reference, judge = self.reference, self.reference.judge
        if not reference.uses_shells(allowance):
            return self._restored(
                self._believe(asker, items, reference.expected_cost(allowance), 1)
            )
        usual = adaptive_questions(reference.dimension)
        # Half of what the shells are not expected to need is kept for the items that they fail.
        spare = (allowance - reference.shell_cost()) // 2
        points, doubtful = self.shells.place(asker, items, judge.votes, allowance - spare)
        if spare >= usual // 2 and doubtful.any():
            rows = np.flatnonzero(doubtful)
            points[rows] = self._believe(asker, items[rows], min(spare, 2 * usual), _FAR_OUT)
        return self._restored(points)

    def _believe(self, asker: core.Asker, items: Array, questions: int, width: float) -> Array:
        judge = self.reference.judge
        return self._beliefs.place(
            asker,
            items,
            questions=questions,
            noise=judge.noise,
            local_noise=judge.local_noise,
            # Even a sound judge gets a little, so that a posterior that has gone astray can widen.
            lapse=min(max(judge.lapse, 0.004), 0.4),
            local_share=judge.local_share,
            prior_width=width,
        )

    def _restored(self, points: Array) -> Array:
        return points if self._scale is None else points * self._scale + self._centre
