"""A reference: the points that other items are placed against, and what that costs."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._io.models import Stored, require
from .._native import core
from .._util.checks import MAX_ITEMS
from .._util.types import Array
from .noise import Noise

# Of a placed item's adaptive questions, those about its near neighbours, unless clusters need more.
LOCAL_SHARE = 0.1
# A budget buys a placed item up to this many times the usual questions; more would not help.
MOST_QUESTIONS = 4
# An allowance for each item from here on stands for no budget.
UNLIMITED = 2**30


def shell_count(dimension: int) -> int:
    return max(16, 2 * (dimension + 1))


def adaptive_questions(dimension: int) -> int:
    """For each item, where no budget says otherwise."""
    return 210 + 11 * dimension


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
class Reference:
    items: Array
    points: Array
    noise: Noise
    anchors: Anchors = field(default_factory=Anchors.none)  # with none, placement is adaptive
    local_share: float = LOCAL_SHARE
    questions: int = 0  # adaptive questions for each item; 0 for the usual number

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    def store(self, stored: Stored) -> None:
        stored.header["judge"] = {
            "adaptive": not len(self.anchors.viewpoints),
            "noise": self.noise.scale,
            "local_noise": self.noise.near_scale,
            "lapse": self.noise.lapse,
            "local_share": self.local_share,
            "questions": self.questions,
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
        noise = Noise(judge["noise"], judge["local_noise"], judge["lapse"])
        anchors = Anchors.none() if judge["adaptive"] else anchors
        return cls(items, points, noise, anchors, judge["local_share"], int(judge["questions"]))

    def shell_cost(self) -> int:
        """Questions for each item, if every one is answered."""
        votes = self.noise.votes
        steps = max(len(self.items) - 1, 1).bit_length()
        shells = min(shell_count(self.dimension), len(self.anchors.viewpoints))
        return shells * steps * (1 if votes == 1 else 2 * votes)

    def uses_shells(self, allowance: int) -> bool:
        enough = len(self.anchors.viewpoints) > min(self.dimension, len(self.items) // 2)
        return enough and allowance >= self.shell_cost()

    def expected_cost(self, allowance: int) -> int:
        """Questions for each item, given so many."""
        if self.uses_shells(allowance):
            return self.shell_cost()
        usual = self.questions or adaptive_questions(self.dimension)
        return min(allowance, MOST_QUESTIONS * usual) if allowance < UNLIMITED else usual
