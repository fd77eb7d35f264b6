"""Draws each item's stimulus in place of its point."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._util.checks import optional
from .._util.labels import listed, positions
from .._util.types import Array

# Of the map's area, the share that the pictures cover; and of its side, the most that one takes.
_COVERED, _LARGEST = 0.3, 0.14
# More pixels than this along a side would only make the file large.
_PIXELS = 256


def pictures_of(items: Sequence[Any], images: Any) -> list[Any]:
    """An array or a path for each item. In a folder, a file's name or stem is its item's label."""
    if isinstance(images, str | os.PathLike):
        readable = optional("PIL.Image", "plot").registered_extensions()
        files = sorted(one for one in Path(images).iterdir() if one.suffix.lower() in readable)
        images = {one.stem: one for one in files} | {one.name: one for one in files}
    if isinstance(images, Mapping):
        places, values = positions(items, images), list(images.values())
        if lacking := [item for item, place in zip(items, places, strict=True) if place < 0]:
            raise ValueError(f"images has no picture of {listed(lacking)}")
        return [values[place] for place in places]
    if len(images) != len(items):
        raise ValueError(f"images has {len(images)} pictures for {len(items)} items")
    return list(images)


def _pixels(picture: Any) -> Array:
    if not isinstance(picture, str | os.PathLike):
        return np.asarray(picture)
    with optional("PIL.Image", "plot").open(picture) as image:
        image.thumbnail((_PIXELS, _PIXELS))
        return np.asarray(optional("PIL.ImageOps", "plot").exif_transpose(image).convert("RGBA"))


def draw_pictures(ax: Any, points: Array, pictures: list[Any], edges: Array | None) -> float:
    """Returns a picture's longer side, in points."""
    boxes = optional("matplotlib.offsetbox", "plot")
    ax.figure.draw_without_rendering()
    side = ax.get_window_extent().size.min() * 72 / ax.figure.dpi
    side *= min(np.sqrt(_COVERED / len(points)), _LARGEST)
    for k, (point, pixels) in enumerate(zip(points, map(_pixels, pictures), strict=True)):
        image = boxes.OffsetImage(pixels, zoom=side / max(pixels.shape[:2]), cmap="gray")
        frame = {} if edges is None else {"edgecolor": edges[k], "linewidth": 1.5}
        box = boxes.AnnotationBbox(image, point, pad=0, frameon=bool(frame), bboxprops=frame)
        box.set(in_layout=False, zorder=3.5)
        ax.add_artist(box)
    return float(side)
