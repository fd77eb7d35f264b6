"""The arguments of `embed`, checked."""

from typing import Any

import numpy as np

from .._util import checks
from .._util.arrays import dense_matrix
from .._util.labels import numbers_of
from .._util.types import NO_CAP, Array
from ..oracles import CallbackOracle, Oracle
from .plan import Request, least_budget

METHODS = ("auto", "lsoe", "lloe")


def checked_reference(reference: Any, oracle: Oracle, n_components: int) -> tuple[Array, Array]:
    if not (isinstance(reference, tuple | list) and len(reference) == 2):
        raise TypeError("reference must be a pair of (items, points)")
    items = numbers_of("reference", reference[0], oracle.labels, oracle.n_items)
    points = np.array(dense_matrix("the reference's points", reference[1]), float)
    if points.shape != (len(items), n_components):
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
    refine_neighbors: bool,
    budget: int | None,
    journalled: bool,
    features: bool,
) -> Request:
    n_items, dimension = checks.item_count(oracle.n_items), checks.components(n_components)
    checks.one_of("method", method, METHODS)
    fewest = min(n_items, max(3, dimension + 1))
    landmarks = checks.optional_number("n_landmarks", landmarks, fewest)
    size = checks.optional_number("reference_size", size, fewest)
    if given is not None:
        if method == "lsoe" or size is not None:
            raise ValueError('reference takes the place of reference_size and of method="lsoe"')
        size = len(given[0])
    size = n_items if method == "lsoe" else size and min(size, n_items)
    cap = checks.optional_number("max_comparisons", budget, 0)
    request = Request(
        n_items,
        dimension,
        method,
        landmarks and min(landmarks, size or n_items),
        size,
        given is not None,
        bool(refine_neighbors),
        NO_CAP if cap is None else min(cap, NO_CAP),
        not journalled and not isinstance(oracle, CallbackOracle),
        features,
    )
    if request.by_features and (method != "auto" or size or landmarks or refine_neighbors):
        raise ValueError(
            "with features and a budget all items are fitted jointly, so method, n_landmarks,"
            " reference_size, reference and refine_neighbors do not apply"
        )
    if request.cap < least_budget(request):
        raise ValueError(
            f"max_comparisons is too small to place every item with method={method!r}: "
            f"it must be at least {least_budget(request)}. With features, any budget will do"
        )
    return request
