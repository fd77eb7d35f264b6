"""The result of `embed`, `fit` and `place`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any

import numpy as np

from ._io.models import Stored, require
from ._model.choices import Choices, View
from ._model.features import FeatureMap
from ._model.kinds import MOST_UNORDERED
from ._model.noise import Noise
from ._model.objective import LOSSES, Objective
from ._model.probability import Predictor
from ._model.reference import Reference
from ._place.from_comparisons import from_comparisons, objective_of
from ._place.from_oracle import from_oracle
from ._plot.charts import plot_curve, plot_weights
from ._plot.maps import plot_map, plot_scale
from ._plot.pictures import pictures_of
from ._read.studies import as_comparisons
from ._util.arrays import dense_matrix
from ._util.checks import one_of, optional
from ._util.labels import by_column_name, index_labels, listed, numbers_of, positions
from ._util.procrustes import Similarity
from ._util.progress import Progress
from ._util.resources import using_threads
from ._util.student import t_bound
from ._util.types import Array, PathLike
from .comparisons import Comparisons
from .oracles import METRICS, Oracle, VectorOracle, as_oracle
from .placer import Placer
from .report import Report, warn_unplaced

# What placement needs of a fit's objective.
_STORED = ("loss", "ridge", "lapse", "scale")


@dataclass(repr=False, eq=False)
class Embedding:
    """Points for some items, with a report on how good they are. A NaN row is an unplaced item."""

    points: Array
    report: Report
    labels: list[Any] | None = None
    items: Array | None = None  # of a `place` result: the item in each row
    _: KW_ONLY
    _reference: Reference | None = None
    _reference_labels: list[Any] | None = None
    _objective: Objective | None = None
    _predictor: Predictor = field(default_factory=Predictor)
    _samples: Array | None = None
    _function: FeatureMap | None = None
    _metric: str = "euclidean"  # of the vectors that were embedded, and so of a bare array

    @property
    def weights(self) -> Array | None:
        """After `individual=True`: a row for each of `report.participants`, a column for each axis.

        A participant's squared distance is the sum of the axes' squared differences times these.
        """
        return self._predictor.weights if self._predictor.participants else None

    @property
    def reference_items(self) -> Array:
        """The only old items that placement asks an oracle about."""
        return self._guide()[0].items

    def _guide(self) -> tuple[Reference, list[Any] | None]:
        """The reference and its labels. A fitted map serves as its own."""
        reference = self._reference
        if reference is None:
            items = np.flatnonzero(np.isfinite(self.points[:, 0])).astype(np.int32)
            error = self.report.held_out_error if self.report.n_held_out else 0.05
            noise = Noise(max(error, 0.005), max(2 * error, 0.01), error / 4)
            reference = Reference(items, self.points[items], noise)
        if self.labels is None or self.items is not None:
            return reference, self._reference_labels
        return reference, [self.labels[item] for item in reference.items]

    def _names(self) -> Sequence[Any]:
        if self.labels is not None:
            return self.labels
        return range(len(self.points)) if self.items is None else list(self.items.tolist())

    def _points_named(self, names: Sequence[Any]) -> Array:
        """With NaN for a name that this embedding lacks."""
        own = self._names()
        if isinstance(names, range) and isinstance(own, range):
            rows = np.arange(len(names))
            rows[len(own) :] = -1
        else:
            rows = positions(names, own)
        points = (
            np.array(self.points[rows], float)
            if len(own)
            else np.empty((len(rows), self.points.shape[1]))
        )
        points[rows < 0] = np.nan
        return points

    def _points_of(self, study: Comparisons) -> Array:
        """For each of the study's items. Those of a study without labels are row numbers."""
        if study.labels is None and self.items is None and self.labels is not None:
            return Embedding(self.points, self.report)._points_of(study)
        return self._points_named(range(study.n_items) if study.labels is None else study.labels)

    def place(
        self,
        source: Any,
        items: Any,
        *,
        max_comparisons: int | None = None,
        journal: PathLike | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Embedding:
        """Places items in this embedding's frame, each by itself. Threads may call this at once.

        Args:
            source: An oracle or `Comparisons` in which the old items keep their numbers or labels.
            items: Their labels, or their numbers if the source has no labels.
            max_comparisons, journal, n_jobs, progress: As for `embed`.

        Returns:
            An Embedding of `items`, in that order.
        """
        reference, reference_labels = self._guide()
        objective = self._objective or objective_of(reference)
        source = _oracle_or_comparisons(source, self._objective is not None, self._metric)
        collected = isinstance(source, Comparisons)
        size = (
            max(source.n_items, _beyond(items))
            if collected and source.labels is None
            else source.n_items
        )
        numbers = numbers_of("items", items, source.labels, size)
        with using_threads(n_jobs):
            if isinstance(source, Comparisons):
                if max_comparisons is not None or journal is not None:
                    raise ValueError(
                        "max_comparisons and journal apply to an oracle, not to comparisons"
                    )
                source = as_comparisons(source, n_items=size)
                points, report = from_comparisons(
                    source, self._points_of(source), numbers, objective
                )
            else:
                members = _members_in(source, reference, reference_labels)
                points, report = from_oracle(
                    source,
                    reference,
                    members,
                    numbers,
                    max_comparisons,
                    journal,
                    Progress(progress),
                )
        labels = None if source.labels is None else [source.labels[item] for item in numbers]
        result = Embedding(
            points,
            report,
            labels,
            numbers,
            _reference=reference,
            _reference_labels=reference_labels,
            _objective=self._objective,
            _predictor=self._predictor,
            _metric=self._metric,
        )
        return finished(result)

    def transform(self, features: Any, *, n_jobs: int | None = None) -> Array:
        """Returns a point for each row of new items' features, with no question.

        It is the learnt function alone. An item that was fitted also has an offset in `points`.
        """
        if self._function is None:
            raise ValueError("transform needs a result that was made with features")
        features = by_column_name("features", features, self._function.columns)
        with using_threads(n_jobs):
            if np.ndim(features) == 1:
                return np.asarray(self._function(np.asarray(features)[None])[0])
            return self._function(features)

    def placer(self, oracle: Any) -> Placer:
        """Prepares the reference for placing new vectors.

        Args:
            oracle: The VectorOracle, or the array, that was embedded. Vectors that order the
                reference's items otherwise than the points do are refused.

        Returns:
            A Placer, which holds the reference's rows of those vectors.
        """
        oracle, (reference, labels) = as_oracle(oracle, self._metric), self._guide()
        if not isinstance(oracle, VectorOracle):
            raise TypeError(
                f"a placer needs a VectorOracle, not a {type(oracle).__name__}; use place"
            )
        rows = oracle.data[_members_in(oracle, reference, labels)]
        placer = Placer(reference, rows, oracle.metric, oracle._columns)
        with using_threads(None):
            placer._require_agreement(self.report.held_out_error)
        return placer

    def score(self, comparisons: Any) -> float:
        """Returns the share of the choices that the points predict. Items are matched by label.

        A ranking of several items counts by the share of its pairs that are in order.
        """
        study = as_comparisons(comparisons)
        if not len(study.rows):
            raise ValueError("there is no usable answer to score")
        points = self._points_of(study)
        named = np.bincount(study.rows.ravel(), minlength=study.n_items) > 0
        names = study._names(np.flatnonzero(named & np.isnan(points[:, 0])))
        if len(names) == named.sum():
            raise ValueError(f"none of the comparisons' items has a point here: {listed(names)}")
        if names:
            warnings.warn(
                f"answers about items without a point count as wrong: {listed(names)}", stacklevel=2
            )
        choices, view = self._applied(study, points)
        with using_threads(None):
            return choices.agreement(view).share

    def _applied(self, study: Comparisons, points: Array) -> tuple[Choices, View]:
        return self._predictor.applied(study._choices, study.participants, points)

    def _log_probabilities(self, comparisons: Any) -> Array:
        study = as_comparisons(comparisons)
        if not study._choices.have_likelihood.all():
            raise ValueError(
                f"ratings, neighbour lists and over {MOST_UNORDERED} picks in no order have no"
                " probability; use score"
            )
        if not self._predictor.sharpness > 0:
            raise ValueError(
                "this map has no probabilities: they need a fit to enough choices, by release 0.2"
                " or later"
            )
        with using_threads(None):
            return self._predictor.log_probabilities(*self._applied(study, self._points_of(study)))

    def predict_proba(self, comparisons: Any) -> Array:
        """Returns each answer's probability; NaN if it names an item without a point."""
        return np.asarray(np.exp(self._log_probabilities(comparisons)))

    def log_likelihood(self, comparisons: Any) -> float:
        """Returns the sum of the answers' natural log probabilities."""
        return float(self._log_probabilities(comparisons).sum())

    def align(self, target: Any) -> Embedding:
        """Returns a copy moved, turned, mirrored and scaled onto an Embedding or an array."""
        if isinstance(target := as_points(target), Embedding):
            goal = target._points_named(self._names())
        else:
            goal = dense_matrix("target", target)
            if len(goal) != len(self.points):
                raise ValueError(f"target has {len(goal)} rows for {len(self.points)} items")
        move = Similarity.between(self.points, goal)
        if not move.scale > 0:
            raise ValueError("the target's points are all the same")
        reference, objective = self._reference, self._objective
        return replace(
            self,
            points=move(self.points),
            _reference=reference and replace(reference, points=move(reference.points)),
            _objective=objective and replace(objective, scale=objective.scale / move.scale),
            _predictor=self._predictor.after(move, self.points.shape[1])
            if objective
            else self._predictor,
            _function=self._function and self._function.after(move),
            _samples=None if self._samples is None else move(self._samples),
        )

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Returns the lower and upper bounds of each coordinate: t intervals from the bootstrap."""
        if self._samples is None:
            raise ValueError("intervals need a fit with n_bootstrap, such as n_bootstrap=200")
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, not {level!r}")
        offsets = self._offsets(level)
        counts = np.isfinite(offsets).sum(axis=0)
        reach = np.sqrt(np.nansum(offsets**2, axis=0) / np.where(counts > 0, counts, np.nan))
        return self.points - reach, self.points + reach

    def _offsets(self, level: float) -> Array:
        """Of the refits, stretched so that their root mean square is half an interval.

        A bootstrap of few participants is too narrow, and its width is itself uncertain.
        """
        assert self._samples is not None
        units = self.report.n_resampled
        stretch = t_bound(level, units - 1) * math.sqrt(units / (units - 1))
        return np.asarray((self._samples - self.points) * stretch)

    def plot(
        self,
        ax: Any = None,
        color: Any = None,
        *,
        images: Any = None,
        labels: bool = True,
        axes: tuple[int, int] = (0, 1),
    ) -> Any:
        """Draws a map, or a scale.

        Args:
            ax: The Axes to draw on; by default new ones.
            color: A group or a number for each item, as a sequence or a mapping from labels.
            images: Pictures to draw in place of a map's points: arrays or paths, as a sequence or a
                mapping from labels; or a folder of files that are named by label.
            labels: Whether to name the items of a map, if there are up to 150.
            axes: The two axes of a map to draw, from 0.

        Returns:
            The matplotlib Axes.
        """
        dimension = self.points.shape[1]
        if dimension == 1:
            if images is not None:
                raise ValueError("images need a map of two or more dimensions")
            interval = None if self._samples is None else self.interval()
            return plot_scale(self.points, self._names(), interval, ax, color)
        if len(set(axes)) != 2 or len(axes) != 2 or not set(axes) <= set(range(dimension)):
            raise ValueError(f"axes must be two different numbers below {dimension}, not {axes!r}")
        offsets = None if self._samples is None else self._offsets(0.95)[..., list(axes)]
        pictures = None if images is None else pictures_of(self._names(), images)
        return plot_map(
            self.points[:, list(axes)], self._names(), offsets, ax, color, pictures, labels, axes
        )

    def plot_dimensions(self, ax: Any = None) -> Any:
        """Draws the cross-validated fit by dimension on `ax`, or new Axes, and returns those."""
        return plot_curve(self.report.dimension_curve, self.points.shape[1], ax)

    def plot_weights(self, ax: Any = None) -> Any:
        """Draws each participant's weights on `ax`, or on new Axes, and returns those."""
        if self.weights is None:
            raise ValueError("weights need a fit with individual=True")
        return plot_weights(self.weights, self._predictor.participants, ax)

    def to_frame(self) -> Any:
        """Returns a pandas DataFrame with a row for each item, indexed by label."""
        pandas = optional("pandas", "files")
        columns = [f"x{axis + 1}" for axis in range(self.points.shape[1])]
        return pandas.DataFrame(
            np.array(self.points), pandas.Index(self._names(), name="label"), columns
        )

    def save(self, path: PathLike) -> None:
        """Writes a file for `load` at `path`. It holds none of the oracle's data."""
        report = dict(vars(self.report))
        arrays = {"points": self.points, "items": self.items, "samples": self._samples}
        stored = Stored({"kind": "embedding"}, arrays | {"item_errors": report.pop("item_errors")})
        objective = self._objective and {name: getattr(self._objective, name) for name in _STORED}
        stored.header.update(report=report, objective=objective, metric=self._metric)
        self._predictor.store(stored)
        stored.header.update(labels=self.labels, reference_labels=self._reference_labels)
        if self._reference is not None:
            self._reference.store(stored)
        if self._function is not None:
            self._function.store(stored)
        stored.write(path)

    @classmethod
    def _restore(cls, stored: Stored) -> Embedding:
        header, points = stored.header, stored.array("points", "f", None, None)
        (size, dimension), labels = points.shape, header["labels"]
        require(dimension and (labels is None or len(labels) == size), "the labels do not match")
        known = {field.name for field in fields(Report)}
        report = Report(**{name: x for name, x in header["report"].items() if name in known})
        report.item_errors = stored.array("item_errors", "f", None)
        result = cls(points, report, labels, _reference_labels=header["reference_labels"])
        result._metric = one_of("metric", header.get("metric", "euclidean"), METRICS)
        if "items" in stored.arrays:
            result.items = stored.array("items", "i", size)
        if "samples" in stored.arrays:
            result._samples = stored.array("samples", "f", None, size, dimension)
            if "n_resampled" not in header["report"]:  # version 1
                people = len(report.participants)
                report.n_resampled = people if people > 1 else max(report.n_comparisons, 2)
            require(report.n_resampled >= 2, "the bootstrap has too few units")
        if header["objective"]:
            result._objective = objective = Objective(
                **{name: header["objective"][name] for name in _STORED}
            )
            require(objective.loss in LOSSES and 0 < objective.scale < np.inf, "an unknown loss")
        result._predictor = Predictor.restore(stored, dimension)
        if "features" in header:
            result._function = FeatureMap.restore(stored, dimension)
        if "judge" in header:
            result._reference = reference = Reference.restore(stored)
            inside = result.items is not None or reference.items.max() < size
            require(inside and reference.dimension == dimension, "the reference does not match")
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype) if copy else np.asarray(self.points, dtype)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return (
            f"Embedding of {len(self):,} items in {self.points.shape[1]}"
            f" dimensions\n{self.report!r}"
        )


