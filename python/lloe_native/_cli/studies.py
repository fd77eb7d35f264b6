"""The commands that fit, score and draw collected answers."""

import glob
import os
from argparse import Namespace
from contextlib import suppress
from typing import Any

import numpy as np

import lloe_native as lloe

from .._io.journal import is_journal, read_journal
from .._io.output import atomic_file
from .._read.groups import one_group_each, read_groups
from .._util.checks import optional
from .point_files import (
    PICTURES,
    POINTS,
    check_outputs,
    labels_path,
    read_features,
    read_labelled,
    read_points,
    read_vectors,
    suffix_of,
    where_of,
    write_points,
    write_table,
)

_READING = (
    "kind",
    "columns",
    "participant",
    "header",
    "answers",
    "n_chosen",
    "skip_invalid",
    "ignore_case",
    "encoding",
)


def _inputs(arguments: Namespace) -> list[str | None]:
    return [path for pattern in arguments.files for path in (pattern, *glob.glob(pattern))]


def _study(arguments: Namespace, **instead: Any) -> lloe.Comparisons:
    return lloe.read_comparisons(
        arguments.files if len(arguments.files) > 1 else arguments.files[0],
        where=where_of(arguments),
        **{name: getattr(arguments, name) for name in _READING} | instead,
    )


def _print_diagnostics(result: lloe.Embedding) -> None:
    report, names = result.report, result._names()
    for point in report.dimension_curve:
        print(
            f"  {point['n_components']:>3} dimensions: error {point['error']:.4f} ±"
            f" {point['standard_error']:.4f}, log-likelihood {point['log_likelihood']:.4f} ±"
            f" {point['paired_error']:.4f}"
        )
    if not len(report.item_errors):
        return
    worst = np.argsort(-np.nan_to_num(report.item_errors))[:3]
    print(
        "Items with the most error:",
        ", ".join(f"{names[row]} {report.item_errors[row]:.2f}" for row in worst),
    )
    if report.participants:
        print("Participants who agree least, on answers that were not fitted:")
    ranked = sorted(report.participants, key=lambda one: np.nan_to_num(one["agreement"]))
    for one in ranked[:5] + [one for one in ranked[5:] if one["status"] == "careless"][:25]:
        name = "(unnamed)" if one["participant"] == "" else one["participant"]
        own = (
            "" if one["own_agreement"] is None else f", {one['own_agreement']:.2f} on their own map"
        )
        checks = (
            f", passed {one['checks_passed']} of {one['n_checks']} checks"
            if one["n_checks"]
            else ""
        )
        print(
            f"  {name}: {one['agreement']:.2f} of {one['n_answers']}"
            f" answers{own}{checks}: {one['status']}"
        )


def _write_participants(result: lloe.Embedding, path: str) -> None:
    table = result.report.participants
    weights = np.empty((len(table), 0)) if result.weights is None else result.weights
    header = [*table[0], *(f"weight{axis + 1}" for axis in range(weights.shape[1]))]
    rows = ([*one.values(), *own] for one, own in zip(table, weights.tolist(), strict=True))
    write_table(header, rows, path)


def _use_files_for_pictures() -> None:
    optional("matplotlib", "plot").use("agg")


def _save_picture(ax: Any, path: str) -> None:
    with (
        atomic_file(path) as file,
        optional("matplotlib", "plot").rc_context({"svg.fonttype": "none"}),
    ):
        ax.figure.savefig(file, format=suffix_of(path)[1:], dpi=130)
    optional("matplotlib.pyplot", "plot").close(ax.figure)


def _fitted(answers: lloe.Comparisons, arguments: Namespace) -> lloe.Embedding:
    """A study's file brings its own dimension and features, unless others are given."""
    path, dimensions = arguments.files[0], arguments.dimensions
    features = arguments.features and read_features(arguments.features)
    if (
        len(arguments.files) == 1
        and os.path.isfile(path)
        and is_journal(path)
        and read_journal(path).tables
    ):
        study = lloe.Study.open(path, n_jobs=arguments.jobs)
        own = study._design.n_components
        plain = dimensions in (None, own) and arguments.loss == "auto" and features is None
        if plain and not (arguments.order or arguments.individual or arguments.bootstrap):
            print(
                "\n".join(
                    f"{row['n_answers']:>12,} answers: held-out error {row['held_out_error']:.4f}"
                    f" ± {row['standard_error']:.4f}"
                    for row in study.history
                )
            )
            return study.fit()
        dimensions = own if dimensions is None and not arguments.order else dimensions
        if features is None and study._features is not None and not arguments.order:
            features = study._features.rows
    return lloe.fit(
        answers,
        (1 if arguments.order else 2) if dimensions is None else dimensions,
        order=arguments.order,
        loss=arguments.loss,
        individual=arguments.individual,
        features=features,
        n_bootstrap=arguments.bootstrap,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
    )


