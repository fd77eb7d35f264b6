"""Pictures of an embedding."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.labels import index_labels, positions
from .._util.types import Array
from .canvas import axes_for, plain_text
from .labels import place_labels
from .pictures import draw_pictures

# Up to this many items get labels, and up to this many are drawn as markers.
_LABELLED, _MARKERS = 150, 20_000
_PIXELS = 700
# The 95% radius of a two-dimensional Gaussian, over that of one coordinate.
_ELLIPSE_RADIUS = 2.4477 / 1.96


def _make_room(ax: Any, legend: Any) -> None:
    """Narrows the axes, where no layout engine would, so that the legend is whole."""
    figure, box = ax.figure, ax.get_position()
    if figure.get_layout_engine() is None:
        excess = (legend.get_window_extent().x1 - figure.bbox.x1) / figure.bbox.width + 0.01
        ax.set_position([box.x0, box.y0, box.width - np.clip(excess, 0, box.width / 2), box.height])


class _Colours:
    """A colour for each item: by group, or along a scale where there are many distinct numbers."""

    def __init__(self, items: Sequence[Any], color: Any) -> None:
        matplotlib = optional("matplotlib", "plot")
        self._groups: list[tuple[str, Any]] = []
        self._scale = None
        if color is None or isinstance(color, str):
            self.rgba = np.broadcast_to(matplotlib.colors.to_rgba(color or "C0"), (len(items), 4))
            return
        if (labels := index_labels(color)) is not None:
            color = dict(zip(labels, color.tolist(), strict=True))
        if isinstance(color, Mapping):
            if (positions(items, color) < 0).all():
                raise ValueError("color has none of the items' labels")
            values = [*color.values()]
            values.append(np.nan if all(isinstance(one, float) for one in values) else "(none)")
            color = [values[place] for place in positions(items, color)]
        color = np.asarray(color)
        if color.shape != (len(items),):
            raise ValueError(
                f"color needs a value for each of the {len(items)} items, not shape {color.shape}"
            )
        names, codes = np.unique(
            color.astype(str) if color.dtype == object else color, return_inverse=True
        )
        if color.dtype.kind in "iuf" and len(names) > 20:
            self._scale = matplotlib.cm.ScalarMappable(cmap="viridis")
            self.rgba = self._scale.to_rgba(np.ma.masked_invalid(color))
            return
        palette = matplotlib.colormaps["tab10" if len(names) <= 10 else "tab20"]
        shades = palette(np.arange(len(names)) % palette.N)
        self.rgba = shades[codes]
        if len(names) <= palette.N:
            self._groups = [
                (plain_text(name), shade) for name, shade in zip(names, shades, strict=True)
            ]

    def explain(self, ax: Any) -> None:
        if self._scale is not None:
            ax.figure.colorbar(self._scale, ax=ax, shrink=0.7)
        if self._groups:
            line = optional("matplotlib.lines", "plot").Line2D
            marks = [line([], [], marker="o", ls="", color=shade) for _, shade in self._groups]
            legend = ax.legend(
                marks,
                [name for name, _ in self._groups],
                loc="upper left",
                bbox_to_anchor=(1.01, 1),
                frameon=False,
                fontsize=8,
                handletextpad=0.2,
                borderaxespad=0,
            )
            _make_room(ax, legend)


def _draw_density(ax: Any, points: Array, rgba: Array) -> None:
    """Each pixel has the mean colour of its items, and is the more opaque the more it holds."""
    low, high = np.quantile(points[:: 1 + len(points) // 100_000], [0.0002, 0.9998], axis=0)
    side = 1.1 * float((high - low).max()) or 1.0
    low = (low + high - side) / 2
    pixels = int(np.clip(np.sqrt(len(points)) * 0.7, 200, _PIXELS))
    cells = np.floor((points - low) / side * pixels)
    inside = ((cells >= 0) & (cells < pixels)).all(axis=1)
    flat = (cells[inside, 1] * pixels + cells[inside, 0]).astype(int)
    counts = np.bincount(flat, minlength=pixels**2)
    channels = [np.bincount(flat, rgba[inside, k], pixels**2) / counts.clip(1) for k in range(3)]
    opacity = (np.log1p(counts) / np.log1p(np.quantile(counts[counts > 0], 0.99))).clip(0.2, 1) * (
        counts > 0
    )
    image = np.stack([*channels, opacity], axis=1).reshape(pixels, pixels, 4).clip(0, 1)
    ax.imshow(image, origin="lower", extent=(low[0], low[0] + side, low[1], low[1] + side))
    if not inside.all():
        ax.set_title(
            f"{(~inside).sum():,} far items lie outside the frame", fontsize=9, loc="right"
        )


def _draw_ellipses(ax: Any, points: Array, offsets: Array, rgba: Array) -> None:
    counts, offsets = np.isfinite(offsets[..., 0]).sum(axis=0).clip(1), np.nan_to_num(offsets)
    variances, axes = np.linalg.eigh(
        np.einsum("bni,bnj->nij", offsets, offsets) / counts[:, None, None]
    )
    turn = np.linspace(0, 2 * np.pi, 48)
    circle = _ELLIPSE_RADIUS * np.stack([np.cos(turn), np.sin(turn)])
    outlines = points[:, None] + ((axes * np.sqrt(variances.clip(0))[:, None]) @ circle).transpose(
        0, 2, 1
    )
    polygons = optional("matplotlib.collections", "plot").PolyCollection
    ax.add_collection(polygons(outlines, facecolors=rgba, edgecolors="none", alpha=0.18))


def plot_scale(
    values: Array, items: Sequence[Any], interval: tuple[Array, Array] | None, ax: Any, color: Any
) -> Any:
    colours, placed = _Colours(items, color), _placed(values)
    order = placed[np.argsort(values[placed, 0])]
    labelled = len(order) <= _LABELLED
    names = [plain_text(items[int(row)]) for row in order] if labelled else []
    lines = 1 + max((name.count("\n") for name in names), default=0)
    ax = axes_for(ax, 8, max(3.0, 1 + (0.08 + 0.13 * lines) * len(order)) if labelled else 6)
    ranks = np.arange(len(order))[:: 1 + len(order) // _MARKERS]
    shown = order[ranks]
    if interval is not None:
        lower, upper = interval
        ax.hlines(ranks, lower[shown, 0], upper[shown, 0], colors=colours.rgba[shown], alpha=0.6)
    ax.scatter(values[shown, 0], ranks, c=colours.rgba[shown], s=22 if labelled else 3, zorder=3)
    if labelled:
        ax.set_yticks(ranks, names, fontsize=8)
        ax.set_ylim(-1, len(order))
        ax.grid(axis="y", alpha=0.25)
    ax.set(
        xlabel="position" + (", with 95% interval" if interval else ""),
        ylabel="" if labelled else "rank",
    )
    colours.explain(ax)
    return ax


def _placed(points: Array) -> Array:
    rows = np.flatnonzero(np.isfinite(points[:, 0]))
    if not len(rows):
        raise ValueError("there is no placed item to draw")
    return rows


def plot_map(
    points: Array,
    items: Sequence[Any],
    offsets: Array | None,
    ax: Any,
    color: Any,
    pictures: list[Any] | None,
    labels: bool,
    axes: tuple[int, int],
) -> Any:
    """The root mean square of the `offsets` is half a 95% interval."""
    colours, placed = _Colours(items, color), _placed(points)
    points, rgba = np.asarray(points[placed], float), colours.rgba[placed]
    labelled = labels and len(placed) <= _LABELLED
    names = [plain_text(items[int(row)]) for row in placed] if labelled else []
    # Room enough that the labels cover a small part of the picture.
    side = float(np.clip(np.sqrt(sum(map(len, names))) * 0.4, 7, 20))
    ax = axes_for(ax, side * 1.15, side)
    if len(placed) > _MARKERS:
        _draw_density(ax, points, rgba)
    else:
        if offsets is not None:
            _draw_ellipses(ax, points, offsets[:, placed], rgba)
        ax.scatter(
            *points.T,
            c=rgba,
            s=np.clip(12_000 / len(placed), 2, 30) * min(ax.bbox.width / ax.figure.dpi / 6, 1),
            linewidths=0,
            zorder=3,
            rasterized=len(placed) > 3000,
        )
        ax.margins(0.14 if labelled or pictures else 0.04)
        ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel=f"axis {axes[0] + 1}", ylabel=f"axis {axes[1] + 1}")
    ax.tick_params(labelsize=8)
    colours.explain(ax)
    size = 0.0
    if pictures is not None:
        size = draw_pictures(
            ax, points, [pictures[row] for row in placed], None if color is None else rgba
        )
    if labelled:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # saving the figure warns again
            place_labels(ax, points, names, size)
    return ax
