"""Start-up, serving, more items than memory, and a cluster."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import lloe_native as lloe
import numpy as np
from data import judge
from harness import Bench, ball, error, in_process_of_its_own, memory_mb, random_triplets, timed


def start_up(bench: Bench) -> None:
    for name, use in (
        ("import", ""),
        ("import, with embed, fit and load", "l.embed, l.fit, l.load; "),
    ):
        code = (
            "import numpy, time; t = time.perf_counter(); import lloe_native as l;"
            f" {use}print(time.perf_counter() - t)"
        )
        times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7)]
        bench.record(name, ms_beyond_numpy=1e3 * float(np.median(times)))
    few = ball(100, 2, bench.seed)
    bench.record("100 items, d = 2", ms=1e3 * timed(lambda: lloe.embed(few, 2), 21).seconds)


def serving(bench: Bench) -> None:
    truth = ball(6000, 30, bench.seed)
    with tempfile.TemporaryDirectory() as folder:
        lloe.embed(truth[:5000], 30, random_state=bench.seed).placer(truth).save(f"{folder}/placer")
        placer = lloe.load(f"{folder}/placer")
    rows = iter(truth[5000:])
    bench.record(
        "one item, d = 30", microseconds=1e6 * timed(lambda: placer.place(next(rows)), 999).seconds
    )


def _mapped_ball(path: str, size: int, seed: int) -> np.ndarray:
    rows = np.lib.format.open_memmap(path, "w+", float, (size, 30))
    for first in range(0, size, 500_000):
        rows[first : first + 500_000] = ball(min(500_000, size - first), 30, [seed, first])
    rows.flush()
    return np.load(path, mmap_mode="r")


def _from_file_to_file(folder: str, size: int, seed: int) -> dict[str, float]:
    rows, peak, done = np.load(f"{folder}/in.npy", mmap_mode="r")[:size], [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            peak[0] = max(peak[0], memory_mb("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    run = timed(lambda: lloe.embed(rows, 30, out=f"{folder}/out.npy", random_state=seed))
    done.set()
    return {
        "microseconds_per_item": 1e6 * run.seconds / size,
        "mb_besides_files": peak[0],
        "error": error(rows, run.value),
    }


def beyond_memory(bench: Bench) -> None:
    sizes = bench.size((1_000_000, 20_000_000), (20_000, 200_000))
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        _mapped_ball(f"{folder}/in.npy", sizes[1], bench.seed)
        for size in sizes:
            bench.record(
                f"{size:,} items",
                **in_process_of_its_own(__name__, "_from_file_to_file", folder, size, bench.seed),
            )


def cluster(bench: Bench) -> None:
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        rows = _mapped_ball(f"{folder}/in.npy", bench.size(5_000_000, 300_000), bench.seed)
        alone = timed(lambda: lloe.embed(rows, 30, random_state=bench.seed, n_jobs=2).points)
        bench.record("two threads", seconds=alone.seconds)
        for workers, kill in ((1, False), (2, False), (2, True)):
            with (
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                ) as local,
                Client(local) as client,
            ):
                if kill:
                    process = next(iter(local.workers.values())).process.process._process
                    threading.Timer(alone.seconds / 2, process.kill).start()
                run = timed(
                    lambda client=client: (
                        lloe.embed(rows, 30, random_state=bench.seed, client=client).points
                    )
                )
            name = f"{workers} workers" + ", one killed" * kill
            bench.record(
                name, seconds=run.seconds, same_points=np.array_equal(run.value, alone.value)
            )


_WRITER = """
import sys, lloe_native as lloe
X = lloe.datasets.ball(200_000, 2, 0)
while True:
    result = lloe.embed(X, 2, reference_size=200, out=sys.argv[1] + "/points.npy", random_state=0)
    for _ in range(8):
        result.save(sys.argv[1] + "/model")
    print(flush=True)
"""


def kills(bench: Bench) -> None:
    rng, count, whole = np.random.default_rng(bench.seed), bench.size(20, 2), 0
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(count):
            with subprocess.Popen(
                [sys.executable, "-c", _WRITER, folder], stdout=subprocess.PIPE
            ) as process:
                process.stdout.readline()
                time.sleep(rng.uniform(0, 0.4))
                process.send_signal(signal.SIGKILL)
            whole += np.array_equal(
                lloe.load(Path(folder, "model")).points, np.load(Path(folder, "points.npy"))
            )
    bench.record("kills during save and out=", kills=count, left_both_files_whole=whole)


def _on_threads(size: int, threads: int, seed: int) -> dict[str, float]:
    rows = lloe.datasets.blobs(size, 10, seed)
    triplets = random_triplets(judge(ball(size // 50, 30, seed)), 4 * size, seed)
    options = {"n_jobs": threads, "random_state": seed}
    return {
        "embed_seconds": timed(lambda: lloe.embed(rows, 10, **options), 5).seconds,
        "fit_seconds": timed(lambda: lloe.fit(triplets, 30, **options), 5).seconds,
    }


def shared_cores(bench: Bench) -> None:
    """Alone, and beside a program that keeps each core busy. OpenMP's own default is 300,000."""
    cores = os.process_cpu_count() or 1
    for others in (0, cores):
        with ExitStack() as stack:
            for _ in range(others):
                busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
                stack.callback(stack.enter_context(busy).kill)
            for threads, spins in ((1, ""), (cores, ""), (cores, "300000")):
                figures = in_process_of_its_own(
                    __name__,
                    "_on_threads",
                    bench.size(50_000, 5000),
                    threads,
                    bench.seed,
                    environment=os.environ | ({"GOMP_SPINCOUNT": spins} if spins else {}),
                )
                name = f"{others} other programs, {threads} thread(s)"
                bench.record(name + f", {spins} spins" * bool(spins), **figures)


CASES = (start_up, serving, shared_cores, beyond_memory, cluster, kills)
