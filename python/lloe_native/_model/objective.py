"""A loss with its regularisation."""

from dataclasses import dataclass, replace

import numpy as np

from .._native import core
from .._util.geometry import approximate_neighbours
from .._util.types import Array
from .choices import View
from .features import Features
from .votes import Votes

LOSSES = ("soe", "ste", "tste", "ckl", "gnmds", "logistic")
# These are no likelihoods, and see a choice among several as the pairs that it puts in order.
_HINGES = ("soe", "gnmds")
# A clustered prior is centred on this share of the mean of so many neighbours. The rest of the pull
# is to the origin, which holds the scale, or to the function of the features.
_CLUSTERING, _WITH_FEATURES, NEIGHBOURS = 0.9, 0.6, 30
# With features most of the loss is noise that no fit removes, so a descent may stop sooner. It is
# in single precision, which cannot meet a finer tolerance than the second.
_WITH_NOISE, _FINEST = 4, 3e-4


@dataclass(frozen=True)
class Objective:
    """Its parameters are the points, and below them any participants' log weights on the axes."""

    loss: str
    ridge: float  # times the sum of squared coordinates
    lapse: float = 0.0
    scale: float = 1.0  # from an embedding's points to the loss's units; the ratio's sharpness
    participants: int = 0  # that have weights
    weight_ridge: float = 0.0  # times the sum of the squared log weights
    clustered: bool = False  # whether the ridge draws a point to its neighbours, and not the origin
    # With features the ridge is on each point's offset, and this many times it on their function.
    features: Features | None = None
    feature_ratio: float = 0.0

    def native(self, dimension: int) -> core.LossOptions:
        return core.LossOptions(
            getattr(core.Loss, self.loss),
            degrees=max(dimension - 1, 1),
            lapse=self.lapse,
            ridge=self.ridge,
            participants=self.participants,
            weight_ridge=self.weight_ridge,
        )

    def lists(self, votes: Votes) -> list[core.ComparisonList]:
        if self.loss == "ratio":
            return [
                core.ComparisonList(
                    votes.rows, votes.weights, np.full_like(votes.weights, self.scale)
                )
            ]
        return [votes.native] if self.loss in _HINGES else votes.as_choices

    def minimize(
        self,
        votes: Votes,
        start: Array,
        evaluations: int,
        tolerance: float,
        drawn: Array | None = None,
    ) -> tuple[Array, core.SolverSummary]:
        """The ridge holds the `drawn` rows to their start, which is a draw from the prior."""
        if not self.clustered:
            centres = np.empty((0, 0))
            if drawn is not None and len(drawn):
                centres = np.zeros_like(start)
                centres[drawn] = start[drawn]
            return self._about(centres, votes, start, evaluations, tolerance)
        share = (_CLUSTERING if self.features is None else _WITH_FEATURES) / NEIGHBOURS
        for looseness in (4, 1):  # the neighbours change with the points
            centres = share * np.asarray(
                sum(start[column] for column in approximate_neighbours(start, NEIGHBOURS).T)
            )
            centres -= centres.mean(axis=0)
            start, summary = self._about(
                centres, votes, start, evaluations // 2, looseness * tolerance
            )
        return start, summary

    def _about(
        self, centres: Array, votes: Votes, start: Array, evaluations: int, tolerance: float
    ) -> tuple[Array, core.SolverSummary]:
        """With the ridge on the points' distances from the centres, if there are any."""
        lists, dimension = self.lists(votes), start.shape[1]
        options, penalty = self.native(dimension), core.ProximalPenalty()
        if self.features is not None:
            prior, tolerance = self.features.prior(dimension), max(_WITH_NOISE * tolerance, _FINEST)
            return prior.fit(
                lists, options, self.feature_ratio, centres, start, evaluations, tolerance
            )
        if len(centres):
            options = replace(self, ridge=0).native(dimension)
            is_point = np.arange(len(start)) < len(start) - self.participants
            penalty = core.ProximalPenalty(centres, self.ridge * is_point)
        return core.fit_jointly(lists, options, start, evaluations, tolerance, penalty)

    def misfit(self, votes: Votes, parameters: Array) -> tuple[float, Array]:
        """The loss without any penalty, and its gradient."""
        options = replace(self, ridge=0, weight_ridge=0).native(parameters.shape[1])
        return core.comparison_loss(self.lists(votes), options, parameters)

    def view(self, parameters: Array) -> View:
        if not self.participants:
            return View(parameters)
        points, logarithms = np.split(parameters, [-self.participants])
        return View(points, np.exp(logarithms - logarithms.mean(axis=0)))
