"""What a study hands out besides its map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._plot.charts import plot_learning
from .._util import checks
from .._util.types import Array


@dataclass(frozen=True, repr=False, eq=False)
class Questions:
    """A batch. A row of `items` has any anchor, and then the options in the order to show."""

    ids: Array
    items: Array
    kind: str
    labels: list[Any] | None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def _header(self) -> list[str]:
        anchor = ["anchor"] * (self.kind != "odd_one_out")
        return ["id", *anchor, *(f"option_{k}" for k in range(self.items.shape[1] - len(anchor)))]

    def _rows(self) -> list[list[Any]]:
        names = self.items if self.labels is None else np.array(self.labels, object)[self.items]
        return [
            [number, *row] for number, row in zip(self.ids.tolist(), names.tolist(), strict=True)
        ]

    def to_frame(self) -> Any:
        """Returns a pandas DataFrame of `id`, any `anchor` and `option_0`, …, as labels."""
        return checks.optional("pandas", "files").DataFrame(self._rows(), columns=self._header)

    def __repr__(self) -> str:
        return f"Questions: {len(self):,} of kind {self.kind}"


class History(list[dict[str, float]]):
    """A row for each batch: `n_answers` so far, `held_out_error` and its `standard_error`."""

    def plot(self, ax: Any = None) -> Any:
        """Draws the error against the answers on `ax`, or on new Axes, and returns those."""
        if not self:
            raise ValueError("the study has too few answers for a history")
        return plot_learning([row | {"error": row["held_out_error"]} for row in self], [], ax)
