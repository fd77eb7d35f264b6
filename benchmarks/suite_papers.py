"""The figures and theorems of Anderton & Aslam (2019), and the rates of Arias-Castro (2017)."""

from typing import Any

import data
import lloe_native as lloe
import numpy as np
from baselines import principal_components
from harness import SHAPES, Array, Bench, ball, panels, random_triplets, timed
from lloe_native import Comparisons, metrics, stages
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

MEASURES = {
    "triplet_error": metrics.triplet_error,
    "top_heavy_error": metrics.top_heavy_error,
    "distance_error": metrics.distance_error,
    "nearest_neighbor_miss": (
        lambda truth, points: 1 - metrics.neighbor_recall(truth, points, n_queries=1000)
    ),
}


def _measured(truth: Any, points: Any) -> dict[str, float]:
    positions = isinstance(truth, np.ndarray)
    return {
        name: measure(truth, points)
        for name, measure in MEASURES.items()
        if positions or name != "distance_error"
    }


def _draw(bench: Bench, ax: Any, x: str, y: str, **wanted: Any) -> None:
    """A line for each name among this case's rows that have the wanted values."""
    rows = [
        row for row in bench.rows if row["case"] == bench.case and wanted.items() <= row.items()
    ]
    for name in dict.fromkeys(row["name"] for row in rows):
        line = [(row[x], max(row[y], 1e-5)) for row in rows if row["name"] == name]
        ax.loglog(*zip(*line, strict=True), "o-", label=name)
    ax.set(xlabel=x, ylabel=y.replace("_", " "), title=", ".join(map(str, wanted.values())))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.legend(fontsize=7)


def _draw_rate(ax: Any, sizes: Any, rate: Array, label: str) -> None:
    """Through the first measured point: the theorems leave their constants open."""
    ax.loglog(sizes, rate * ax.lines[0].get_ydata()[0] / rate[0], "k:", label=label)
    ax.legend(fontsize=7)


def figure_2(bench: Bench) -> None:
    """L-SOE against as many random triplets, under SOE and t-STE."""
    figure, axes = panels(2, 4)
    for row, (shape, make) in zip(axes, SHAPES.items(), strict=True):
        for size in bench.size((250, 500, 1000, 2000), (150, 300)):
            truth = make(size, 30, bench.seed)
            listed = stages.rank_landmarks(truth, range(100)).triplets
            random = random_triplets(data.judge(truth), len(listed), bench.seed)
            ours = lloe.embed(truth, 30, method="lsoe", n_landmarks=100, random_state=bench.seed)
            fits = {
                "L-SOE": ours,
                "t-STE, landmark triplets": lloe.fit(
                    listed, 30, loss="tste", random_state=bench.seed
                ),
                "SOE, random": lloe.fit(random, 30, loss="soe", random_state=bench.seed),
                "t-STE, random": lloe.fit(random, 30, loss="tste", random_state=bench.seed),
            }
            for name, result in fits.items():
                bench.record(name, data=shape, n=size, **_measured(truth, result))
        for ax, measure in zip(row, MEASURES, strict=True):
            _draw(bench, ax, "n", measure, data=shape)
    bench.save(figure, "figure_2")


def figure_3(bench: Bench) -> None:
    """LLOE up to a million items."""
    figure, axes = panels(1, 5)
    for shape, make in SHAPES.items():
        for size in bench.size((10_000, 100_000, 1_000_000), (3000, 30_000)):
            truth = make(size, 30, bench.seed)
            run = timed(
                lambda truth=truth: lloe.embed(truth, 30, method="lloe", random_state=bench.seed)
            )
            bench.record(shape, n=size, seconds=run.seconds, **_measured(truth, run.value))
    for ax, measure in zip(axes[0], ("seconds", *MEASURES), strict=True):
        _draw(bench, ax, "n", measure)
    bench.save(figure, "figure_3")