def as_points(source: Any) -> Any:
    """A DataFrame with labels as an Embedding, so that its rows are matched by them."""
    labels = index_labels(source)
    return (
        source
        if labels is None
        else Embedding(dense_matrix("the points", source), Report(), labels)
    )


def finished(result: Embedding, unplaced_rows: Array | None = None) -> Embedding:
    """Names the unplaced items, and warns of them and of a map no better than chance."""
    report = result.report
    if unplaced_rows is None:
        unplaced_rows = np.flatnonzero(np.isnan(result.points[:, 0]))
    names = result._names() if len(unplaced_rows) else []
    report.unplaced = [names[row] for row in unplaced_rows.tolist()]
    warn_unplaced(report.unplaced)
    if report._like_guessing:
        warnings.warn("the points predict held-out answers no better than chance", stacklevel=3)
    return result


def _oracle_or_comparisons(source: Any, fitted: bool, metric: str) -> Oracle | Comparisons:
    if isinstance(source, Oracle | Comparisons):
        return source
    # As in `fit`, integers in three columns are triplets; as in `embed`, other arrays are vectors.
    if isinstance(source, list | np.ndarray):
        source = np.asarray(source)
        if source.dtype.kind in "iu" and source.shape[1:] == (3,):
            if not fitted:
                raise ValueError(
                    "integers in three columns are ambiguous: pass VectorOracle(array) or"
                    " Comparisons.from_triplets(array)"
                )
            return Comparisons.from_triplets(source)
    return as_oracle(source, metric)


def _beyond(items: Any) -> int:
    numbers = np.asarray(items)
    return int(numbers.max(initial=-1)) + 1 if numbers.dtype.kind == "i" else 0


def _members_in(oracle: Oracle, reference: Reference, labels: list[Any] | None) -> Array:
    """The reference's item numbers in this oracle."""
    if labels is not None and oracle.labels is not None:
        members = positions(labels, oracle.labels)
        if members.min() < 0:
            raise ValueError(
                f"the oracle lacks the reference's item {labels[int(members.argmin())]!r}"
            )
        return members.astype(np.int32)
    if reference.items.max() >= oracle.n_items:
        raise ValueError(
            f"the oracle has {oracle.n_items} items, but the reference includes item "
            f"{reference.items.max()}: old items must keep their numbers, with new ones after them"
        )
    return reference.items
