"""The steps of Anderton & Aslam (2019), singly. `embed` runs tuned forms of the same steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._ask.gateway import Gateway
from ._lsoe.descent import rank_from
from ._model.reference import UNLIMITED
from ._native import core
from ._read.studies import as_comparisons
from ._util import checks
from ._util.arrays import dense_matrix
from ._util.random import Stream
from ._util.resources import require_memory, using_threads
from ._util.types import Array
from .oracles import as_oracle

__all__ = [
    "LandmarkRankings",
    "Shells",
    "collect_shells",
    "farthest_first",
    "rank_landmarks",
    "soe_loss",
    "solve_shells",
]


@dataclass(frozen=True)
class LandmarkRankings:
    """Rankings in item numbers, nearest first. An item that could not be ranked is left out."""

    by_landmark: list[Array]  # each landmark's ranking of the items
    by_item: list[Array]  # each item's ranking of the landmarks
    triplets: Array  # (anchor, near, far) for each two neighbours in a ranking that are not tied
    n_comparisons: int


@dataclass(frozen=True)
class Shells:
    """Radii for each item and anchor. NaN is no shell, and an infinite `outer` no outer bound."""

    anchors: Array  # item numbers
    centers: Array  # their points
    inner: Array
    outer: Array
    n_comparisons: int = 0


def _distinct(name: str, items: Any, n_items: int) -> Array:
    numbers = checks.item_numbers(name, items, n_items)
    if numbers.ndim != 1 or len(np.unique(numbers)) != len(numbers) or not len(numbers):
        raise ValueError(f"{name} must be a list of item numbers, none twice")
    return numbers


def _shuffled(numbers: Array) -> Array:
    return np.asarray(numbers[Stream(0, "order").sample(len(numbers), len(numbers))][None])


def rank_landmarks(
    oracle: Any, landmarks: Any, items: Any = None, *, n_jobs: int | None = None
) -> LandmarkRankings:
    """Sorts the items from each landmark, and the landmarks from each item.

    Args:
        oracle, n_jobs: As for `embed`.
        landmarks, items: Item numbers. By default `items` is all of them.

    Returns:
        The rankings, and their adjacent triplets.
    """
    oracle = as_oracle(oracle)
    landmarks = _distinct("landmarks", landmarks, oracle.n_items)
    items = _distinct(
        "items", np.arange(oracle.n_items) if items is None else items, oracle.n_items
    )
    require_memory(100 * len(items) * len(landmarks), "the rankings")
    members = np.union1d(landmarks, items)
    gateway, lists, triplets = Gateway(oracle), [], []
    with using_threads(n_jobs):
        oracle._native.expect(landmarks)
        for viewpoints, options in ((landmarks, items), (items, landmarks)):
            local = (
                np.searchsorted(members, viewpoints),
                _shuffled(np.searchsorted(members, options)),
            )
            _, offsets, order, tied = rank_from(gateway, members, *local, 1).arrays()
            order, owners = members[order], np.repeat(np.arange(len(viewpoints)), np.diff(offsets))
            lists.append(np.split(order, offsets[1:-1]))
            steps = np.flatnonzero((owners[1:] == owners[:-1]) & (tied[1:] == 0))
            triplets.append(
                np.column_stack([viewpoints[owners[steps]], order[steps], order[steps + 1]])
            )
    return LandmarkRankings(lists[0], lists[1], np.concatenate(triplets), gateway.spent)


def soe_loss(
    points: Any, comparisons: Any, margin: float = 1.0, *, n_jobs: int | None = None
) -> tuple[float, Array]:
    """Evaluates Eq. 1, Σ max(0, |a − b| − |a − c| + margin)², in single precision.

    Args:
        points: A row for each item.
        comparisons: Rows of (a, b, c), `Comparisons` or `LandmarkRankings`.

    Returns:
        The loss and its gradient.
    """
    rows = np.asarray(dense_matrix("points", points), float)
    if isinstance(comparisons, LandmarkRankings):
        comparisons = comparisons.triplets
    study = as_comparisons(comparisons, n_items=len(rows))
    votes = [core.ComparisonList(study.rows, np.ones(len(study.rows), np.float32))]
    with using_threads(n_jobs):
        return core.comparison_loss(
            votes, core.LossOptions(core.Loss.soe, margin), rows - rows.mean(axis=0)
        )


def farthest_first(points: Any, count: int | None = None) -> Array:
    """Returns `count` row numbers of `points`, each the farthest from those before it."""
    rows = dense_matrix("points", points)
    return core.farthest_first(rows, checks.optional_number("count", count, 1) or len(rows))


def collect_shells(
    oracle: Any,
    reference: tuple[Any, Any],
    items: Any,
    *,
    n_shells: int | None = None,
    n_anchors: int | None = None,
    n_jobs: int | None = None,
) -> Shells:
    """Finds each item's shells by binary search, from anchors taken farthest-first.

    Args:
        oracle, n_jobs: As for `embed`.
        reference: (items, points).
        items: The numbers of the items to find shells for.
        n_shells: For each item; by default 2(d + 1).
        n_anchors: Where one gives no bound, an item goes on to the next. By default `n_shells`.

    Returns:
        The inner and outer radius for each item and anchor.
    """
    oracle = as_oracle(oracle)
    members, points = (
        _distinct("reference", reference[0], oracle.n_items),
        dense_matrix("points", reference[1]),
    )
    items = checks.item_numbers("items", items, oracle.n_items).ravel()
    if len(points) != len(members) or np.isin(items, members).any():
        raise ValueError("the reference needs a point for each of its items, and none of `items`")
    wanted = checks.optional_number("n_shells", n_shells, 1) or 2 * (points.shape[1] + 1)
    anchors = farthest_first(points, checks.optional_number("n_anchors", n_anchors, 1) or wanted)
    gateway = Gateway(oracle)
    with using_threads(n_jobs):
        rankings = rank_from(gateway, members, anchors, _shuffled(np.arange(len(members))), 1)
        placer = core.ShellPlacer(oracle._native, members, points, rankings, wanted)
        inner, outer = placer.bounds(gateway.asker, items, 1, UNLIMITED)
    return Shells(members[anchors], np.asarray(points[anchors], float), inner, outer, gateway.spent)


def solve_shells(
    shells: Shells, start: Any = None, *, max_evaluations: int = 1000, n_jobs: int | None = None
) -> Array:
    """Minimises Eq. 2 as written for each item. As in the paper, a shell needs two bounds.

    Args:
        shells: From `collect_shells`.
        start: A point, or one for each item; by default the anchors' mean.
        max_evaluations: Of the loss, for each item.

    Returns:
        A point for each item; NaN for one without such a shell.
    """
    centre = shells.centers.mean(axis=0)
    first = np.broadcast_to(centre if start is None else start, (len(shells.inner), len(centre)))
    limit = checks.whole_number("max_evaluations", max_evaluations, 1, 10**9)
    with using_threads(n_jobs):
        points = core.solve_equation_two(
            shells.centers - centre, shells.inner, shells.outer, first - centre, limit
        )
    points[~np.isfinite(shells.outer).any(axis=1)] = np.nan
    return np.asarray(points + centre)
