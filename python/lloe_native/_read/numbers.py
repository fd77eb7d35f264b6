"""Ratings as people write numbers."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from .._util.types import Array
from .headers import Column
from .items import MISSING

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").fullmatch
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?").fullmatch
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _plain_number(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    return _GROUPING_SPACE.sub("", text.strip().strip("'\"\u200b\ufeff").replace("−", "-"))


def numbers_in(column: Column, locate: Callable[[int], str]) -> Array:
    """With a decimal point or a decimal comma; NaN for a missing value."""
    texts = [
        "nan" if label.casefold() in MISSING else _plain_number(cell)
        for label, cell in zip(column.values, column.cells, strict=True)
    ]
    commas = [text for text in texts if "," in text]
    grouped = bool(commas) and all(map(_GROUPED, commas))
    thousands = grouped and any("." in text or text.count(",") > 1 for text in texts)
    # 1,250 is below 2 or above 999, and only the order of the ratings counts.
    unclear = (
        grouped
        and not thousands
        and any(text.lstrip("+-").isdecimal() and abs(int(text)) > 9 for text in texts)
    )
    if not grouped and any(map(_GROUPED_BY_POINTS, commas)):
        texts = [text.replace(".", "") if _GROUPED_BY_POINTS(text) else text for text in texts]
    values = np.empty(len(texts))
    for code, text in enumerate(texts):
        try:
            if unclear and "," in text:
                raise ValueError
            values[code] = float(text.replace(",", "" if thousands else "."))
        except ValueError:
            fault = (
                "could have a decimal comma or a thousands separator; write a point or none"
                if unclear and "," in text
                else "is not a number"
            )
            raise ValueError(
                f"{locate(int((column.codes == code).argmax()))}: {text[:60]!r} {fault}"
            ) from None
    return np.asarray(values[column.codes])
