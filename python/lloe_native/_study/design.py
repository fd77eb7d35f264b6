"""What a study asks about, as its journal stores it."""

import io
import json
import numbers
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._embed.learner import KINDS, Learner
from .._io.journal import Row
from .._model import kinds
from .._model.features import FeatureRows, Features
from .._util import checks
from .._util.labels import label_text
from .._util.resources import require_memory
from .._util.types import Array

MOST_OPTIONS = 100
_USUAL_OPTIONS = {"triplet": 2, "odd_one_out": 3, "ranking": 8}
# The features are stored in parts of so many bytes, far below SQLite's limit on a value.
_PART = 2**24


@dataclass(frozen=True)
class Design:
    n_items: int
    labels: list[Any] | None
    n_components: int
    seed: int
    kind: str = "triplet"
    n_options: int = 2
    key: str | None = None
    features: str | None = None  # their digest
    columns: list[str] | None = None

    @classmethod
    def checked(
        cls, items: Any, n_components: int, kind: str, n_options: int | None, key: Any, seed: int
    ) -> Design:
        counted = isinstance(items, numbers.Number)
        if isinstance(items, str) or not (counted or np.iterable(items)):
            raise TypeError(f"items must be a count or a list of labels, not {items!r}")
        labels = None if counted else checks.distinct_labels(items)
        size = checks.item_count(items if labels is None else len(labels))
        # Labels come back from files as text.
        checks.distinct_labels(labels and list(map(label_text, labels)))
        kind = checks.one_of(
            "kind", kind.replace("-", "_") if isinstance(kind, str) else kind, KINDS
        )
        most = 2 if kind == "triplet" else min(MOST_OPTIONS, size - (kind == "ranking"))
        options = min(_USUAL_OPTIONS[kind], most) if n_options is None else n_options
        options = checks.whole_number(
            f"n_options, for {kind},", options, 3 if kind == "odd_one_out" else 2, most
        )
        dimension = checks.components(n_components)
        require_memory(200 * size * dimension, f"a study of {size:,} items")
        return cls(size, labels, dimension, seed, kind, options, None if key is None else str(key))

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Design:
        return cls(
            **{field.name: settings[field.name] for field in fields(cls) if field.name in settings}
        )

    @property
    def form(self) -> int:
        return kinds.ODD if self.kind == "odd_one_out" else kinds.RANKING

    @property
    def anchors(self) -> int:
        return int(self.form == kinds.RANKING)

    @property
    def width(self) -> int:
        return self.anchors + self.n_options

    def learner(self, features: Features | None = None) -> Learner:
        return Learner(self.n_items, self.n_components, self.kind, self.width, features, self.seed)

    def record(self) -> Row:
        return 0, "settings", json.dumps(vars(self)).encode()

    def require_same(self, given: Design, name: str) -> None:
        """A key or features that are left out stand for the stored ones."""
        texts = [one.labels and list(map(label_text, one.labels)) for one in (self, given)]
        differences = {
            "other items, or the same in another order": self.n_items != given.n_items
            or (given.labels is not None and texts[0] != texts[1]),
            f"n_components={self.n_components}": self.n_components != given.n_components,
            f"kind={self.kind!r}": self.kind != given.kind,
            f"n_options={self.n_options}": self.n_options != given.n_options,
            f"the key {self.key!r}": given.key not in (None, self.key),
            "other features, or none": given.features not in (None, self.features),
        }
        if found := next((what for what, differs in differences.items() if differs), None):
            raise ValueError(
                f"the study {name} has {found}. Study.open goes on with it as it is; or use a new"
                " file"
            )


def array_bytes(array: Array) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def array_from(data: bytes) -> Array:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def feature_records(rows: FeatureRows) -> list[Row]:
    require_memory(24 * np.prod(rows.values.shape, dtype=float), "the features")
    data = array_bytes(rows.dense())
    return [
        (k, "features", data[k * _PART : (k + 1) * _PART]) for k in range(1 + len(data) // _PART)
    ]


def stored_features(records: list[Row], design: Design, name: str) -> FeatureRows:
    try:
        return FeatureRows(array_from(b"".join(data for *_, data in records)), design.columns)
    except ValueError, EOFError:
        raise ValueError(
            f"the features in the study {name} are damaged; give them to Study again"
        ) from None
