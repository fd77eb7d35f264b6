"""Sharing a process and a machine with others."""

import os
import subprocess
import sys

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, error, output_of
from lloe_native._util import resources as _resources
from threadpoolctl import threadpool_limits


def test_importing_loads_no_optional_package():
    code = (
        "lloe.embed, lloe.fit, lloe.load, lloe.metrics, lloe.read_comparisons\nprint(*sys.modules)"
    )
    assert not {"pandas", "scipy", "sklearn", "matplotlib", "distributed", "tqdm"} & set(
        output_of(code).split()
    )


def test_a_missing_extra_names_its_install_command(monkeypatch, embedded):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"pip install .*\[files\]"):
        embedded[1].to_frame()


@pytest.mark.skipif(sys.platform != "linux", reason="needs GCC's OpenMP")
@pytest.mark.parametrize(
    ("given", "spins"),
    [({}, 2000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_waiting_threads_soon_sleep_unless_the_user_has_chosen(given, spins):
    code = "import os, lloe_native; print(os.environ.get('GOMP_SPINCOUNT'))"
    others = {k: v for k, v in os.environ.items() if k not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=others | given | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
    assert done.stdout.strip() == given.get("GOMP_SPINCOUNT", "None")


@pytest.mark.parametrize("level", ["baseline", "v3"])
def test_a_lower_instruction_level_is_as_accurate(level, embedded, tmp_path):
    X, result = embedded
    result.save(tmp_path / "model")
    code = """
X = ball(3500, 4, 1)
placed = lloe.load(sys.argv[1] + "/model").place(X, range(3000, 3500))
np.save(sys.argv[1] + "/placed.npy", placed.points)
print(lloe.cpu_level, error(X, lloe.embed(X, 4, random_state=0)))
"""
    used, wrong = output_of(code, tmp_path, LLOE_CPU_LEVEL=level).split()
    assert used == ("baseline" if lloe.cpu_level == "baseline" else level)
    assert float(wrong) < 0.001
    assert error(X, np.r_[result.points, np.load(tmp_path / "placed.npy")]) < 0.001


@pytest.mark.resources
def test_a_forked_child_works_beside_scikit_learn():
    code = """
import multiprocessing
from sklearn.cluster import KMeans
X = ball(3000, 3, 0)
def work(_):
    return lloe.embed(X, 3, n_jobs=2, random_state=0).points
KMeans(3).fit(X)
before = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(all(np.array_equal(before, after) for after in [*pool.map(work, range(2)), work(0)]))
"""
    assert output_of(code) == "True"


def test_thread_limits_are_honoured():
    count = "from lloe_native._util.resources import thread_count\nprint(thread_count(None))"
    assert output_of(count, OMP_NUM_THREADS="1") == "1"
    assert (
        output_of("import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n" + count)
        == "1"
    )
    for binding in ({"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}):
        assert output_of(count, **binding) == output_of(count)
    with threadpool_limits(1):
        assert _resources.thread_count(None) == _resources.thread_count(-1) == 1
    assert _resources.thread_count(None) <= len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/pod/box", {"pod/cpu.max": "150000 100000", "pod/box/cpu.max": "max 100000"}, 1.5),
        (
            "3:cpu,cpuacct:/docker/abc",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            0.5,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
    ],
)
def test_container_quotas_are_read(tmp_path, membership, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _resources.cpu_quota(str(tmp_path)) == quota


def test_a_request_beyond_memory_is_refused_with_its_size():
    never = lloe.CallbackOracle(lambda a, b, c: 1 / 0, 2 * 10**9)
    with pytest.raises(MemoryError, match=r"16,000.0 GB.*out="):
        lloe.embed(never, 1000)
    with pytest.raises(MemoryError, match="GB"):
        lloe.embed(never, 1, method="lsoe")
    with pytest.raises(MemoryError, match="GB"):
        lloe.fit([[0, 1, 2 * 10**9]], 100)
    with pytest.raises(MemoryError, match="GB"):
        ball(10**12, 30)


@pytest.mark.resources
@pytest.mark.parametrize(
    "work", ["placer.place(X)", "result.place(Judge(X).oracle(), range(9000))"]
)
def test_a_busy_daemon_thread_does_not_spoil_the_exit(work):
    code = f"""
import threading, time
X = ball(50_000, 3, 0)
result = lloe.embed(X[:300], 3)
placer = result.placer(X)
def serve():
    while True:
        {work}
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)
sys.slow = Slow()
time.sleep(0.3)
print("done")
"""
    assert output_of(code) == "done"


def test_a_progress_bar_leaves_the_start_method_open():
    code = """
import multiprocessing
lloe.embed(ball(200, 2, 0), 2, progress=True)
print(multiprocessing.get_start_method(allow_none=True))
"""
    assert output_of(code) == "None"
