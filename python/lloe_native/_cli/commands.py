"""What each `lloe` command does."""

from __future__ import annotations

import glob
import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

import numpy as np

import lloe_native as lloe

from .._io.output import atomic_file, refuse_overwriting
from .._util.checks import optional
from .._util.resources import thread_count
from ..oracles import AmbiguousArrayError, as_oracle
from .point_files import (
    labels_path,
    read_labelled,
    read_points,
    read_vectors,
    suffix_of,
    write_points,
)

_POINTS, _PICTURES = (".csv", ".npy"), (".png", ".svg")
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


def _check_outputs(inputs: list[str | None], *outputs: tuple[str | None, tuple[str, ...]]) -> None:
    for path, suffixes in outputs:
        if path is not None:
            suffix_of(path, *suffixes)
            refuse_overwriting(path, *inputs)
            inputs = [*inputs, path]


def demo(arguments: Namespace) -> None:
    size, dimension = arguments.items, arguments.dimensions
    print(
        f"Embedding {size:,} items ({arguments.data}) in {dimension} dimensions, from comparisons"
        " alone.",
        flush=True,
    )
    truth = getattr(lloe.datasets, arguments.data)(size, dimension, arguments.seed)
    started = time.perf_counter()
    result = lloe.embed(truth, dimension, random_state=arguments.seed, n_jobs=arguments.jobs)
    seconds = time.perf_counter() - started
    print(result.report)
    print(
        f"\n{seconds:.2f} seconds on {thread_count(arguments.jobs)} threads ({lloe.cpu_level}"
        f" build), held-out error {result.report.held_out_error:.4f}"
    )


def _oracle(arguments: Namespace) -> lloe.Oracle:
    data, kind = read_vectors(arguments.input), arguments.oracle
    if arguments.max_depth is not None and kind != "graph":
        raise ValueError("--max-depth needs --oracle graph")
    if kind in ("matrix", "graph"):
        if arguments.metric or arguments.placer:
            raise ValueError("--metric and --placer apply to vectors only")
        return (
            lloe.MatrixOracle(data)
            if kind == "matrix"
            else lloe.GraphOracle(data, arguments.max_depth)
        )
    if kind or arguments.metric:
        return lloe.VectorOracle(data, arguments.metric or "euclidean")
    try:
        return as_oracle(data)
    except AmbiguousArrayError:
        raise ValueError(
            f"{arguments.input} is square and symmetric with a zero diagonal: say what it holds"
            " with --oracle matrix, graph or vectors"
        ) from None


def embed(arguments: Namespace) -> None:
    others = [(path, ()) for path in (arguments.save, arguments.placer, arguments.journal)]
    _check_outputs([arguments.input], (arguments.output, _POINTS), *others)
    oracle, direct = _oracle(arguments), arguments.output.endswith(".npy")
    result = lloe.embed(
        oracle,
        arguments.dimensions,
        method=arguments.method,
        refine_neighbors=arguments.refine_neighbors,
        max_comparisons=arguments.max_comparisons,
        journal=arguments.journal,
        out=arguments.output if direct else None,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
    )
    if not direct:
        write_points(result, arguments.output)
    if arguments.save:
        result.save(arguments.save)
    if arguments.placer:
        result.placer(oracle).save(arguments.placer)
    print(result)


def place(arguments: Namespace) -> None:
    _check_outputs([arguments.placer, arguments.input], (arguments.output, _POINTS))
    placer, data = lloe.load(arguments.placer), read_vectors(arguments.input)
    if not isinstance(placer, lloe.Placer):
        raise ValueError(
            f"{arguments.placer} is an embedding; `lloe embed --placer` saves a placer"
        )
    data, direct = data[None] if data.ndim == 1 else data, arguments.output.endswith(".npy")
    points = placer.place(data, out=arguments.output if direct else None, n_jobs=arguments.jobs)
    if not direct:
        write_points(lloe.Embedding(points, lloe.Report()), arguments.output)
    print(f"Placed {len(points):,} items in {placer.n_components} dimensions.")


