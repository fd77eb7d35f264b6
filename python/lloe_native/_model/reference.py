"""A reference: the points that other items are placed against, and what that costs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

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
    def of(
        cls, rankings: core.Rankings, points: Array, kept: Array, among: int | None = None
    ) -> Anchors:
        """From the first `among` rankings. Leaves out the items that are not `kept`."""
        viewpoints, offsets, order, tied = rankings.arrays(among or len(rankings))
        usable = np.flatnonzero(kept[viewpoints] & (np.diff(offsets) > 0))
        if not len(usable):
            return cls.none()
        chosen = usable[core.farthest_first(points[viewpoints[usable]], len(usable))]
        anchors = cls(viewpoints, offsets, order, tied).chosen(chosen)
        return (
            anchors if kept.all() else anchors.renumbered(np.where(kept, np.cumsum(kept) - 1, -1))
        )

    @classmethod
    def joined(cls, parts: Iterable[Anchors]) -> Anchors:
        viewpoints, offsets, order, tied = zip(
            *(vars(part).values() for part in parts), strict=True
        )
        cuts = np.cumsum(np.concatenate([[0], *map(np.diff, offsets)]))
        return cls(np.concatenate(viewpoints), cuts, np.concatenate(order), np.concatenate(tied))

    def chosen(self, anchors: Array) -> Anchors:
        parts = [slice(self.offsets[k], self.offsets[k + 1]) for k in anchors]
        order, tied = (
            np.concatenate([one[part] for part in parts]) for one in (self.order, self.tied)
        )
        return Anchors(
            self.viewpoints[anchors], np.cumsum([0, *np.diff(self.offsets)[anchors]]), order, tied
        )

    def renumbered(self, numbers: Array) -> Anchors:
        """Without the entries whose new number is negative."""
        viewpoints, order = (numbers.astype(np.int32)[one] for one in (self.viewpoints, self.order))
        if (stays := order >= 0).all():
            return Anchors(viewpoints, self.offsets, order, self.tied)
        blocks = np.cumsum(self.tied == 0)[stays]
        return Anchors(
            viewpoints,
            np.append(0, np.cumsum(stays))[self.offsets],
            order[stays],
            (np.diff(blocks, prepend=-1) == 0).astype(np.uint8),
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
    shells: int = 0  # for each item; 0 for the usual number
    steps: int = 0  # of the descent on them; 0 to converge
    # Where the anchors of each patch begin. A patch is a reference of its own for one region.
    patches: tuple[int, ...] = ()

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def shells_each(self) -> int:
        return min(
            self.shells or shell_count(self.dimension), len(self.anchors.viewpoints), *self.patches
        )

    def parts(self) -> list[tuple[Array, Reference]]:
        """The whole map's reference and then each patch's, with their rows in this one."""
        found = []
        for first, last in pairwise((0, *self.patches, len(self.anchors.viewpoints))):
            anchors, named = (
                self.anchors.chosen(np.arange(first, last)),
                np.zeros(len(self.items), bool),
            )
            named[anchors.order] = named[anchors.viewpoints] = True
            rows, anchors = np.flatnonzero(named), anchors.renumbered(np.cumsum(named) - 1)
            part = replace(
                self, items=self.items[rows], points=self.points[rows], anchors=anchors, patches=()
            )
            found.append((rows, replace(part, shells=last - first, steps=0) if first else part))
        return found

    @property
    def has_misfit_anchors(self) -> bool:
        """Whether they are the many that free questions allow. Paid ones are then adaptive."""
        return bool(self.shells and self.questions)

    def store(self, stored: Stored) -> None:
        stored.header["judge"] = {
            "adaptive": not len(self.anchors.viewpoints),
            "noise": self.noise.scale,
            "local_noise": self.noise.near_scale,
            "lapse": self.noise.lapse,
            "local_share": self.local_share,
            "questions": self.questions,
            "shells": self.shells,
            "steps": self.steps,
            "saturated": self.noise.saturated,
        }
        stored.header["patches"] = self.patches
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
        noise = Noise(
            judge["noise"],
            judge["local_noise"],
            judge["lapse"],
            saturated=bool(judge.get("saturated")),
        )
        anchors = Anchors.none() if judge["adaptive"] else anchors
        questions, shells, steps = (
            int(judge.get(name, 0)) for name in ("questions", "shells", "steps")
        )
        patches = tuple(map(int, stored.header.get("patches", ())))
        ends = [0, *patches, len(anchors.viewpoints)]
        require(not patches or (np.diff(ends) > 0).all(), "the patches are out of order")
        return cls(
            items, points, noise, anchors, judge["local_share"], questions, shells, steps, patches
        )

    def shell_cost(self) -> int:
        """Questions for each item, if every one is answered."""
        votes = self.noise.votes
        steps = max(len(self.items) - 1, 1).bit_length()
        patch = max(np.diff([*self.patches, len(self.anchors.viewpoints)]).tolist(), default=0)
        return int(self.shells_each + patch) * steps * (1 if votes == 1 else 2 * votes) + 2 * len(
            self.patches
        )

    def uses_shells(self, allowance: int) -> bool:
        enough = len(self.anchors.viewpoints) > min(self.dimension, len(self.items) // 2)
        return enough and allowance >= self.shell_cost()

    def expected_cost(self, allowance: int) -> int:
        """Questions for each item, given so many."""
        if self.uses_shells(allowance):
            return self.shell_cost()
        usual = self.questions or adaptive_questions(self.dimension)
        return min(allowance, MOST_QUESTIONS * usual) if allowance < UNLIMITED else usual
