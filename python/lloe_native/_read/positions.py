"""Which option each answer names: by its label, or by one of the usual codes for its position."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._util.labels import from_cell, listed
from .._util.types import Array
from .headers import Column, heading
from .items import MISSING, item_label

# What a model or a logger puts about a code, as in "**Answer: B.**" and "['f']".
_DECORATION = re.compile(
    r"""[\s*"'`(\[]*(?:(?:the )?(?:answer|option|choice)(?: is)?[\s:*"'(]+)?(.*?)[\s*"'`)\].!]*""",
    re.DOTALL,
)
_ABOUT_A_NAME = " .!*\"'`"
# No code is longer than this, and a longer reply would be slow to search.
_LONGEST_CODE = 200
UNANSWERED, INVALID = -1, -2


def _code(cell: str) -> str:
    found = _DECORATION.fullmatch(cell.casefold()) if len(cell) <= _LONGEST_CODE else None
    text = from_cell(found[1]) if found and found[1] else cell.casefold()
    return str(int(text)) if re.fullmatch(r"[+-]?\d{1,9}", text) else heading(text)


def _spellings(names: list[str], from_list: bool) -> list[list[str]]:
    """The usual ways of naming each position."""
    count = len(names)
    found = [
        list(map(heading, names)),
        [str(k + 1) for k in range(count)],
        list("abcdefghijkl"[:count]),
        ["first", "second", "third"][:count],
    ]
    if count > 2 or from_list:
        found.append(list(map(str, range(count))))
    if count == 2:
        return [*found, ["left", "right"], ["true", "false"], ["1", "-1"]]
    return (
        [*found, ["left", "middle", "right"], ["left", "center", "right"]] if count == 3 else found
    )


@dataclass(frozen=True)
class ChoiceReader:
    _answer: Column
    _codes: Sequence[str]  # for the first, second, … option, if they are known
    _listed: bool  # whether two options may be numbered from 0
    _skip_invalid: bool
    _name: str
    _locate: Callable[[int], str]
    _labels_first: bool = True  # whether answers that could be labels or positions are labels

    def _by_label(self, options: Array, labels: list[str]) -> Array:
        """An answer names its option in any case or punctuation; the closest match comes first."""
        chosen = np.full(len(options), INVALID, np.int8)
        for spelt in (lambda text: text.casefold().strip(_ABOUT_A_NAME), str.casefold, str):
            numbers: dict[str, int] = {}
            keys = np.array(
                [*(numbers.setdefault(spelt(label), len(numbers)) for label in labels), -1]
            )
            named = np.array(
                [numbers.get(spelt(item_label(value)), -2) for value in self._answer.values]
            )[self._answer.codes]
            named[self._answer.where(lambda value: not value)] = -2
            for k in reversed(range(options.shape[1])):
                chosen[keys[options[:, k]] == named] = k
        return chosen

    def _readings(self, options: Array, names: list[str], labels: list[str]) -> list[Array]:
        """The chosen positions under each way of reading the answers; by label comes first."""
        given, codes = self._codes, self._answer.codes
        if given and len(given) != len(names):
            raise ValueError(
                f"answers needs a code for each of the {len(names)} options, not {list(given)}"
            )
        words = list(map(_code, self._answer.values))
        spellings = (
            [[_code(from_cell(code)) for code in given]]
            if given
            else _spellings(names, self._listed)
        )
        if given and len(set(spellings[0])) < len(
            given
        ):  # codes such as "<" and "(", or "a" and "A"
            words, spellings = self._answer.values, [list(given)]
        other = np.array(
            [
                UNANSWERED if word in MISSING or value.casefold() in MISSING | {"[]"} else INVALID
                for word, value in zip(words, self._answer.values, strict=True)
            ],
            np.int8,
        )
        readings = [
            np.array(
                [
                    one.index(word) if word in one else rest
                    for word, rest in zip(words, other.tolist(), strict=True)
                ],
                np.int8,
            )[codes]
            for one in spellings
            if given or set(one) & set(words)
        ]
        if given:
            return readings
        by_label = self._by_label(options, labels)
        return [np.where(by_label >= 0, by_label, other[codes]), *readings]

    def positions(self, options: Array, names: list[str], labels: list[str]) -> Array:
        readings = self._readings(options, names, labels)
        faults = [np.count_nonzero(reading == INVALID) for reading in readings]
        best = [
            reading for reading, count in zip(readings, faults, strict=True) if count == min(faults)
        ]
        chosen, answered = best[0], np.count_nonzero(best[0] != UNANSWERED)
        if not min(faults) and (
            (chosen is readings[0] and self._labels_first)
            or all(np.array_equal(chosen, one) for one in best)
        ):
            return chosen
        counts = np.bincount(self._answer.codes[chosen != UNANSWERED])
        seen = [
            self._answer.values[code][:20]
            for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ]
        advice = "give answers (--answers): the codes for the first, second, … option"
        tied = not (chosen is readings[0] and self._labels_first) and not all(
            np.array_equal(chosen, one) for one in best
        )
        if not self._codes and (
            tied
            or (
                min(faults)
                and set(seen[:2]) == {"0", "1"}
                and len(names) == 2
                and not self._listed
                and chosen is not readings[0]
            )
        ):
            raise ValueError(
                f"the answers in {self._name} ({listed(sorted(seen))}) could count from 0 or from"
                f" 1, or be a yes and no; {advice}"
            )
        mostly = 2 * min(faults) < answered
        if self._skip_invalid and (mostly or (self._codes and min(faults) < answered)):
            return chosen
        row = int((chosen == INVALID).argmax())
        shown = self._codes or (
            [labels[item] for item in options[row]] if options[row, 0] >= 0 else names
        )
        remedy = (
            "give skip_invalid (--skip-invalid) to leave such rows out"
            if mostly
            else f"the answers are {listed(seen)}, so {advice}"
        )
        raise ValueError(
            f"{self._locate(row)}: the answer {self._answer[row][:60]!r} is none of"
            f" its options ({', '.join(one[:60] for one in shown)}); {remedy}"
        )
