"""Quantiles of Student's t, since SciPy is only an extra."""

import numpy as np

_STEPS = 20_000
# Beyond this, it is the normal distribution to three figures.
_MOST_DEGREES = 5000


def t_bound(level: float, degrees: float) -> float:
    """The t within ± which that share lies. With t = √ν tan θ, θ has the density cos^(ν−1) θ."""
    degrees = min(degrees, _MOST_DEGREES)
    edges = np.linspace(0, np.pi / 2, _STEPS + 1)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1)))
    return float(np.sqrt(degrees) * np.tan(np.interp(level * mass[-1], mass, edges)))
