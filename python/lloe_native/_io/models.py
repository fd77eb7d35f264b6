"""Saved models: a zip of .npy arrays and one JSON header. See docs/formats.md."""

from __future__ import annotations

import json
import math
import os
import zipfile
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from .._model.objective import LOSSES, Objective
from .._model.reference import Anchors, Judge, Reference
from .._util.arrays import SparseRows, vectors
from .._util.checks import MAX_ITEMS, one_of
from .._util.resources import require_memory
from .._util.types import Array, PathLike
from ..embedding import Embedding
from ..oracles import METRICS
from ..placer import Placer
from ..report import Report
from .output import atomic_file

_FORMAT, _VERSION = "lloe_native", 1
_SPARSE_PARTS = ("offsets", "columns", "values")


class _NewerError(ValueError):
    pass


def _write(
    path: PathLike, header: dict[str, Any], arrays: dict[str, Any], reference: Reference | None
) -> None:
    if reference is not None:
        header["judge"] = asdict(reference.judge)
        arrays |= {"reference_items": reference.items, "reference_points": reference.points}
        arrays |= {f"anchor_{name}": part for name, part in vars(reference.anchors).items()}
    text = json.dumps(
        {"format": _FORMAT, "version": _VERSION, **header}, default=lambda number: number.item()
    )
    arrays = {name: array for name, array in arrays.items() if array is not None}
    with atomic_file(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def save_embedding(result: Embedding, path: PathLike) -> None:
    report = dict(vars(result.report))
    arrays = {
        "points": result.points,
        "items": result.items,
        "samples": result._samples,
        "item_errors": report.pop("item_errors"),
    }
    header = {
        "kind": "embedding",
        "report": report,
        "labels": result.labels,
        "reference_labels": result._reference_labels,
        "objective": result._objective and asdict(result._objective),
    }
    _write(path, header, arrays, result._reference)


def save_placer(placer: Placer, path: PathLike) -> None:
    rows = placer._rows
    arrays = (
        {f"rows_{part}": getattr(rows, part) for part in _SPARSE_PARTS}
        if isinstance(rows, SparseRows)
        else {"rows": rows}
    )
    header = {"kind": "placer", "metric": placer.metric, "n_features": placer.n_features}
    _write(path, header, arrays, placer._reference)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _array(arrays: dict[str, Array], name: str, kinds: str, *shape: int | None) -> Array:
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    _require(fits and array.dtype.kind in kinds, f"{name} has the wrong type or shape")
    return array


def _within(name: str, array: Array, limit: int) -> Array:
    _require(
        not array.size or (array.min() >= 0 and array.max() < limit), f"{name} is out of range"
    )
    return array


def _offsets(arrays: dict[str, Array], name: str, rows: int, total: int) -> Array:
    offsets = _array(arrays, name, "i", rows + 1)
    _require(
        offsets[0] == 0 and offsets[-1] == total and (offsets[1:] >= offsets[:-1]).all(),
        f"{name} is out of order",
    )
    return offsets


def _reference(header: dict[str, Any], arrays: dict[str, Array]) -> Reference:
    items = _within("reference_items", _array(arrays, "reference_items", "i", None), MAX_ITEMS)
    size = len(items)
    points = _array(arrays, "reference_points", "f", size, None)
    _require(
        size >= 2 and np.isfinite(points).all() and np.ptp(points, axis=0).any(),
        "the reference has no extent",
    )
    viewpoints, order = (
        _within(name, _array(arrays, name, "i", None), size)
        for name in ("anchor_viewpoints", "anchor_order")
    )
    offsets = _offsets(arrays, "anchor_offsets", len(viewpoints), len(order))
    judge = Judge(**header["judge"])
    _require(all(0 <= value < 1e6 for value in vars(judge).values()), "the judge is out of range")
    return Reference(
        items,
        points,
        Anchors(viewpoints, offsets, order, _array(arrays, "anchor_tied", "u", len(order))),
        judge,
    )


def _embedding(header: dict[str, Any], arrays: dict[str, Array]) -> Embedding:
    points = _array(arrays, "points", "f", None, None)
    size, dimension = points.shape
    labels, objective = header["labels"], header["objective"] and Objective(**header["objective"])
    items = _array(arrays, "items", "i", size) if "items" in arrays else None
    reference = _reference(header, arrays) if "judge" in header else None
    _require(
        dimension and (labels is None or len(labels) == size), "the labels do not match the points"
    )
    _require(
        objective is None or (objective.loss in LOSSES and 0 < objective.scale < math.inf),
        "the loss is unknown",
    )
    if reference is not None:
        _require(reference.dimension == dimension, "the reference does not match the points")
        _within("reference_items", reference.items, size if items is None else MAX_ITEMS)
    known = {field.name for field in fields(Report)}
    report = {name: value for name, value in header["report"].items() if name in known}
    return Embedding(
        points,
        Report(**report, item_errors=_array(arrays, "item_errors", "f", None)),
        labels,
        items,
        _reference=reference,
        _reference_labels=header["reference_labels"],
        _objective=objective,
        _samples=(
            _array(arrays, "samples", "f", None, size, dimension) if "samples" in arrays else None
        ),
    )


def _placer(header: dict[str, Any], arrays: dict[str, Array]) -> Placer:
    reference, width = _reference(header, arrays), int(header["n_features"])
    size, metric = len(reference.items), one_of("metric", header["metric"], METRICS)
    rows: Array | SparseRows
    if "rows" in arrays:
        rows = _array(arrays, "rows", "biuf", size, width)
    else:
        columns = _within("rows_columns", _array(arrays, "rows_columns", "i", None), width)
        offsets = _offsets(arrays, "rows_offsets", size, len(columns))
        rows = SparseRows(offsets, columns, _array(arrays, "rows_values", "f", len(columns)), width)
    return Placer(reference, vectors("the placer's vectors", rows, metric), metric)


def load(path: PathLike) -> Embedding | Placer:
    """Reads what `Embedding.save` or `Placer.save` wrote. It runs nothing from the file."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                require_memory(sum(entry.file_size for entry in archive.infolist()), "the model")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            header = json.loads(arrays["header"].tobytes())
            _require(header["format"] == _FORMAT, "its header is of another format")
            if header["version"] > _VERSION:
                raise _NewerError(
                    f"{os.fspath(path)} has format version {header['version']}, from a newer "
                    f"lloe_native; this one reads up to version {_VERSION}. Upgrade to load it"
                )
            if header["kind"] == "placer":
                return _placer(header, arrays)
            return _embedding(header, arrays)
        except (_NewerError, MemoryError):
            raise
        except Exception as error:  # damage surfaces as almost any type, from zipfile to json
            raise ValueError(
                f"{os.fspath(path)} is truncated, damaged or not a saved model"
                f" ({type(error).__name__}: {error})"
            ) from error
