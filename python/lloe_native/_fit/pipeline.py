"""`fit`: coordinates from comparisons that have already been collected."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._model.features import FeatureRows, Features
from .._model.objective import LOSSES
from .._read.studies import as_comparisons
from .._util import checks
from .._util.progress import Progress
from .._util.random import seed_from
from .._util.resources import require_memory, using_threads
from .._util.types import Seed
from ..comparisons import Comparisons
from ..embedding import Embedding, as_points, finished
from .difference_scale import DifferenceScale
from .dimension import DIMENSIONS
from .joint import JointFit, Settings
from .lists_with_features import lists_with_features
from .neighbor_lists import NeighborFit
from .two_stage import fit_in_two_stages
from .with_features import FeatureFit


def fit(
    comparisons: Any,
    n_components: int | Iterable[int] | str,
    *,
    loss: str = "auto",
    regularization: float | None = None,
    n_items: int | None = None,
    init: Any = None,
    landmarks: Any = None,
    order: Any = None,
    individual: bool = False,
    features: Any = None,
    n_bootstrap: int = 0,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Embedding:
    """Fits points to answers that have already been collected.

    Args:
        comparisons: `Comparisons`, or an integer array of (anchor, near, far) rows.
        n_components: A dimension, a list to choose from, or "auto".
        loss: "auto" chooses by cross-validation; or soe, ste, tste, ckl, gnmds or logistic.
        regularization: The weight of the sum of squared coordinates; by default chosen.
        n_items: By default one more than the largest item number.
        init: Starting points, as an array or an Embedding.
        landmarks: Items to fit first; every other item is then placed by itself against them.
        order: The items in their physical order, for maximum-likelihood difference scaling.
        individual: Whether each participant gets a weight on each axis, in `Embedding.weights`.
        features: A row of numbers for each item, as a prior; a DataFrame is matched by label. Items
            then need no answers of their own, and `Embedding.transform` places new ones.
        n_bootstrap: Refits to resampled participants, or else answers, for `Embedding.interval`.
        random_state, n_jobs, progress: As for `embed`.

    Returns:
        An Embedding with a row for each item, and a report on its quality.
    """
    study = as_comparisons(comparisons, n_items=n_items)
    rows = None
    if features is not None:
        if order is not None or landmarks is not None or regularization == 0:
            raise ValueError(
                "features cannot be combined with order, landmarks or regularization=0"
            )
        study, rows = _with_features(study, features, n_items)
    replicates = checks.whole_number("n_bootstrap", n_bootstrap, 0)
    settings = settings_for(study, n_components, loss, regularization, individual, replicates)
    dimensions = settings.dimensions
    if init is not None and len(dimensions) > 1:
        raise ValueError("init needs a single n_components")
    if landmarks is not None and (replicates or init is not None):
        raise ValueError("landmarks cannot be combined with init or n_bootstrap")
    if order is not None and (
        dimensions != [1]
        or loss != "auto"
        or any(one is not None for one in (regularization, init, landmarks))
    ):
        raise ValueError(
            "order needs n_components=1, and no loss, regularization, init or landmarks"
        )

    if individual:
        _require_participants(study, order, landmarks)

    def fit_jointly(answers: Comparisons) -> Embedding:
        job = joint_fit(answers, settings, seed_from(random_state), Progress(progress), order)
        job.fit(None if init is None else job.given_start(as_points(init)))
        return job.result(replicates)

    with using_threads(n_jobs):
        settings = replace(settings, features=None if rows is None else Features(rows))
        if landmarks is None:
            return finished(fit_jointly(study))
        return finished(fit_in_two_stages(study, landmarks, fit_jointly, n_jobs))


def _with_features(
    study: Comparisons, features: Any, n_items: int | None
) -> tuple[Comparisons, FeatureRows]:
    """Without labels or a given count, further rows are items that no answer names."""
    if study.labels is None and n_items is None:
        study = as_comparisons(
            study, n_items=max(study.n_items, FeatureRows.of(features).values.shape[0])
        )
    return study, FeatureRows.for_items(features, study.labels, study.n_items)


def settings_for(
    study: Comparisons,
    n_components: Any,
    loss: str = "auto",
    ridge: float | None = None,
    individual: bool = False,
    replicates: int = 0,
) -> Settings:
    dimensions = _dimensions(n_components, checks.item_count(study.n_items))
    checks.one_of("loss", loss, ("auto", *LOSSES))
    if ridge is not None and not 0 <= ridge < math.inf:
        raise ValueError(f"regularization must be zero or more, not {ridge!r}")
    require_memory(
        8 * study.n_items * dimensions[0] * (24 + replicates),
        f"a fit of {study.n_items:,} items",
        "item numbers run from 0 without gaps; use labels for other ids",
    )
    return Settings(dimensions, isinstance(n_components, str), loss, ridge, individual)


def joint_fit(
    study: Comparisons, settings: Settings, seed: int, progress: Progress, order: Any = None
) -> JointFit:
    if order is not None:
        return DifferenceScale(study, order, settings, seed, progress)
    # Lists that leave no item out are rankings, and paths through them would all be one step long.
    if study.kind == "neighbors" and (study._shown >= 0).sum() < len(study) * study.n_items:
        kind = lists_with_features if settings.features else NeighborFit
    else:
        kind = FeatureFit if settings.features else JointFit
    return kind(study, settings, seed, progress)


def _require_participants(study: Comparisons, order: Any, landmarks: Any) -> None:
    if order is not None or landmarks is not None or study.kind == "neighbors":
        raise ValueError("individual cannot be combined with order, landmarks or neighbour lists")
    if study.participants is None or (study.participants == study.participants[:1]).all():
        raise ValueError(
            "individual needs two or more participants: name their column with `participant`, or"
            " give `participants`"
        )


def _dimensions(wanted: Any, n_items: int) -> list[int]:
    if isinstance(wanted, str):
        checks.one_of("n_components, if it is a word,", wanted, ("auto",))
        return [dimension for dimension in DIMENSIONS if dimension < n_items]
    many = isinstance(wanted, Iterable) and not isinstance(wanted, numbers.Number)
    dimensions = sorted({checks.components(one) for one in (wanted if many else [wanted])})
    if not dimensions:
        raise ValueError("n_components must list at least one dimension")
    return dimensions
