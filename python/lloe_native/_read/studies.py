"""`read_comparisons`: a study's exports, or a journal."""

import glob
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._io.journal import is_journal, read_journal
from .._io.tables import is_frame
from .._util import checks
from .._util.checks import optional
from .._util.labels import listed, natural_order
from ..comparisons import Comparisons, joined
from .answers import decode
from .decoded import Decoded
from .headers import Column, heading, read_sheet
from .journals import journal_comparisons
from .layouts import WIDTHS, Options, find_layout, known_layouts
from .matrices import read_matrix


def read_comparisons(
    source: Any,
    *,
    kind: str | None = None,
    columns: Sequence[str | int] | None = None,
    participant: str | int | None = None,
    where: Mapping[str, Any] | None = None,
    header: bool | None = None,
    answers: Sequence[Any] | None = None,
    n_chosen: int | None = None,
    skip_invalid: bool = False,
    ignore_case: bool | None = None,
    encoding: str = "utf-8-sig",
) -> Comparisons:
    """Reads a study's answers. Print the result to see how they were understood.

    Args:
        source: A path, a list of paths, a glob pattern, a DataFrame or an Arrow table.
        kind, columns: Needed unless the header is a known layout; see docs/studies.md.
        participant: The column that says who answered; common names are found by themselves.
            Among several files without one, each file is a participant.
        where: Keeps the rows whose cells have these values, such as {"sampleSet": "train"}.
        header: Whether there is one; by default unless the first row is all numbers. Without
            one, the columns are 0, 1, …
        answers: The codes for the first, second, … option, such as ["f", "j"].
        n_chosen: For rankings in which only so many were picked, and the rest are in no order.
        skip_invalid: Whether to leave out, and count, answers that are none of their options.
        ignore_case: Whether labels that differ only by case are one item; by default an error.
        encoding: Of a text file.

    Returns:
        The usable answers, whose labels are text.
    """
    if kind is not None:
        spelt = (
            heading(kind)
            .removesuffix("s")
            .replace("neighbour", "neighbor")
            .replace("neighbor", "neighbors")
        )
        kind = checks.one_of("kind", spelt.replace("tie", "ty"), WIDTHS)
    for name, value in (("columns", columns), ("answers", answers)):
        if isinstance(value, str | Mapping):
            raise TypeError(f"{name} must be a list, in the order that the kind gives")
    if header is not None and not isinstance(header, bool):
        raise TypeError(f"header must be True, False or None, not {header!r}")
    if n_chosen is not None and kind != "ranking":
        raise ValueError('n_chosen applies to kind="ranking"')
    codes = [] if answers is None else list(map(str, answers))
    options = Options(
        kind,
        None if columns is None else list(columns),
        participant,
        dict(where or {}),
        codes,
        n_chosen,
        skip_invalid,
        ignore_case,
        header,
    )

    found = _read(*sources_of(source), options, encoding)
    if any(isinstance(one, Decoded) for one in found):  # the text would double the peak of memory
        optional("pyarrow", "files").default_memory_pool().release_unused()
    return joined([one.comparisons() if isinstance(one, Decoded) else one for one in found])


def _read(
    sources: list[Any], owners: list[str] | None, options: Options, encoding: str
) -> list[Comparisons | Decoded]:
    """Files of one layout are decoded together, so that their answers are read in one way."""
    studies: list[Comparisons | Decoded] = []
    alike, where, header = defaultdict(list), options.where, options.header
    for one, owner in zip(sources, owners or [""], strict=True):
        if not is_frame(one) and is_journal(one):
            if options.columns or options.participant or where:
                raise ValueError("a journal has no columns to choose from")
            studies.append(journal_comparisons(read_journal(one)))
            if options.kind not in (None, studies[-1].kind):
                raise ValueError(
                    f"the journal holds {studies[-1].kind} answers, not {options.kind}"
                )
        elif (
            matrix := read_matrix(
                sheet := read_sheet(one, options.is_header, header, encoding), options
            )
        ) is not None:
            studies.append(matrix.answered_by(owner) if owners else matrix)
        else:
            layout = find_layout(sheet, options)
            form = layout.kind, layout.answer is None, tuple(layout.codes), layout.listed
            alike[form, WIDTHS[layout.kind] and len(layout.items)].append((layout, owner))
    filled = [[pair for pair in group if len(pair[0].rows)] for group in alike.values()]
    for group in filter(None, filled):
        layouts, names = map(list, zip(*group, strict=True))
        studies.append(decode(layouts, names if owners else None, options))
    if not studies and where and len(sheet.table) > sheet.start:
        held = (
            f"{name} has {listed(Column.of(sheet.text(sheet.find(name))).values)}" for name in where
        )
        raise ValueError(f"no row of {sheet.table.name} has {dict(where)}; {'; '.join(held)}")
    if not studies:
        raise ValueError(f"{sheet.table.name} has no rows under its header")
    return studies


def sources_of(source: Any) -> tuple[list[Any], list[str] | None]:
    """With a name for each, unless there is just the one path or frame."""
    if is_frame(source) or (
        isinstance(source, str | os.PathLike)
        and (os.path.exists(source) or not glob.has_magic(os.fspath(source)))
    ):
        return [source], None
    paths = []
    for one in [source] if isinstance(source, str | os.PathLike) else source:
        if not isinstance(one, str | os.PathLike):
            raise TypeError(
                "source must be a path, a list of paths or a DataFrame; for arrays, use"
                " Comparisons.from_triplets"
            )
        found = [] if os.path.exists(one := os.fspath(one)) else glob.glob(one, recursive=True)
        paths += natural_order(found) or [one]
    if not paths or len(set(map(os.path.realpath, paths))) < len(paths):
        raise ValueError("source must name at least one file, and none twice")
    # The shortest names that differ: sub-01/data.csv and sub-02/data.csv have one stem.
    names = [
        Path(path).stem
        if Path(path).suffix not in (".gz", ".zip", ".bz2", ".xz", ".zst")
        else Path(Path(path).stem).stem
        for path in paths
    ]
    if len(set(names)) < len(names):
        root = os.path.commonpath(list(map(os.path.abspath, paths)))
        names = [os.path.relpath(path, root) for path in paths]
    return paths, names


def has_known_layout(frame: Any) -> bool:
    return is_frame(frame) and bool(known_layouts(list(frame.columns)))


def as_comparisons(source: Any, responses: Any = None, n_items: int | None = None) -> Comparisons:
    """Comparisons themselves, a DataFrame of a study, or an array of (anchor, near, far) rows."""
    if isinstance(source, str | os.PathLike):
        raise TypeError(
            f"pass the answers, not their file: read_comparisons({os.fspath(source)!r})"
        )
    if isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) == 2:
        source, responses = source
    if hasattr(source, "columns") and responses is None:
        source = read_comparisons(source)
    if not isinstance(source, Comparisons):
        return Comparisons.from_triplets(source, responses, n_items=n_items)
    if n_items is None or n_items == source.n_items:
        return source
    if source.labels is not None:
        raise ValueError(f"n_items is {n_items}, but the comparisons name {source.n_items} items")
    return replace(
        source, n_items=checks.whole_number("n_items", n_items, source.n_items, checks.MAX_ITEMS)
    )