def figure_4(bench: Bench) -> None:
    """Real data against LSA, or PCA for pixels, which see the vectors themselves."""
    sources = {"Fashion-MNIST": data.fashion, "fortunes": data.fortunes}
    if bench.download:
        sources |= {
            name: lambda name=name: data.downloaded(name) for name in ("mnist", "20 newsgroups")
        }
    figure, axes = panels(len(sources), 3)
    for row, (source, load) in zip(axes, sources.items(), strict=True):
        try:
            rows = load()[: bench.size(15_000, 600)]
        except data.MissingDataError as missing:
            bench.record(source, skipped=str(missing))
            continue
        oracle = lloe.VectorOracle(rows, "euclidean" if isinstance(rows, np.ndarray) else "cosine")
        for dimension in bench.size((5, 10, 30), (2, 5)):
            maps = {
                method: lloe.embed(oracle, dimension, method=method, random_state=bench.seed)
                for method in ("auto", "lloe")
            }
            for name, points in (
                maps | {"LSA or PCA": principal_components(rows, dimension, sparse.issparse(rows))}
            ).items():
                bench.record(name, data=source, d=dimension, **_measured(oracle, points))
        for ax, measure in zip(
            row, (name for name in MEASURES if name != "distance_error"), strict=True
        ):
            _draw(bench, ax, "d", measure, data=source)
    bench.save(figure, "figure_4")


def theorems(bench: Bench) -> None:
    """Shell thickness and placement error against the size of an exact reference."""
    sizes = np.array(bench.size((125, 250, 500, 1000, 2000, 4000, 8000), (125, 500)))
    truth = ball(sizes[-1] + 2000, 3, bench.seed)
    new = np.arange(sizes[-1], len(truth))
    for size in sizes.tolist():
        shells = stages.collect_shells(truth, (range(size), truth[:size]), new)
        closed = np.isfinite(shells.outer) & (shells.inner > 0)
        misses = np.linalg.norm(stages.solve_shells(shells) - truth[new], axis=1)
        for name, share in (("median", 0.5), ("99th percentile", 0.99)):
            bench.record(
                name,
                m=size,
                shell_thickness=float(np.quantile((shells.outer - shells.inner)[closed], share)),
                placement_error=float(np.nanquantile(misses, share)),
            )
    figure, axes = panels(1, 2)
    for ax, measure in zip(axes[0], ("shell_thickness", "placement_error"), strict=True):
        _draw(bench, ax, "m", measure)
        _draw_rate(ax, sizes, np.log(sizes) / sizes, "ln(m) / m")
    bench.save(figure, "theorems")


def _all_quadruples(apart: Array) -> Comparisons:
    """Pairs 1, 8, 64, … places apart in the order of all distances, from which the rest follow."""
    pairs = np.column_stack(np.triu_indices(len(apart), 1))
    pairs = pairs[apart[tuple(pairs.T)].argsort()]
    gaps = [8**power for power in range(8) if 8**power < len(pairs)]
    return Comparisons.from_quadruplets(
        np.vstack([np.c_[pairs[:-gap], pairs[gap:]] for gap in gaps])
    )


def arias_castro(bench: Bench) -> None:
    """The worst recovery error in a disc, as the sample grows dense."""
    sizes = np.array(bench.size((50, 100, 200, 400), (50, 100)))
    for size in sizes.tolist():
        truth = ball(size, 2, bench.seed)
        apart = cdist(truth, truth)
        landmarks, count = int(3 * size**0.5), int((size * np.log(size)) ** 0.5)
        ranked = [
            [item, *row[row != item]]
            for item, row in enumerate(apart[:, :landmarks].argsort(axis=1))
        ]
        designs = {
            "triples": (Comparisons.from_rankings(apart.argsort(axis=1)), None),
            "quadruples": (_all_quadruples(apart), None),
            "neighbours, k = √(n ln n)": (
                Comparisons.from_neighbors(KDTree(truth).query(truth, count + 1)[1], ordered=True),
                None,
            ),
            "landmarks, 3√n": (Comparisons.from_rankings(ranked), range(landmarks)),
        }
        for name, (study, first) in designs.items():
            result = lloe.fit(
                study, 2, loss="soe", regularization=1e-5, landmarks=first, random_state=bench.seed
            )
            bench.record(
                name, n=size, worst_error=metrics.distance_error(truth, result, quantile=1)
            )
    figure, axes = panels(1, 1)
    figure.set_size_inches(6, 4.5)
    _draw(bench, axes[0, 0], "n", "worst_error")
    # The sample's largest hole, ε, shrinks as (ln n / n)^(1/d).
    holes = np.sqrt(np.log(sizes) / sizes)
    _draw_rate(axes[0, 0], sizes, holes, "ε: the bound for quadruples")
    _draw_rate(axes[0, 0], sizes, np.sqrt(holes), "√ε: the bound for triples")
    axes[0, 0].lines[-1].set_linestyle("--")
    axes[0, 0].legend(fontsize=7)
    bench.save(figure, "arias_castro")


CASES = (figure_2, figure_3, figure_4, theorems, arias_castro)
