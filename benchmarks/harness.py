"""What the suites share: settings, timing, and rows of results."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lloe_native as lloe
import numpy as np
from data import MissingDataError

type Array = np.ndarray[Any, Any]
HERE = Path(__file__).parent
ball, blobs, error = lloe.datasets.ball, lloe.datasets.blobs, lloe.metrics.triplet_error
SHAPES = {"ball": ball, "blobs": blobs}


@dataclass
class Bench:
    quick: bool
    seed: int
    folder: Path
    studies: Path | None
    cblearn_python: str
    download: bool
    earlier: Path | None
    rows: list[dict[str, Any]] = field(default_factory=list)
    case: str = ""

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def study(self, path: str) -> Path:
        if self.studies is None:
            raise MissingDataError("needs --studies")
        return self.studies / path

    def record(self, name: str, **figures: Any) -> None:
        self.rows.append({"case": self.case, "name": name, **figures})
        shown = (
            f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
            for key, value in figures.items()
        )
        print(f"  {name}: {', '.join(shown)}", flush=True)

    def embed(
        self, name: str, oracle: Any, dimension: int, truth: Any = None, **options: Any
    ) -> lloe.Embedding:
        """Times one call, and records it with its error."""
        run = timed(lambda: lloe.embed(oracle, dimension, random_state=self.seed, **options))
        self.record(
            name,
            seconds=run.seconds,
            cpu_seconds=run.cpu_seconds,
            error=error(oracle if truth is None else truth, run.value),
            questions_per_item=run.value.report.n_comparisons / len(run.value),
            reference_size=run.value.report.reference_size,
            unplaced=len(run.value.report.unplaced),
        )
        return run.value

    def save(self, figure: Any, name: str) -> None:
        figure.savefig(self.folder / f"{name}.png", dpi=90)


@dataclass(frozen=True)
class Timed[T]:
    value: T
    seconds: float
    cpu_seconds: float


def timed[T](call: Callable[[], T], repeats: int = 1) -> Timed[T]:
    """The median of the repeats."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        runs.append(Timed(call(), time.perf_counter() - wall, time.process_time() - cpu))
    return sorted(runs, key=lambda run: run.seconds)[repeats // 2]


def in_process_of_its_own(
    module: str, function: str, *arguments: Any, environment: Any = None
) -> Any:
    """For peak memory, or another instruction level. Arguments and the result go as JSON."""
    code = f"import json, {module}\nprint(json.dumps({module}.{function}(*{arguments!r})))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=HERE, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def memory_mb(name: str) -> float:
    """A figure of this process from /proc, such as VmHWM for its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024 / 1e6


def random_triplets(oracle: Any, count: int, seed: int) -> Array:
    """Rows of (anchor, near, far), as a callback oracle answers them."""
    rows = np.random.default_rng([seed, 1]).integers(0, oracle.n_items, (count, 3), dtype=np.int32)
    rows = rows[(np.diff(np.sort(rows), axis=1) > 0).all(axis=1)]
    swap = np.concatenate(
        [oracle.compare(*part.T) > 0 for part in np.array_split(rows, 1 + count // 10_000)]
    )
    rows[swap] = rows[swap][:, [0, 2, 1]]
    return rows


def panels(rows: int, columns: int) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure((4 * columns, 3.2 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
