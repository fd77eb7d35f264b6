"""A loss with its regularisation."""

from __future__ import annotations

from dataclasses import dataclass

from .._native import core
from .._util.types import Array
from .votes import Votes

LOSSES = ("soe", "ste", "tste", "ckl", "gnmds", "logistic")


@dataclass(frozen=True)
class Objective:
    loss: str
    ridge: float  # times the sum of squared coordinates
    lapse: float = 0.0
    scale: float = 1.0  # from an embedding's points to the loss's units
    sharpness: float = 0.0  # of a choice's softmax, in the loss's units; 0 if not calibrated

    def native(self, dimension: int) -> core.LossOptions:
        loss = getattr(core.Loss, self.loss)
        return core.LossOptions(
            loss, degrees=max(dimension - 1, 1), lapse=self.lapse, ridge=self.ridge
        )

    def minimize(
        self, votes: Votes, start: Array, evaluations: int, tolerance: float
    ) -> tuple[Array, core.SolverSummary]:
        return core.fit_jointly(
            [votes.native], self.native(start.shape[1]), start, evaluations, tolerance
        )