def fit(arguments: Namespace) -> None:
    check_outputs(
        [*_inputs(arguments), arguments.features],
        (arguments.participants, (".csv",)),
        (arguments.output and labels_path(arguments.output), ()),
        (arguments.output, POINTS),
        (arguments.plot, PICTURES),
        (arguments.save, ()),
    )
    if arguments.plot:
        _use_files_for_pictures()
    print(study := _study(arguments), flush=True)
    if arguments.participants and study.participants is None:
        raise ValueError(
            "--participants needs a column of who answered; name it with --participant"
        )
    result = _fitted(study, arguments)
    if arguments.output:
        write_points(result, arguments.output)
    if arguments.save:
        result.save(arguments.save)
    if arguments.participants:
        _write_participants(result, arguments.participants)
    if arguments.plot:
        _save_picture(result.plot(), arguments.plot)
    print(result)
    _print_diagnostics(result)
    if arguments.methods:
        print(f"\n{result.report.methods}")


def compare(arguments: Namespace) -> None:
    outputs = (arguments.output, (".csv",)), (arguments.save, ())
    check_outputs([*_inputs(arguments), arguments.groups], *outputs)
    print(study := _study(arguments), flush=True)
    if arguments.groups:
        groups = read_groups(
            arguments.groups, arguments.group, arguments.participant, arguments.encoding
        )
    else:  # the same rows, with the groups where the participants were
        both = study.participants, _study(arguments, participant=arguments.group).participants
        groups = one_group_each(zip(*([] if x is None else x.tolist() for x in both), strict=False))
    result = lloe.compare_groups(
        study,
        groups,
        arguments.dimensions,
        n_permutations=arguments.permutations,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
    )
    if arguments.output:
        write_table(result.items[0], (one.values() for one in result.items), arguments.output)
    if arguments.save:
        result.save(arguments.save)
    print(result)


def learning_curve(arguments: Namespace) -> None:
    check_outputs(_inputs(arguments), (arguments.plot, PICTURES), (arguments.save, ()))
    if arguments.plot:
        _use_files_for_pictures()
    print(study := _study(arguments), flush=True)
    curve = lloe.learning_curve(
        study, arguments.dimensions, random_state=arguments.seed, n_jobs=arguments.jobs
    )
    if arguments.save:
        curve.save(arguments.save)
    if arguments.plot:
        _save_picture(curve.plot(), arguments.plot)
    print(curve)


def score(arguments: Namespace) -> None:
    check_outputs([*_inputs(arguments), arguments.points], (arguments.output, (".csv",)))
    result, study = read_points(arguments.points), _study(arguments)
    bare = arguments.points.lower().endswith(".npy") and result.labels is None
    if bare and not set(study.labels or ()) <= set(map(str, range(len(result)))):
        raise ValueError(
            "a .npy file has no labels, so the answers must name its rows from 0; score a .csv of"
            " points"
        )
    accuracy = result.score(study)
    choices = study._choices
    print(
        f"accuracy {accuracy:.4f} (error {1 - accuracy:.4f}) on {len(study):,} answers, by"
        f" {choices.measure}; chance is {choices.chance:.2f}"
    )
    if arguments.output:
        found = result.predict_proba(study).tolist()
        rows = ((study._in_words(answer), one) for answer, one in enumerate(found))
        write_table(("answer", "probability"), rows, arguments.output)
    with suppress(ValueError):  # only a saved fit to choices has probabilities
        print(f"log-likelihood {result.log_likelihood(study):.1f}")


def _colours(path: str) -> Any:
    if suffix_of(path) == ".npy":
        return read_vectors(path)
    labels, columns, _ = read_labelled(path)
    groups = next(iter(columns.values()))
    return {label: groups[row] for row, label in enumerate(labels)}


def plot(arguments: Namespace) -> None:
    check_outputs([arguments.points, arguments.color], (arguments.output, PICTURES))
    _use_files_for_pictures()
    result = read_points(arguments.points)
    ax = (
        result.plot_dimensions()
        if arguments.curve
        else result.plot_weights()
        if arguments.weights
        else result.plot(
            color=arguments.color and _colours(arguments.color),
            images=arguments.images,
            labels=not arguments.no_labels,
            axes=tuple(arguments.axes),
        )
    )
    _save_picture(ax, arguments.output)
