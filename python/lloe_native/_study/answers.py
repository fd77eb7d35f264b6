"""Checks the answers that a study is told."""

import numbers
from typing import Any

import numpy as np

from .._model.kinds import RATING
from .._read.journals import packed
from .._util.labels import label_text, listed, positions
from ..comparisons import Comparisons
from .design import Design


def is_missing(value: Any) -> bool:
    return value is None or value is np.ma.masked or str(value) in ("nan", "<NA>")


def _position(value: Any, design: Design) -> int:
    whole = (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and value in range(design.n_options)
    )
    if not whole:
        raise ValueError(f"{value!r} is not a position from 0 to {design.n_options - 1}")
    return int(value)


def answer_bytes(answer: Any, design: Design) -> bytes:
    """The picked positions, as the journal stores them. "Cannot tell" has none."""
    many = np.iterable(answer) and not isinstance(answer, str | bytes | dict | set)
    entries = (
        list(answer) if many else [answer.item() if isinstance(answer, np.ndarray) else answer]
    )
    length = len(entries)
    while entries and is_missing(entries[-1]):
        entries.pop()
    picked = [_position(entry, design) for entry in entries]
    if design.kind != "ranking" and length != 1:
        raise ValueError(f"{answer!r} is not one position")
    if (
        design.kind == "ranking"
        and picked
        and not len(set(picked)) == len(picked) <= length == design.n_options
    ):
        raise ValueError(
            f"{picked} is not a ranking of all {design.n_options} positions, each once. To leave"
            " the last ones unranked, end with None or NaN"
        )
    return np.array(picked, "<i4").tobytes()


def question_ids(ids: Any) -> list[int]:
    array = np.asarray(ids)
    if array.dtype.kind in "OUS":  # as a batch service hands them back
        array = np.array(
            [int(one) if str(one).isdecimal() else np.nan for one in array.ravel().tolist()]
        ).reshape(array.shape)
    if (
        array.ndim > 1
        or array.dtype.kind not in "iuf"
        or not (np.isfinite(array) & (array == np.floor(array))).all()
    ):
        raise ValueError("ids must be the whole numbers that ask gave")
    return [int(one) for one in array.ravel().tolist()]


def participant_names(participant: Any, count: int) -> list[str]:
    """One for each answer; "" where there is none."""
    names = list(participant) if np.ndim(participant) else [participant] * count
    if len(names) != count:
        raise ValueError(f"participant must be one name, or one for each of the {count} answers")
    return ["" if is_missing(name) else label_text(name) for name in names]


def added_questions(study: Comparisons, design: Design) -> list[bytes]:
    """Answers from elsewhere, as the journal stores them. Items without labels are numbers."""
    if (study._forms[:, 0] >= RATING).any():
        raise ValueError("a study takes choices and rankings, not ratings or neighbour lists")
    own = (study.labels and design.labels) or range(design.n_items)
    places = positions(study.labels or range(study.n_items), own)
    named = np.unique(study._shown[study._shown >= 0])
    if lacking := study._names(named[places[named] < 0]):
        raise ValueError(f"the study has no item {listed(lacking)}; nothing was stored")
    rows = packed(study._forms, places[study._shown])
    return [
        row[: 8 + 4 * length]
        for row, length in zip(rows, study._choices.lengths.tolist(), strict=True)
    ]
