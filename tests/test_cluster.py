import os
import time
from concurrent.futures import ThreadPoolExecutor

import lloe_native as lloe
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import ball

X = ball(140_000, 2, 0)
OPTIONS = {"reference_size": 300, "random_state": 0}


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def callback(crash_once=None):
    """Defined here, so that it travels to the workers by value."""
    truth, parent = X.copy(), os.getpid()

    def compare(a, b, c):
        if (
            crash_once
            and os.getpid() != parent
            and max(b.max(), c.max()) > 70_000
            and not crash_once.exists()
        ):
            crash_once.touch()
            os._exit(1)
        return ((truth[a] - truth[b]) ** 2).sum(axis=1) - ((truth[a] - truth[c]) ** 2).sum(axis=1)

    return lloe.CallbackOracle(compare, len(truth))


@pytest.fixture(scope="module")
def alone():
    return lloe.embed(X, 2, **OPTIONS)


@pytest.mark.parametrize("source", ["array", "mapped", "callback"])
def test_a_cluster_gives_the_points_of_one_machine(client, alone, source, tmp_path):
    np.save(tmp_path / "X.npy", np.r_[X[:5], X])
    oracle = {
        "array": X,
        "mapped": np.load(tmp_path / "X.npy", mmap_mode="r")[5:],
        "callback": callback(),
    }[source]
    result = lloe.embed(oracle, 2, client=client, out=tmp_path / "points.npy", **OPTIONS)
    assert np.array_equal(result.points, alone.points)
    assert result.report.n_comparisons == pytest.approx(alone.report.n_comparisons, rel=0.03)


def test_a_lost_worker_changes_only_the_count(client, alone, tmp_path):
    result = lloe.embed(callback(tmp_path / "crashed"), 2, client=client, **OPTIONS)
    assert (tmp_path / "crashed").exists()
    assert np.array_equal(result.points, alone.points)
    assert result.report.n_comparisons > 1.1 * alone.report.n_comparisons


def test_an_exception_on_a_worker_arrives(client):
    parent, oracle = os.getpid(), callback()

    def compare(a, b, c):
        if os.getpid() != parent:
            raise ConnectionError("the judge is away")
        return oracle.compare(a, b, c)

    with pytest.raises(ConnectionError, match="away"):
        lloe.embed(lloe.CallbackOracle(compare, len(X)), 2, client=client, **OPTIONS)


def test_a_retiring_worker_changes_nothing(alone, tmp_path):
    started, parent, oracle = tmp_path / "started", os.getpid(), callback()

    def compare(a, b, c):
        if os.getpid() != parent:
            started.touch()
        return oracle.compare(a, b, c)

    with local_cluster(2) as cluster, Client(cluster) as client, ThreadPoolExecutor(1) as pool:
        judge = lloe.CallbackOracle(compare, len(X))
        running = pool.submit(lloe.embed, judge, 2, client=client, **OPTIONS)
        while not (started.exists() or running.done()):
            time.sleep(0.01)
        client.retire_workers([min(client.nthreads())])
        assert np.array_equal(running.result(120).points, alone.points)


def test_an_adaptive_cluster_starts_from_no_workers(alone):
    with local_cluster(0) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert np.array_equal(lloe.embed(X, 2, client=client, **OPTIONS).points, alone.points)


def test_another_file_at_a_mapped_path_is_refused(client, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    np.save(tmp_path / "other.npy", X[::-1])
    os.replace(tmp_path / "other.npy", tmp_path / "X.npy")
    with pytest.raises(ValueError, match="other data"):
        lloe.embed(mapped, 2, client=client, **OPTIONS)


def test_a_journal_is_refused(client, tmp_path):
    with pytest.raises(ValueError, match="journal"):
        lloe.embed(X, 2, client=client, journal=tmp_path / "answers.db")
