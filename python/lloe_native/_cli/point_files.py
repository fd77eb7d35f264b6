"""Points and vectors as files."""

import itertools
import os
import re
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._io.journal import is_journal
from .._io.output import atomic_file, refuse_overwriting
from .._load import load
from .._native import core
from .._read.headers import Column, heading, read_sheet
from .._read.numbers import numbers_in
from .._util.arrays import dense_matrix, row_blocks
from .._util.checks import distinct_labels, optional
from .._util.labels import as_cell
from .._util.types import PathLike
from ..embedding import Embedding
from ..report import Report

POINTS, PICTURES = (".csv", ".npy"), (".png", ".svg")
_FRACTION = re.compile(r"-?\d*[.,]\d+(e-?\d+)?").fullmatch
# A cell that no usual separator or line break would split.
_PLAIN = re.compile(r'[^",;\t|\r\n]*').fullmatch


def suffix_of(path: PathLike, *allowed: str) -> str:
    """Also checks the folder, so that a long run does not end without a place to write."""
    suffix = os.path.splitext(path)[1].lower()
    if allowed and suffix not in allowed:
        raise ValueError(f"{os.fspath(path)} must end in {' or '.join(allowed)}")
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise FileNotFoundError(f"the folder of {os.fspath(path)} does not exist")
    return suffix


def check_outputs(inputs: list[str | None], *outputs: tuple[str | None, tuple[str, ...]]) -> None:
    for path, suffixes in outputs:
        if path is not None:
            suffix_of(path, *suffixes)
            refuse_overwriting(path, *inputs)
            inputs = [*inputs, path]


def _cell(label: object) -> str:
    text = as_cell(label)
    return text if _PLAIN(text) else '"' + text.replace('"', '""') + '"'


def write_table(header: Iterable[str], rows: Iterable[Iterable[object]], path: PathLike) -> None:
    with atomic_file(path) as file:
        for row in itertools.chain([header], rows):
            file.write((",".join("" if x is None else _cell(x) for x in row) + "\n").encode())


def labels_path(path: PathLike) -> str:
    return f"{os.path.splitext(path)[0]}.labels.csv"


def write_points(result: Embedding, path: PathLike) -> None:
    """As CSV with a label and coordinates in each row; or as .npy, with any labels beside it."""
    binary = suffix_of(path, ".csv", ".npy") == ".npy"
    numbered = result.labels is None or list(map(str, result.labels)) == list(
        map(str, range(len(result)))
    )
    if binary and (not numbered or os.path.exists(labels_path(path))):
        write_table(("label", "row"), zip(result._names(), itertools.count()), labels_path(path))
        print(f"Row by row, the labels are in {labels_path(path)}.")
    with atomic_file(path) as file:
        if binary:
            np.save(file, result.points)
            return
        names, axes = result._names(), range(result.points.shape[1])
        file.write(f"label,{','.join(f'x{axis + 1}' for axis in axes)}\n".encode())
        for first, block in row_blocks(result.points):
            lines = zip(names[first : first + len(block)], core.rows_as_text(block), strict=True)
            file.write("".join(f"{_cell(name)}{row}\n" for name, row in lines).encode())


def read_vectors(path: PathLike) -> Any:
    """A memory-mapped .npy array, or a SciPy sparse matrix from .npz."""
    sparse = suffix_of(path, ".npy", ".npz") == ".npz"
    read = (
        optional("scipy.sparse", "files").load_npz
        if sparse
        else lambda name: np.lib.format.open_memmap(name, "r")
    )
    try:
        return read(os.fspath(path))
    except OSError:
        raise
    except Exception as error:  # damage surfaces as almost any type
        what = (
            "a sparse matrix saved by scipy.sparse.save_npz"
            if sparse
            else "a whole .npy array of numbers"
        )
        raise ValueError(f"{os.fspath(path)} is not {what} ({error})") from error


def read_labelled(path: PathLike) -> tuple[list[str], dict[str, Column], Any]:
    """The labels, from the column of that name or else the first; the other columns; a locator."""
    sheet = read_sheet(path, lambda cells: len(cells) > 1 and "label" in map(heading, cells))
    own = sheet.headings.index("label") if "label" in sheet.headings else 0
    labels = Column.of(sheet.text(own))
    rows = np.flatnonzero(labels.where(bool))
    others = {
        name: Column.of(sheet.text(place).take(rows))
        for place, name in enumerate(sheet.headings)
        if name and place != own
    }
    if not others or not len(rows):
        raise ValueError(f"{sheet.table.name} needs rows with a label and at least one more column")
    names = distinct_labels([labels[row] for row in rows]) or []
    return names, others, lambda row: sheet.locate(int(rows[row]))


def read_features(path: PathLike) -> Any:
    """An array, or a table with a label and numbers in each row."""
    if suffix_of(path) in (".npy", ".npz"):
        return read_vectors(path)
    labels, columns, locate = read_labelled(path)
    if sum(bool(_FRACTION(label)) for label in labels) > len(labels) / 2:
        raise ValueError(
            f"{os.fspath(path)} needs the items' labels, or their numbers, in a column named label"
        )
    numbers = {name: numbers_in(column, locate) for name, column in columns.items()}
    return optional("pandas", "files").DataFrame(numbers, labels)


def where_of(arguments: Namespace) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for name, value in arguments.where:
        where.setdefault(name, []).append(value)
    return where


def read_points(path: PathLike) -> Embedding:
    """A saved Embedding, or points as `write_points` writes them."""
    if is_journal(path):
        raise ValueError(f"{os.fspath(path)} holds answers, not points; `lloe fit -o` makes those")
    with open(path, "rb") as file:
        saved = file.read(2) == b"PK" and suffix_of(path) != ".xlsx"
    if saved:
        model = load(path)
        if not isinstance(model, Embedding):
            raise ValueError(
                f"{os.fspath(path)} is a saved {type(model).__name__}, not an Embedding"
            )
        return model
    if suffix_of(path) == ".npy":
        points = dense_matrix(os.fspath(path), read_vectors(path))
        beside = read_labelled(labels_path(path))[0] if os.path.exists(labels_path(path)) else None
        return Embedding(points, Report(), distinct_labels(beside, len(points)))
    labels, columns, locate = read_labelled(path)
    # Other columns may have been added, or these moved.
    names = [f"x{axis}" for axis in range(1, len(columns) + 1) if f"x{axis}" in columns] or columns
    return Embedding(
        np.column_stack([numbers_in(columns[name], locate) for name in names]), Report(), labels
    )
