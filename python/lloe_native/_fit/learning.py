"""`learning_curve`: what further answers would gain."""

from typing import Any

import numpy as np

from .._model.choices import Agreement, View
from .._read.studies import as_comparisons
from .._util import checks
from .._util.progress import Progress
from .._util.random import Stream, seed_from
from .._util.resources import using_threads
from .._util.types import Array, Seed
from ..analyses import LearningCurve
from .joint import Settings
from .pipeline import joint_fit, settings_for
from .prepared import Prepared, UnconnectedError
from .selection import Fold

# Shares of the answers that a fold may fit, of which at least so many must give a map.
_SHARES, _FEWEST_SHARES = (1, 0.7, 0.5, 0.35, 0.25, 0.125), 4
_MULTIPLES = np.array([1, 2, 4, 10])
# The error above its floor ends by falling as 1/n, and falls more slowly on the way. The outer two
# powers bound the doubt about that.
_POWERS = (0.6, 0.85, 1.1)
# The projection's standard error comes from so many resamples, of so many parts of the test
# answers.
_RESAMPLES, _PARTS = 100, 50


def learning_curve(
    comparisons: Any,
    n_components: int,
    *,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LearningCurve:
    """Measures the held-out error of `fit` on parts of a study, and projects it to larger ones.

    Args:
        comparisons, random_state, n_jobs, progress: As for `fit`.
        n_components: One dimension.

    Returns:
        The measured and the projected errors, with their standard errors.
    """
    study, seed, bar = as_comparisons(comparisons), seed_from(random_state), Progress(progress)
    settings = settings_for(study, checks.components(n_components))
    data, sizes, found = Prepared(study, seed), [], []
    folds = data.folds(0)
    with using_threads(n_jobs), bar.stage("learning curve", len(_SHARES) * len(folds), "fits"):
        for share in _SHARES if folds else ():
            try:
                counts, parts = zip(
                    *(_tested(data, fold, share, settings, bar) for fold in folds), strict=True
                )
            except UnconnectedError:
                break
            sizes.append(round(np.mean(counts)))
            found.append(Agreement.joined(parts))
    if len(set(sizes)) < _FEWEST_SHARES:
        raise ValueError(
            "there are too few answers for a learning curve: a third of them must give a map"
        )
    targets = len(study) * _MULTIPLES
    errors = _resampled(found, Stream(seed, "resamples"))
    slow, projected, fast = (_projection(np.array(sizes), errors, targets, p) for p in _POWERS)
    spreads = np.hypot(projected[1:].std(axis=0), (slow[0] - fast[0]) / 2)
    return LearningCurve(
        _rows(sizes, errors[0], [one.standard_error for one in found])[::-1],
        _rows(targets.tolist(), projected[0], spreads),
        study._choices.measure,
        study._choices.chance,
        seed,
    )


def _rows(sizes: list[int], errors: Any, spreads: Any) -> list[dict[str, float]]:
    return [
        {"n_answers": size, "error": float(error), "standard_error": float(spread)}
        for size, error, spread in zip(sizes, errors, spreads, strict=True)
    ]


def _tested(
    data: Prepared, fold: Fold, share: float, settings: Settings, bar: Progress
) -> tuple[int, Agreement]:
    """The number of answers fitted, and the agreement on the fold's own. Shares are nested."""
    after = (data.draws - data.draws[fold.tested].max()) % 1
    train = data.study[~fold.tested & (after <= share * after[~fold.tested].max())]
    # Another seed, since this one's own held-out questions may all be gone.
    job = joint_fit(train, settings, data.seed ^ 1, Progress(False))
    job.fit()
    bar.advance()
    choices, points = data.study[fold.tested]._choices, job.data.spread(job.view.points)
    placed, every = (choices.agreement(View(points), only) for only in (True, False))
    # An answer about an item without a position is a guess.
    kept = np.where(placed.weights > 0, placed.kept, 1 / choices.options)
    return len(train), Agreement(kept, every.weights, every.trials)


def _resampled(found: list[Agreement], stream: Stream) -> Array:
    """The error at each size; then the same for resamples of the test answers, a row for each."""
    weights = found[0].weights
    parts = stream.integers(_PARTS, len(weights))
    kept = np.array([np.bincount(parts, one.kept * weights, _PARTS) for one in found])
    draws = [
        np.bincount(row, minlength=_PARTS) for row in stream.integers(_PARTS, _RESAMPLES, _PARTS)
    ]
    counts = np.array([np.ones(_PARTS), *draws])
    totals = counts @ np.bincount(parts, weights, _PARTS)
    return np.asarray(1 - counts @ kept.T / totals.clip(1)[:, None])


def _projection(sizes: Array, errors: Array, targets: Array, power: float) -> Array:
    """By floor + height / n^power through the largest sizes, for each row of errors."""
    x, errors = sizes[:_FEWEST_SHARES] ** -power, errors[:, :_FEWEST_SHARES]
    weights = sizes[:_FEWEST_SHARES] ** 2.0 / (sizes[:_FEWEST_SHARES] ** 2.0).sum()
    centred, means = x - x @ weights, errors @ weights
    # Neither the height nor the floor is negative.
    heights = (errors @ (centred * weights) / (centred**2 @ weights)).clip(0, means / (x @ weights))
    return np.asarray(means[:, None] + heights[:, None] * (targets**-power - x @ weights))
