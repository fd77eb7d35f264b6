"""The arguments of `embed`, checked, and the sizes that follow from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._ask.probe import LEAST_OPENING, opening_cost
from .._lsoe.descent import landmark_cost
from .._model.reference import least_questions
from .._util import checks
from .._util.arrays import dense_matrix
from .._util.types import Array
from ..oracles import Oracle
from . import plan

METHODS = ("auto", "lsoe", "lloe")
# An oracle that cannot tell this often sees only nearby items.
SHORT_SIGHTED = 0.7


@dataclass(frozen=True)
class Request:
    n_items: int
    dimension: int
    method: str
    landmarks: int | None  # None where the user left it to us
    size: int | None

    @property
    def first_size(self) -> int:
        if self.method == "lsoe":
            return self.n_items
        return self.size or plan.first_size(self.n_items, self.dimension, self.landmarks)

    @property
    def n_landmarks(self) -> int:
        return self.landmarks or plan.landmark_count(self.first_size, self.dimension)

    def refined_size(self, clustered: bool) -> int:
        return self.size or max(
            plan.refined_size(self.n_items, self.dimension, clustered), self.first_size
        )

    @property
    def sample_size(self) -> int:
        """The most items that any route takes into the reference."""
        largest = self.size or plan.largest_size(self.n_items, self.dimension)
        return max(self.first_size, self.refined_size(True), largest)

    def for_sight(self, unknown_rate: float) -> Request:
        """With enough landmarks that a short-sighted oracle sees several from each item."""
        if unknown_rate <= SHORT_SIGHTED or self.landmarks:
            return self
        wanted = min(
            8 * (self.dimension + 2) / max(1 - unknown_rate, 1e-3), 0.8 * self.first_size, 800
        )
        return replace(self, landmarks=max(self.n_landmarks, int(wanted)), size=self.first_size)

    def sorting_budget(self) -> int:
        """What the paper's method asks, with a reference that does not grow."""
        size = self.first_size
        return landmark_cost(size, self.n_landmarks) + plan.shells_cost(
            self.n_items, size, self.dimension
        )


def checked_reference(reference: Any, oracle: Oracle, n_components: int) -> tuple[Array, Array]:
    if not (isinstance(reference, tuple | list) and len(reference) == 2):
        raise TypeError("reference must be a pair of (items, points)")
    items = checks.item_numbers("reference", reference[0], oracle.n_items)
    points = np.array(dense_matrix("the reference's points", reference[1]), float)
    if items.ndim != 1 or points.shape != (len(items), n_components):
        raise ValueError(
            f"reference needs a row of {n_components} coordinates for each of its {items.size} "
            f"items, but its points have shape {points.shape}"
        )
    if len(np.unique(items)) < max(len(items), 3, n_components + 1):
        raise ValueError(f"reference needs at least {max(3, n_components + 1)} items, none twice")
    if not np.isfinite(points).all() or not np.ptp(points, axis=0).any():
        raise ValueError("the reference's points must be finite, and not all the same")
    return items, points


def checked_request(
    oracle: Oracle,
    n_components: int,
    method: str,
    landmarks: int | None,
    size: int | None,
    given: tuple[Array, Array] | None,
) -> Request:
    n_items, dimension = checks.item_count(oracle.n_items), checks.components(n_components)
    checks.one_of("method", method, METHODS)
    least = min(n_items, max(3, dimension + 1))
    landmarks = checks.optional_number("n_landmarks", landmarks, least)
    size = checks.optional_number("reference_size", size, least)
    if given is not None:
        if method == "lsoe" or size is not None:
            raise ValueError('reference takes the place of reference_size and of method="lsoe"')
        size = len(given[0])
    size = n_items if method == "lsoe" else size and min(size, n_items)
    return Request(n_items, dimension, method, landmarks and min(landmarks, size or n_items), size)


def checked_budget(budget: int | None, request: Request, given: bool) -> int | None:
    cap = checks.optional_number("max_comparisons", budget, 0)
    if cap is None:
        return None
    least = plan.least_budget(request.n_items, request.dimension)
    if given:
        least = LEAST_OPENING + (request.n_items - request.first_size) * least_questions(
            request.dimension
        )
    if request.method != "auto":
        # The checks take their share first.
        least = max(least, request.sorting_budget() * 21 // 20 + opening_cost(request.n_items))
    if cap < least:
        raise ValueError(
            f"max_comparisons is too small to place every item with method={request.method!r}: "
            f"it must be at least {least}"
        )
    return cap
