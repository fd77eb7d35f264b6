"""Pictures of a study's figures: dimensions, learning and participants' weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.types import Array
from .canvas import axes_for, plain_text

# A name needs so many inches of height.
_LINE = 0.11


def plot_curve(curve: list[dict[str, float]], chosen: int, ax: Any) -> Any:
    if not curve:
        raise ValueError('a dimension curve needs a fit with n_components="auto" or a list')
    # Fits that were saved before format version 3 have only the error.
    value, spread, name = (
        ("log_likelihood", "paired_error", "log-likelihood per answer")
        if "log_likelihood" in curve[0]
        else ("error", "standard_error", "error")
    )
    dimensions, values, spreads = (
        [point[key] for point in curve] for key in ("n_components", value, spread)
    )
    ax = axes_for(ax, 6, 4)
    ax.errorbar(dimensions, values, spreads, marker="o", markersize=4, capsize=3)
    ax.axvline(chosen, ls="--", color="C1", label=f"chosen: {chosen}")
    ax.set(xlabel="dimensions", ylabel=f"held-out {name}", xscale="log")
    ax.set_xticks(dimensions, list(map(str, dimensions)), fontsize=8)
    ax.minorticks_off()
    ax.legend(frameon=False)
    return ax


def plot_learning(
    measured: list[dict[str, float]], projected: list[dict[str, float]], ax: Any
) -> Any:
    ax = axes_for(ax, 6, 4)
    for rows, style, name in ((measured, "o-", "measured"), (projected, "o--", "projected")):
        if rows:
            columns = (
                [row[key] for row in rows] for key in ("n_answers", "error", "standard_error")
            )
            ax.errorbar(*columns, fmt=style, markersize=4, capsize=3, label=name)
    ax.set(xlabel="answers", ylabel="held-out error", xscale="log")
    ticker = optional("matplotlib.ticker", "plot")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    if projected:
        ax.legend(frameon=False)
    return ax


def plot_weights(weights: Array, participants: Sequence[Any], ax: Any) -> Any:
    """A row for each participant, in the order of the way in which their weights differ most."""
    count, dimension = weights.shape
    ax, logarithms = (
        axes_for(ax, 3 + 0.3 * dimension, min(1 + 1.3 * _LINE * count, 12)),
        np.log2(weights),
    )
    shapes = logarithms - logarithms.mean(axis=1, keepdims=True) * (dimension > 1)
    order = np.argsort(np.linalg.svd(shapes, full_matrices=False)[0][:, 0], kind="stable")
    reach = max(float(np.quantile(np.abs(logarithms), 0.98)), 0.5)
    image = ax.imshow(
        logarithms[order], "RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    shown = np.arange(0, dimension, 1 + dimension // 13)
    ax.set_xticks(shown, shown + 1)
    named = _LINE * count <= ax.bbox.height / ax.figure.dpi * 1.3
    names = [plain_text(participants[row]) for row in order] if named else []
    ax.set_yticks(range(len(names)), names, fontsize=6)
    ax.set(xlabel="axis", ylabel="participant")
    bar = ax.figure.colorbar(
        image, ax=ax, label="weight", shrink=0.8, format=lambda x, _: f"{2**x:.2g}"
    )
    bar.locator = optional("matplotlib.ticker", "plot").MaxNLocator(5, integer=True, symmetric=True)
    return ax
