"""The noise model: how an oracle's answers depart from the points, and its estimation."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._util.types import Array

# A Gaussian's standard deviation over the scale of the logistic that is most like it.
PROBIT = 1.6
# Local comparisons are taken to be this much noisier, until some have been asked.
_LOCAL_FACTOR = 4
# Sorting survives a smaller share of wrong answers than this.
_HARMLESS_RATE = 0.0005
# An oracle that cannot tell this often sees only nearby items.
_RANGE_LIMITED = 0.7
# Fewer answers than this leave an estimate as it was; more than the second add nothing to it.
_FEWEST_ANSWERS, _MOST_ANSWERS = 30, 50_000
# Until a cycle has been seen, a lapse rate costs so many times itself in log-likelihood.
_LAPSE_PENALTY = 60
# The grid on which the likelihood is maximised.
_SCALES = np.geomspace(1e-5, 1.8, 106)
_LAPSES = np.array([0, 3, 10, 20, 35, 50, 75, 100, 125, 150, 200, 250, 300, 350, 400]) / 1000


def _flip_rate(cycle_rate: float) -> float:
    """If a share ε of answers is flipped, ε(1 − ε) of three-way comparisons are intransitive."""
    return (1 - math.sqrt(1 - 4 * min(cycle_rate, 0.25))) / 2


def _lead(margins: Array, scale: float | Array) -> Array:
    """P(the points' answer) − P(the other), lapses aside."""
    return np.asarray(np.tanh(PROBIT / 2 * np.abs(margins) / scale))


@dataclass(frozen=True)
class Noise:
    """An answer is the sign of the points' relative margin plus noise, or now and then a lapse.

    The relative margin is (far² − near²) / (far² + near²). The noise stands for the judge's errors
    on close calls and for the points' own, which fresh answers cannot tell apart.
    """

    scale: float = 0.1  # the noise's standard deviation
    local_scale: float = math.nan  # the same among near neighbours; NaN until it is measured
    lapse: float = 0.0  # the share of answers that are wrong whatever the margin
    # The probe's three-way comparisons, which need no points.
    cycles: int = 0
    intransitive: int = 0
    unknown_rate: float = 0.0
    saturated: bool = False  # whether a tie means that both options are out of range

    @property
    def near_scale(self) -> float:
        return _LOCAL_FACTOR * self.scale if math.isnan(self.local_scale) else self.local_scale

    @property
    def flip_rate(self) -> float:
        return _flip_rate(self.intransitive / max(self.cycles, 1))

    @property
    def contradictory(self) -> bool:
        """Whether too many answers are wrong to sort by, at the lower end of a Wilson interval."""
        return self._cycle_bound(-1) > _HARMLESS_RATE

    def _cycle_bound(self, z: float) -> float:
        """An end of the Wilson interval for the share of intransitive cycles."""
        count, total = self.intransitive, max(self.cycles, 1)
        spread = math.sqrt(count * (1 - count / total) + z * z / 4)
        return (count + z * z / 2 + z * spread) / (total + z * z)

    @property
    def range_limited(self) -> bool:
        return self.unknown_rate > _RANGE_LIMITED

    @property
    def question_multiplier(self) -> float:
        """How many times the usual questions make up for the flipped answers."""
        return 1 + 6 * min(self.flip_rate, 0.3)

    @property
    def votes(self) -> int:
        """The lead that makes a step of a search go wrong about once in 5,000."""
        lapse = min(self.lapse, 0.35)
        return math.ceil(math.log(2e-4) / math.log(lapse / (1 - lapse))) if lapse > 2e-4 else 1

    def error(self, margins: Array) -> float:
        """The expected share of wrong answers, lapses aside, on questions with these margins."""
        return float(0.5 - 0.5 * _lead(margins, self.scale).mean()) if len(margins) else 0.0

    def fitted(self, margins: Array, local: bool = False) -> Noise:
        """By maximum likelihood. A margin is positive where the points foretold the answer."""
        if len(margins) < _FEWEST_ANSWERS:
            return self
        margins = margins[:: 1 + len(margins) // _MOST_ANSWERS]
        bins = np.searchsorted(_SCALES, np.abs(margins)).clip(max=len(_SCALES) - 1)
        right, wrong = (np.bincount(bins, s, len(_SCALES)) for s in (margins > 0, margins <= 0))
        # Lapses make cycles, so the probe bounds them. A higher rate would explain away the answers
        # about a part of the map that is wrong, and the fit would leave it so.
        most = _flip_rate(self._cycle_bound(1.5))
        lapses = np.array([self.lapse]) if local else _LAPSES[most >= _LAPSES]
        # Axes: lapse, scale, bin. The factor bounds what a single stray answer can cost.
        lead = (1 - 2 * lapses[:, None, None]) * _lead(_SCALES, _SCALES[:, None]) * (1 - 1e-4)
        likelihood = (np.log1p(lead) * right + np.log1p(-lead) * wrong).sum(axis=2)
        # A few answers fit as well with no noise and many lapses, which would freeze the points.
        likelihood -= _LAPSE_PENALTY * (not self.intransitive) * lapses[:, None]
        lapse, scale = np.unravel_index(likelihood.argmax(), likelihood.shape)
        if local:
            return replace(self, local_scale=float(_SCALES[scale]))
        return replace(self, scale=float(_SCALES[scale]), lapse=float(lapses[lapse]))

    def explaining(self, error: float, margins: Array, local: bool = False) -> Noise:
        """With the scale at which this share of questions with such margins would be wrong."""
        margins = np.sort(np.abs(margins[np.abs(margins) > 1e-6]))
        if math.isnan(error) or not len(margins):
            return self
        # A narrow Gaussian flips 0.4 of the questions within one standard deviation of a tie.
        share = error / 0.4
        known = min(max(share, 0.02), 0.9)  # a quantile that the sample can give
        scale = max(float(margins[int(known * len(margins))]) * share / known, 1e-4)
        return replace(self, local_scale=scale) if local else replace(self, scale=scale)

    def wrong_rate(self, held_out_error: float, tied_cycles: int, intransitive: int) -> float:
        """The judge's own share of the held-out error.

        The points' errors are transitive and the judge's are not. So cycles among three options
        that the points put equally far away show how much of the noise is the judge's.
        """
        if math.isnan(held_out_error) or not tied_cycles:
            return self.flip_rate
        lapse = min(self.lapse, held_out_error)
        # If a share ρ of the variance is the judge's, P(cycle) = 1/4 − 3/(2π) asin((1 − ρ)/2).
        shortfall = (0.25 - intransitive / tied_cycles) / (1 - 2 * lapse) ** 2
        own = min(max(1 - 2 * math.sin(2 * math.pi / 3 * min(shortfall, 0.25)), 0), 1)
        return lapse + math.sqrt(own) * (held_out_error - lapse) if intransitive else self.flip_rate
