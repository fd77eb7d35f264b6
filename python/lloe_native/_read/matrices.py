"""A sheet that is a square or triangular matrix of ratings."""

from dataclasses import replace

import numpy as np

from .._util.labels import from_cell
from ..comparisons import Comparisons, Reading
from .headers import Column, Sheet
from .layouts import RATINGS, Options, known_layouts
from .numbers import numbers_in


def read_matrix(sheet: Sheet, options: Options) -> Comparisons | None:
    """None if the sheet is a list of answers instead."""
    places, count = (
        [k for k, name in enumerate(sheet.headers) if name],
        len(sheet.table) - sheet.start,
    )
    if (
        options.columns is not None
        or options.kind not in (None, *RATINGS)
        or not places
        or known_layouts(sheet.headers)
    ):
        return None
    condensed = len(sheet.headers) == 1 and options.kind is not None
    if not condensed and (len(places) < 3 or count > 3 * len(places)):
        return None
    corner = max(places[0] - 1, 0) if sheet.named else places[0]
    first, names = Column.of(sheet.text(corner)), {k: from_cell(sheet.headers[k]) for k in places}
    rows = np.flatnonzero(first.where(bool))
    down = [first[row] for row in rows]
    across = {k: name for k, name in names.items() if k != corner}
    # A triangle without its diagonal lacks one item on each side.
    labelled = (
        sheet.named and len(set(down) & set(across.values())) >= max(len(down), len(across), 3) - 1
    )
    if not labelled:
        across, rows = (
            names,
            np.flatnonzero([any(row) for row in sheet.table.rows(sheet.start + np.arange(count))]),
        )
        down = list(names.values())
        if not (condensed or (options.kind and len(rows) == len(across) > 3)):
            return None
    values = np.column_stack(
        [
            numbers_in(
                Column.of(sheet.text(k).take(rows)), lambda row: sheet.locate(int(rows[row]))
            )
            for k in across
        ]
    )

    labels = list(dict.fromkeys([*across.values(), *down]))
    if len(set(down)) < len(down) or len(set(across.values())) < len(across):
        raise ValueError(f"the matrix in {sheet.table.name} has a label twice")
    matrix = values[:, 0]
    if not condensed:
        matrix, numbers = (
            np.full((len(labels),) * 2, np.nan),
            {label: k for k, label in enumerate(labels)},
        )
        matrix[
            np.ix_([numbers[one] for one in down], [numbers[one] for one in across.values()])
        ] = values
    if options.kind is None and not (matrix.diagonal() == 0).all():
        raise ValueError(
            f"{sheet.table.name} is a matrix: give kind, as dissimilarity or similarity"
        )
    study = Comparisons.from_dissimilarities(
        matrix, similarity=options.kind == "similarity", labels=None if condensed else labels
    )
    return replace(study, reading=Reading({"a matrix": options.kind or "dissimilarity"}, {}))
