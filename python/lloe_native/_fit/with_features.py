"""A fit in which each point is a function of its item's features, plus an offset."""

import math
from dataclasses import replace

import numpy as np

from .._model.groups import group_of
from .._model.objective import Objective
from .._model.votes import Votes
from .._util.types import Array
from .joint import JointFit
from .prepared import FOLDS
from .selection import DEFAULT_RIDGE, Candidate, Selection, in_loss_units, rescaled

# Where validation begins: the offsets' ridge, over the loss's default, and the function's over
# that.
_RIDGE, _RATIO = 1.7, 5.0
# Until answers show otherwise, the ridge is so much stronger, to stay near the features' own map.
_CAUTIOUS = 10.0
# In up to so many dimensions a fit without features is cheap, and minima differ most.
_FEW_DIMENSIONS = 10
# All the folds together have up to about so many coordinates, unless they need more to test so many
# rows.
_FOLD_COORDINATES, _LEAST_VALIDATED = 1_500_000, 1000


class FeatureFit(JointFit):
    _places_every_item = features_help = True

    @property
    def _searches(self) -> bool:
        return True

    @property
    def _most_folds(self) -> int:
        affordable = _FOLD_COORDINATES // (self.data.size * self._settings.dimensions[0])
        return max(affordable, math.ceil(FOLDS * _LEAST_VALIDATED / len(self._study.rows)))

    def _unvalidated(self, train: Votes, dimension: int) -> tuple[Objective, Array]:
        settings, loss = self._settings, self._settings.first_loss
        assert settings.features is not None
        start = in_loss_units(settings.features.own_map(dimension), train)
        # An axis on which all the items agree has no gradient.
        start += 0.1 / dimension**0.5 * self._stream.jitter(*start.shape)
        ridge = settings.ridge or _CAUTIOUS * _RIDGE * DEFAULT_RIDGE[loss]
        objective = Objective(loss, ridge, features=settings.features, feature_ratio=_RATIO)
        return objective, rescaled(start, loss, train)

    def _stands_alone(self, train: Votes, dimension: int) -> bool:
        """Whether the answers could give a map without the features."""
        study = self._study
        if train.total < study.n_items * dimension / (3 if dimension <= _FEW_DIMENSIONS else 1):
            return False
        groups = group_of(study._shown, study._forms, study._questions, study.n_items)
        return bool(np.ptp(groups[study._shown[:, 0]]) == 0)

    def _candidate(self, selection: Selection, train: Votes, dimension: int) -> Candidate:
        objective, start = self._unvalidated(train, dimension)
        starts, found = [[start] * len(selection.folds)], []
        del start
        if self._stands_alone(train, dimension):
            found.append(super()._candidate(selection, train, dimension))
            # Features that mislead would leave the fit in a poor minimum.
            if dimension <= _FEW_DIMENSIONS:
                starts.append(
                    [
                        rescaled(in_loss_units(own, train), objective.loss, train)
                        for own in found[0].parameters
                    ]
                )
        usual = replace(objective, ridge=self._settings.ridge or objective.ridge / _CAUTIOUS)
        found.append(selection.with_features(objective, usual, starts))
        self.features_help = len(found) == 1 or selection.clearly_better(found[1], found[0])
        return min(found, key=lambda one: one.score)
