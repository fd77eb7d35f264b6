"""The results of `compare_groups` and `learning_curve`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._io.models import Stored, require
from ._plot.charts import plot_learning
from ._util.types import PathLike
from .embedding import Embedding
from .report import Report


@dataclass(repr=False, eq=False)
class GroupComparison:
    """A permutation test of whether groups of participants have the same map."""

    p_value: float
    statistic: float
    n_permutations: int
    sizes: dict[Any, int]  # the participants in each group
    # From the one that differs most: `item`, the `distance` between its positions, and a `p_value`
    # that allows for the number of items.
    items: list[dict[str, Any]]
    maps: dict[Any, Embedding]  # each group's, in one frame
    seed: int

    def save(self, path: PathLike) -> None:
        """Writes a file for `load` at `path`."""
        first = next(iter(self.maps.values()))
        header = vars(self) | {"sizes": list(self.sizes.items()), "maps": first.labels}
        points = np.stack([one.points for one in self.maps.values()])
        Stored({"kind": "groups", "groups": header}, {"points": points}).write(path)

    @classmethod
    def _restore(cls, stored: Stored) -> GroupComparison:
        header = stored.header["groups"]
        sizes, labels = dict(header["sizes"]), header["maps"]
        points = stored.array("points", "f", len(sizes), labels and len(labels), None)
        maps = (Embedding(own, Report(method="compare_groups"), labels) for own in points)
        return cls(**header | {"sizes": sizes, "maps": dict(zip(sizes, maps, strict=True))})

    def __repr__(self) -> str:
        groups = ", ".join(f"{name} ({size:,})" for name, size in self.sizes.items())
        return "\n".join(
            [
                f"Groups, with their participants: {groups}",
                f"The same map: p = {self.p_value:.4f}, from {self.n_permutations:,} permutations",
                "Items that differ most:",
                *(
                    f"  {one['item']}: {one['distance']:.2f} apart, p = {one['p_value']:.4f}"
                    for one in self.items[:5]
                ),
            ]
        )


@dataclass(repr=False, eq=False)
class LearningCurve:
    """Held-out error against the number of answers. Each row has `n_answers`, `error` and
    `standard_error`."""

    measured: list[dict[str, float]]
    projected: list[dict[str, float]]  # for all the answers, and for 2, 4 and 10 times as many
    measure: str
    chance: float
    seed: int

    def plot(self, ax: Any = None) -> Any:
        """Draws the curve on `ax`, or on new Axes, and returns those."""
        return plot_learning(self.measured, self.projected, ax)

    def save(self, path: PathLike) -> None:
        """Writes a file for `load` at `path`."""
        Stored({"kind": "learning curve", "curve": vars(self)}, {}).write(path)

    @classmethod
    def _restore(cls, stored: Stored) -> LearningCurve:
        curve = cls(**stored.header["curve"])
        require(curve.measured and curve.projected, "the curve is empty")
        return curve

    def __repr__(self) -> str:
        lines = [f"Held-out error, by {self.measure}; guessing has {1 - self.chance:.2f}"]
        for rows, word in ((self.measured, ""), (self.projected, "  projected")):
            lines += [
                f"{row['n_answers']:>12,} answers: {row['error']:.4f} ±"
                f" {row['standard_error']:.4f}{word}"
                for row in rows
            ]
        return "\n".join(lines)
