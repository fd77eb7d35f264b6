"""The similarity transformation that takes one set of points nearest to another."""

from dataclasses import dataclass

import numpy as np

from .types import Array


def widened(points: Array, width: int) -> Array:
    missing = width - points.shape[-1]
    return np.pad(points, [(0, 0)] * (points.ndim - 1) + [(0, missing)]) if missing else points


@dataclass(frozen=True)
class Similarity:
    rotation: Array  # may reflect
    scale: float
    shift: Array

    @classmethod
    def between(cls, source: Array, target: Array) -> Similarity:
        """By the rows that are finite in both. The narrower points get columns of zeros."""
        width = max(source.shape[1], target.shape[1])
        both = np.isfinite(source).all(axis=1) & np.isfinite(target).all(axis=1)
        if both.sum() < 2:
            raise ValueError("the two sets of points share fewer than two placed items")
        source, target = (
            widened(np.asarray(points[both], float), width) for points in (source, target)
        )
        means = source.mean(axis=0), target.mean(axis=0)
        source -= means[0]
        target -= means[1]
        left, values, right = np.linalg.svd(source.T @ target)
        rotation, scale = left @ right, float(values.sum() / (np.vdot(source, source) or 1))
        return cls(rotation, scale, means[1] - scale * means[0] @ rotation)

    def __call__(self, points: Array) -> Array:
        return np.asarray(
            widened(points, len(self.shift)) @ (self.scale * self.rotation) + self.shift
        )
