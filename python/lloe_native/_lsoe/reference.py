"""From fitted points to a `Reference`."""

import math

import numpy as np

from .._ask.gateway import Gateway
from .._model.noise import Noise
from .._model.reference import Anchors, Reference
from .._native import core
from .._util.geometry import nearest_others, random_margins, unit_scale
from .._util.types import Array
from .descent import Descent, LandmarkFit


def presented(gateway: Gateway, points: Array) -> Array:
    """Centred, on principal axes, and with a root-mean-square norm of one."""
    if len(points) < 3:
        raise gateway.no_order(", or too nearly so to place three items")
    points = unit_scale(core.principal_frame(points))
    if not points.any():
        raise RuntimeError("the fit collapsed to a single point")
    return points


def landmark_reference(
    gateway: Gateway, fit: LandmarkFit, descent: Descent, noise: Noise, near_error: float = math.nan
) -> Reference:
    """The landmarks' rankings become the anchors, and the fit's errors give the noise scales."""
    kept = fit.supported()
    points = presented(gateway, descent.points[kept])
    noise = noise.explaining(descent.error, random_margins(points))
    if near_error >= 0 and len(points) > 10:
        rows = np.arange(min(256, len(points)))
        near = nearest_others(points, rows, 8)  # the fourth and the eighth make a typical pair
        margins = core.relative_margins(points, np.c_[rows, near[:, 3], rows, near[:, 7]])
        noise = noise.explaining(near_error, margins, local=True)
    anchors = Anchors.of(fit.by_landmark, descent.points, kept)
    return Reference(fit.members[kept], points, noise, anchors)
