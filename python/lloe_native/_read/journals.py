"""The answers in a journal, whether `embed` or a study stored them."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._io.journal import Contents, Row
from .._model import kinds
from .._util.types import Array
from ..comparisons import Comparisons, joined


def packed(forms: Array | tuple[int, int], items: Array) -> list[bytes]:
    """Each question as a study stores it: its form, its picks and its items."""
    rows = np.column_stack([np.broadcast_to(forms, (len(items), 2)), items]).astype("<i4")
    return list(map(np.ndarray.tobytes, rows))


def unpacked(data: list[bytes], width: int) -> Array:
    return np.frombuffer(b"".join(data), "<i4").reshape(-1, width)


def counted(answers: list[Row]) -> list[int]:
    """The places of those that count: each participant's first real answer to each question.

    An answer without a name repeats the same one with a name.
    """
    firsts: dict[tuple[int, str], int] = {}
    for place, (number, name, data) in enumerate(answers):
        if not answers[firsts.setdefault((number, name), place)][2] and data:
            firsts[number, name] = place
    named = {(number, answers[place][2]) for (number, name), place in firsts.items() if name}
    return sorted(
        place
        for (number, name), place in firsts.items()
        if name or (number, answers[place][2]) not in named
    )


@dataclass(frozen=True)
class Told:
    """A study's usable answers, in the order of their questions."""

    comparisons: Comparisons
    places: Array  # of each, among the stored answers; −1 for those of `embed`
    ids: Array  # of each one's question


def _comparisons(form: int, picks: int, shown: Array, orders: Array, **known: Any) -> Comparisons:
    """`orders` has the positions of the options that were picked, from the first."""
    anchors, picked = int(form == kinds.RANKING), orders.shape[1]
    if form == kinds.PAIRS:
        return Comparisons.from_quadruplets(shown, **known)
    if form != kinds.RANKING:
        build = Comparisons.from_odd_one_out if form == kinds.ODD else Comparisons.from_most_central
        return build(shown, orders[:, 0] if picks == 0 else None, **known)
    if shown.shape[1] == 3:
        return Comparisons.from_triplets(shown, orders[:, 0] == 0 if picks == 0 else None, **known)
    if picks == 0:
        ranks = np.full(shown[:, anchors:].shape, picked)
        np.put_along_axis(ranks, orders, np.arange(picked), axis=1)
        order = anchors + np.argsort(ranks, axis=1, kind="stable")
        shown, picks = np.c_[shown[:, 0], np.take_along_axis(shown, order, axis=1)], picked
    return Comparisons.from_rankings(
        shown, min(abs(picks), shown.shape[1] - 2 + (picks > 0)), ordered=picks > 0, **known
    )


def told(
    questions: list[Row], answers: list[Row], earlier: Array, n_items: int, labels: list[Any] | None
) -> Told:
    """`earlier` has the rows of (a, b, c, answer) that `embed` stored."""
    asked, alike, unanswered = {number: data for number, _, data in questions}, defaultdict(list), 0
    for place in sorted(counted(answers), key=lambda place: answers[place][:2]):
        number, _, data = answers[place]
        unanswered += not data
        if data and (question := asked.get(number)):
            alike[question[:8], len(question), len(data)].append(place)
    named = any(name for _, name, _ in answers)
    parts = [Comparisons._from_codes(earlier, n_items)] * (len(earlier) > 0 or not alike)
    places = [-1] * sum(map(len, parts))
    for (_, width, picked), own in sorted(alike.items()):
        rows = unpacked([asked[answers[place][0]] for place in own], width // 4)
        orders = unpacked([answers[place][2] for place in own], picked // 4)
        who = [answers[place][1] for place in own] if named else None
        parts.append(
            _comparisons(
                int(rows[0, 0]),
                int(rows[0, 1]),
                rows[:, 2:],
                orders,
                n_items=n_items,
                participants=who,
            )
        )
        places += own
    whole = joined(parts)
    whole = replace(whole, labels=labels, n_unanswered=whole.n_unanswered + unanswered)
    ids = [answers[place][0] if place >= 0 else 0 for place in places]
    return Told(whole, np.array(places, int), np.array(ids, int))


def settings_of(contents: Contents) -> dict[str, Any]:
    """A study's own, or those that `embed` left, which may lack a dimension."""
    for _, name, data in contents.tables.get("records", ()):
        if name == "settings":
            return dict(json.loads(data))
    facts, labels = contents.facts, contents.facts.get("labels")
    largest = [
        int(np.frombuffer(data, "<i4")[2:].max())
        for *_, data in contents.tables.get("questions", ())
    ]
    sizes = facts.get("catalogues") or [max(contents.rows[:, :3].max(initial=-1), *largest, -1) + 1]
    n_items = max(map(int, sizes))
    calls = [run["settings"] for run in facts.get("runs", ()) if run["settings"][0] == "embed"]
    return {
        "n_items": n_items,
        "labels": labels if labels and len(labels) == n_items else None,
        "n_components": calls[-1][2] if calls else None,
        "seed": facts.get("seed", 0),
    }


def journal_comparisons(contents: Contents) -> Comparisons:
    settings, tables = settings_of(contents), contents.tables
    rows = tables.get("questions", []), tables.get("answers", [])
    return told(*rows, contents.rows, settings["n_items"], settings["labels"]).comparisons
