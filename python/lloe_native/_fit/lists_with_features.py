"""Neighbour lists with features, which are a prior where they foretell more of the lists.

Ample lists are best fitted alone: that fit treats dense and sparse places alike, unlike a prior.
"""

import numpy as np

from .._model.choices import Agreement, View
from .._model.objective import Objective
from .._model.votes import Votes
from .._util.progress import Progress
from .._util.types import Array
from ..comparisons import Comparisons
from .joint import HELD_OUT, JointFit, Settings
from .neighbor_lists import NeighborFit
from .prepared import UnconnectedError
from .with_features import FeatureFit

# The two fits are compared on folds that have so many rows together.
_ENOUGH_ROWS = 10_000
# Where every item has a list, the fit without a prior keeps far more of them. The prior must then
# leave at most this share of its error.
_CLEARLY_BETTER = 0.75


class _WithPrior(FeatureFit, NeighborFit):
    def _select(self, held_out: float) -> tuple[Objective, Array]:
        return JointFit._select(self, held_out)

    def _stands_alone(self, train: Votes, dimension: int) -> bool:
        return False  # the lists alone have a fit of their own


def lists_with_features(
    study: Comparisons, settings: Settings, seed: int, progress: Progress
) -> JointFit:
    with_prior = _WithPrior(study, settings, seed, progress)
    try:
        alone = NeighborFit(study, settings, seed, progress)
    except UnconnectedError:
        return with_prior
    folds, drawn = alone.data.folds(HELD_OUT, _ENOUGH_ROWS), alone.data.draws >= HELD_OUT
    if not folds:
        return with_prior

    def foretold(kind: type[JointFit], tested: Array) -> Agreement:
        assert settings.features is not None
        lists, points = study[drawn & ~tested], settings.features.own
        while len(lists.rows):
            try:
                job = kind(lists, settings, seed, progress)
            except UnconnectedError as error:
                lists = lists[error.within_largest(lists)]
            else:
                settings.features.completed(points := job.train(held=np.zeros(len(lists), bool)))
                break
        return study[tested]._choices.agreement(View(points))

    helped, own = (
        Agreement.joined(foretold(kind, fold.tested) for fold in folds)
        for kind in (_WithPrior, NeighborFit)
    )
    factor = _CLEARLY_BETTER if len(study) >= study.n_items else 1
    return with_prior if 1 - helped.share < factor * (1 - own.share) else alone
