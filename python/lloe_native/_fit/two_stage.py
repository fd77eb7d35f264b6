"""Arias-Castro's landmark design: fit the landmarks, then place every other item by itself."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._util.labels import numbers_of
from ..comparisons import Comparisons
from ..embedding import Embedding
from .methods import methods_paragraph


def fit_in_two_stages(
    study: Comparisons, landmarks: Any, fit: Callable[[Comparisons], Embedding], n_jobs: int | None
) -> Embedding:
    marked = np.zeros(study.n_items, bool)
    marked[numbers_of("landmarks", landmarks, study.labels, study.n_items)] = True
    among = marked[study.rows].all(axis=1)
    # A ranking from a landmark may name other items too; its rows among the landmarks count.
    inner = replace(
        study,
        rows=study.rows[among],
        _sources=study._sources[among],
        kind="mixed" if study.kind == "neighbors" else study.kind,
    )
    others = np.flatnonzero(~marked)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the answers could not place")
        first = fit(inner[np.unique(inner._sources)])
        names = study._names(others)
        second = first.place(study, names, n_jobs=n_jobs)
    first.points[others] = second.points
    report = first.report
    report.n_comparisons = len(study)
    report.seconds["placement"] = second.report.total_seconds
    report.notes.append(
        f"Fitted {marked.sum():,} landmarks, then placed each other item by itself."
    )
    if second.report.n_held_out:
        report.notes.append(
            "The held-out error is the placed items'; the landmarks' is"
            f" {report.held_out_error:.4f}."
        )
        report.held_out_error, report.n_held_out = (
            second.report.held_out_error,
            second.report.n_held_out,
        )
        report.standard_error = second.report.standard_error
        report.measure, report.chance = second.report.measure, second.report.chance
    dimension, unplaced = first.points.shape[1], int(np.isnan(first.points[:, 0]).sum())
    report.methods = methods_paragraph(study, report, dimension, unplaced, 0)
    report.methods += (
        f" The {marked.sum():,} landmarks were fitted first, and each other item then by itself."
    )
    return first
