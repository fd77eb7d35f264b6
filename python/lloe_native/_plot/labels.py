"""Puts each point's label where it covers least."""

from typing import Any

import numpy as np

from .._util.types import Array

# Candidate places: directions, and gaps from the point in lines of text.
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_GAPS = np.array([0.6, 1.5, 2.5, 4, 6, 9, 13])
# In points: the usual size, and the least that journals take.
_FONT_SIZE, _LEAST_FONT_SIZE = 8, 5
# Labels shrink to cover no more than this share of the frame.
_COVERED = 0.12


def _overlap(centres: Array, half: Array, other_centres: Array, other_halves: Array) -> Array:
    """The area that each candidate box shares with the others."""
    depth = half + other_halves - np.abs(centres[:, None] - other_centres)
    return np.asarray(depth.clip(0, 2 * np.minimum(half, other_halves)).prod(axis=2).sum(axis=1))


def place_labels(ax: Any, points: Array, names: list[str], picture_size: float) -> None:
    """`picture_size` is the side in points of what stands at each point; 0 for a marker."""
    figure = ax.figure
    figure.draw_without_rendering()
    spots, frame = ax.transData.transform(points), ax.get_window_extent().get_points()
    texts = [
        ax.text(
            *point, name, fontsize=_FONT_SIZE, ha="center", va="center", in_layout=False, zorder=4
        )
        for point, name in zip(points, names, strict=True)
    ]
    area = sum(text.get_window_extent().size.prod() for text in texts) + 1
    room = _COVERED * np.diff(frame, axis=0).prod() / area
    size = np.clip(_FONT_SIZE * np.sqrt(room), _LEAST_FONT_SIZE, _FONT_SIZE)
    for text in texts:
        text.set_fontsize(size)
    line, radius = size * figure.dpi / 72, picture_size / 2 * figure.dpi / 72
    halves = np.array([text.get_window_extent().size for text in texts]) / 2 + 0.15 * line
    directions = np.tile(np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]), (len(_GAPS), 1))
    gaps = np.repeat(_GAPS, len(_TURNS)) * line
    to_edge = directions / np.abs(directions).max(axis=1, keepdims=True)
    centres = np.full(spots.shape, -1e6)
    # The most crowded choose first; later sweeps let each move away from those that came after it.
    crowding = np.exp(-(((spots[:, None] - spots) / (6 * line)) ** 2).sum(axis=2)).sum(axis=1)
    for i in np.tile(np.argsort(-crowding), 3):
        centres[i] = -1e6
        options = spots[i] + directions * gaps[:, None] + to_edge * (halves[i] + radius)
        outside = (frame[0] - options + halves[i]).clip(0) + (options + halves[i] - frame[1]).clip(
            0
        )
        covered = _overlap(options, halves[i], centres, halves)
        covered += _overlap(
            options, halves[i], spots, np.full(spots.shape, max(radius, 0.45 * line))
        )
        centres[i] = options[(20 * covered / line + 20 * outside.sum(axis=1) + gaps).argmin()]
    to_data = ax.transData.inverted().transform
    ends = to_data(spots.clip(centres - halves, centres + halves))
    for text, centre, point, end in zip(texts, to_data(centres), points, ends, strict=True):
        text.set_position(centre)
        ax.plot(
            *np.column_stack([point, end]),
            color="0.35",
            lw=0.08 * size,
            zorder=2,
            scalex=False,
            scaley=False,
        )
