"""Reads what a callback returns."""

import numbers

import numpy as np

from .._util.types import FIRST, SECOND, UNKNOWN, Array


def _as_number(answer: object) -> float:
    if answer is None:
        return np.nan
    if isinstance(answer, np.ndarray) and answer.ndim == 0:
        answer = answer.item()
    if isinstance(answer, bool | np.bool_):
        return FIRST if answer else SECOND
    if isinstance(answer, numbers.Real):
        return float(answer)
    raise TypeError(f"compare must answer with numbers, booleans or None, not {answer!r}")


def answer_codes(reply: object, count: int) -> Array:
    """The codes of `count` answers."""
    # NumPy would turn the booleans of a mixed list into 1 and 0, which mean something else.
    answers = np.array(reply, object) if isinstance(reply, list | tuple) else np.asarray(reply)
    if answers.shape != (count,):
        got = f"shape {answers.shape}" if answers.ndim else f"a single {type(reply).__name__}"
        raise ValueError(
            f"compare was asked {count} questions and must return one answer for each, "
            f"an array of length {count}, but returned {got}"
        )
    if answers.dtype == object:
        answers = np.fromiter(map(_as_number, answers), float, count)
    if answers.dtype == bool:
        codes = 1 - 2 * answers.astype(np.int8)
    elif answers.dtype.kind in "iuf":
        codes = (answers > 0).view(np.int8) - (answers < 0).view(np.int8)
        codes[np.isnan(answers)] = UNKNOWN
    else:
        raise TypeError(f"compare must answer with numbers, booleans or None, not {answers.dtype}")
    if type(reply) is not np.ndarray and isinstance(reply, np.ma.MaskedArray):
        codes[np.ma.getmaskarray(reply)] = UNKNOWN
    return codes