def _study(arguments: Namespace) -> lloe.Comparisons:
    where: dict[str, list[str]] = {}
    for name, value in arguments.where:
        where.setdefault(name, []).append(value)
    return lloe.read_comparisons(
        arguments.files if len(arguments.files) > 1 else arguments.files[0],
        where=where,
        **{name: getattr(arguments, name) for name in _READING},
    )


def _print_diagnostics(result: lloe.Embedding) -> None:
    report, names = result.report, result._names()
    for point in report.dimension_curve:
        print(
            f"  {point['n_components']:>3} dimensions: error {point['error']:.4f} ±"
            f" {point['standard_error']:.4f}, log-likelihood {point['log_likelihood']:.4f} ±"
            f" {point['paired_error']:.4f}"
        )
    worst = np.argsort(-np.nan_to_num(report.item_errors))[:3]
    print(
        "Items with the most error:",
        ", ".join(f"{names[row]} {report.item_errors[row]:.2f}" for row in worst),
    )
    if report.participants:
        print("Participants who agree least:")
    for one in sorted(report.participants, key=lambda one: np.nan_to_num(one["agreement"]))[:5]:
        checks = (
            f", passed {one['checks_passed']} of {one['n_checks']} checks"
            if one["n_checks"]
            else ""
        )
        print(
            f"  {one['participant']}: {one['agreement']:.2f} of {one['n_answers']} answers{checks}"
        )


def _use_files_for_pictures() -> None:
    optional("matplotlib", "plot").use("agg")


def _save_picture(ax: Any, path: str) -> None:
    with (
        atomic_file(path) as file,
        optional("matplotlib", "plot").rc_context({"svg.fonttype": "none"}),
    ):
        ax.figure.savefig(file, format=suffix_of(path)[1:], dpi=130)
    optional("matplotlib.pyplot", "plot").close(ax.figure)


def fit(arguments: Namespace) -> None:
    _check_outputs(
        [path for pattern in arguments.files for path in (pattern, *glob.glob(pattern))],
        (arguments.output and labels_path(arguments.output), ()),
        (arguments.output, _POINTS),
        (arguments.plot, _PICTURES),
        (arguments.save, ()),
    )
    if arguments.plot:
        _use_files_for_pictures()
    print(study := _study(arguments), flush=True)
    result = lloe.fit(
        study,
        (1 if arguments.order else 2) if arguments.dimensions is None else arguments.dimensions,
        order=arguments.order,
        loss=arguments.loss,
        n_bootstrap=arguments.bootstrap,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
    )
    if arguments.output:
        write_points(result, arguments.output)
    if arguments.save:
        result.save(arguments.save)
    if arguments.plot:
        _save_picture(result.plot(), arguments.plot)
    print(result)
    _print_diagnostics(result)
    if arguments.methods:
        print(f"\n{result.report.methods}")


def score(arguments: Namespace) -> None:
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
    with suppress(ValueError):  # only a saved fit to choices has probabilities
        print(f"log-likelihood {result.log_likelihood(study):.1f}")


def _colours(path: str) -> Any:
    if suffix_of(path) == ".npy":
        return read_vectors(path)
    labels, columns, _ = read_labelled(path)
    groups = next(iter(columns.values()))
    return {label: groups[row] for row, label in enumerate(labels)}


def plot(arguments: Namespace) -> None:
    _check_outputs([arguments.points, arguments.color], (arguments.output, _PICTURES))
    _use_files_for_pictures()
    result = read_points(arguments.points)
    ax = (
        result.plot_dimensions()
        if arguments.curve
        else result.plot(
            color=arguments.color and _colours(arguments.color),
            images=arguments.images,
            labels=not arguments.no_labels,
            axes=tuple(arguments.axes),
        )
    )
    _save_picture(ax, arguments.output)
