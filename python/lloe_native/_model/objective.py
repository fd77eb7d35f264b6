"""A loss with its regularisation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._native import core
from .._util.geometry import approximate_neighbours
from .._util.types import Array
from .choices import View
from .votes import Votes

LOSSES = ("soe", "ste", "tste", "ckl", "gnmds", "logistic")
# These are no likelihoods, and see a choice among several as the pairs that it puts in order.
_HINGES = ("soe", "gnmds")
# A clustered prior is centred on this share of the mean of so many neighbours. The rest of the pull
# is to the origin, which holds the scale.
_CLUSTERING, NEIGHBOURS = 0.9, 30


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
        self, votes: Votes, start: Array, evaluations: int, tolerance: float
    ) -> tuple[Array, core.SolverSummary]:
        lists, dimension = self.lists(votes), start.shape[1]
        if not self.clustered:
            return core.fit_jointly(lists, self.native(dimension), start, evaluations, tolerance)
        options, strengths = (
            replace(self, ridge=0).native(dimension),
            np.full(len(start), self.ridge),
        )
        for share in (4 * tolerance, tolerance):  # the neighbours change with the points
            nearest = approximate_neighbours(start, NEIGHBOURS)
            centres = _CLUSTERING / NEIGHBOURS * sum(start[column] for column in nearest.T)
            penalty = core.ProximalPenalty(np.asarray(centres), strengths)
            start, summary = core.fit_jointly(
                lists, options, start, evaluations // 2, share, penalty
            )
        return start, summary

    def misfit(self, votes: Votes, parameters: Array) -> tuple[float, Array]:
        """The loss without any penalty, and its gradient."""
        options = replace(self, ridge=0, weight_ridge=0).native(parameters.shape[1])
        return core.comparison_loss(self.lists(votes), options, parameters)

    def view(self, parameters: Array) -> View:
        if not self.participants:
            return View(parameters)
        points, logarithms = np.split(parameters, [-self.participants])
        return View(points, np.exp(logarithms - logarithms.mean(axis=0)))
