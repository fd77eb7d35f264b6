"""Runs the benchmarks, and writes results.json and the plots. See docs/benchmarks.md."""

import argparse
import json
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

import lloe_native as lloe
import numpy as np
from data import MissingDataError
from harness import HERE, Bench

SUITES = (
    "real",
    "embed",
    "fit",
    "studies",
    "judges",
    "oracles",
    "budgets",
    "servers",
    "papers",
    "sweep",
)


def _hardware() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {
        "processor": next(
            (line.partition(": ")[2] for line in lines if "model name" in line), platform.machine()
        ),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9),
        "level": lloe.cpu_level,
        "versions": {
            "lloe_native": lloe.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help=f"suites ({', '.join(SUITES)}) or cases such as embed.million"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--output", type=Path, default=HERE / "results")
    parser.add_argument(
        "--studies", type=Path, help="a folder with material/, cfd_faces/, cars/ and things/"
    )
    parser.add_argument(
        "--cblearn-python", default=sys.executable, help="a Python that has cblearn"
    )
    parser.add_argument(
        "--download", action="store_true", help="also fetch MNIST and 20 Newsgroups"
    )
    parser.add_argument(
        "--earlier", type=Path, help="a folder with another build, to time beside this"
    )
    options = parser.parse_args()
    cases = {
        f"{suite}.{case.__name__}": case
        for suite in SUITES
        for case in import_module(f"suite_{suite}").CASES
    }
    if unknown := set(options.only) - {*SUITES, *cases}:
        parser.error(f"unknown: {', '.join(unknown)}. The cases are {', '.join(cases)}")

    options.output.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        options.quick,
        options.seed,
        options.output.resolve(),
        options.studies,
        options.cblearn_python,
        options.download,
        options.earlier and options.earlier.resolve(),
    )
    for name, case in cases.items():
        if options.only and not {name, name.partition(".")[0]} & set(options.only):
            continue
        print(name, flush=True)
        bench.case = name
        try:
            case(bench)
        except MissingDataError as missing:
            bench.record("skipped", reason=str(missing))
        results = {
            "hardware": _hardware(),
            "quick": bench.quick,
            "seed": bench.seed,
            "rows": bench.rows,
        }
        (bench.folder / "results.json").write_text(
            json.dumps(results, indent=1, ensure_ascii=False)
        )


if __name__ == "__main__":
    main()
