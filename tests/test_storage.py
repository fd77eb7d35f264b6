import json
import os
import pickle
import time
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import ball, error, python, questions, triplets
from scipy import sparse

NEW = np.arange(3000, 3500)


def reloaded(model, path):
    model.save(path)
    return lloe.load(path)


def rewrite(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    with open(path, "wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_a_loaded_embedding_places_as_the_original(embedded, tmp_path):
    X, result = embedded
    for copy in (reloaded(result, tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert np.array_equal(copy.points, result.points)
        assert repr(copy) == repr(result)
        for budget in (None, 30_000):
            assert np.array_equal(
                *(one.place(X, NEW, max_comparisons=budget).points for one in (copy, result))
            )
    assert X[result.reference_items[0]].tobytes() not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_a_loaded_placer_places_as_the_original(form, tmp_path):
    X = form(ball(400, 6, 0))
    oracle = lloe.VectorOracle(X[:300], "cosine")
    placer = lloe.embed(oracle, 3, random_state=0).placer(oracle)
    assert np.array_equal(
        reloaded(placer, tmp_path / "placer").place(X[300:]), placer.place(X[300:])
    )


def test_a_fit_keeps_its_labels_intervals_and_diagnostics(tmp_path):
    rows, names = (
        triplets(ball(20, 2, 0), 2000, noise=0.1),
        ["=1+1", 7, "é\0", *map(str, range(20, 37))],
    )
    result = lloe.fit(
        lloe.Comparisons.from_triplets(rows, labels=names, participants=rows[:, 0] % 3),
        [1, 2],
        n_bootstrap=5,
    )
    copy = reloaded(result, tmp_path / "fit")
    assert copy.labels == names
    assert np.array_equal(copy.interval(), result.interval())
    assert np.array_equal(copy.report.item_errors, result.report.item_errors)
    assert (copy.report.participants, copy.report.dimension_curve) == (
        result.report.participants,
        result.report.dimension_curve,
    )


def test_version_one_files_still_open():
    folder = Path(__file__).parent / "version1"
    X = np.load(folder / "truth.npy")
    result, placer = lloe.load(folder / "embedding.lloe"), lloe.load(folder / "placer.lloe")
    assert error(X, np.r_[result.points, result.place(X, range(60, 100)).points]) < 0.015
    assert error(X, np.r_[result.points, placer.place(X[60:])]) < 0.015
    study = lloe.load(folder / "fit.lloe")
    assert study.labels[:2] == ["item 0", "item 1"]
    assert np.shape(study.interval()) == (2, 20, 2)


def test_version_two_models_with_a_patch_still_open():
    folder = Path(__file__).parent / "version2"
    X, placed = np.load(folder / "truth.npy"), np.load(folder / "placed.npy")
    result, placer = lloe.load(folder / "embedding.lloe"), lloe.load(folder / "placer.lloe")
    for new in (result.place(X, range(3000, 3100)).points, placer.place(X[3000:])):
        assert np.median(np.abs(new - placed)) < 0.02
        assert error(X[::25], np.r_[result.points, new][::25]) < 0.05  # the patch's own items


@pytest.mark.parametrize("version", [3, 4])
def test_later_embeddings_and_placers_still_open(version):
    X, folder = (
        np.load(Path(__file__).parent / "version1/truth.npy"),
        Path(__file__).parent / f"version{version}",
    )
    result, placer = lloe.load(folder / "embedding.lloe"), lloe.load(folder / "placer.lloe")
    named = pd.DataFrame(X[60:], columns=["x", "y"])
    for new in (
        result.place(X, range(60, 100)).points,
        placer.place(named[["y", "x"]] if version > 3 else named),
    ):
        assert error(X, np.r_[result.points, new]) < 0.015


def test_a_version_two_fit_keeps_its_probabilities():
    folder = Path(__file__).parent / "version2"
    result = lloe.load(folder / "fit.lloe")
    wanted = np.load(folder / "probabilities.npy")
    assert result.predict_proba(questions(12, 20)) == pytest.approx(wanted, abs=1e-5)
    assert np.shape(result.interval()) == (2, 12, 2)


def test_a_version_one_journal_still_opens(tmp_path):
    folder, path = Path(__file__).parent / "version1", tmp_path / "journal.db"
    path.write_bytes((folder / "journal.db").read_bytes())
    X, stored = np.load(folder / "truth.npy")[:20], len(lloe.read_comparisons(path))
    result = lloe.embed(X, 2, journal=path, max_comparisons=900)
    assert result.report.n_from_journal == stored > 500
    assert error(X, result) < 0.03


def test_newer_truncated_and_foreign_files_are_explained(embedded, tmp_path):
    path = tmp_path / "model"
    embedded[1].save(path)
    whole = path.read_bytes()
    rewrite(path, lambda header, _: header.update(version=5))
    with pytest.raises(ValueError, match="newer"):
        lloe.load(path)
    middle = len(whole) // 2
    for data in (
        b"",
        whole[:100],
        whole[:-1],
        whole[:middle] + b"\xff" * 8 + whole[middle + 8 :],
        pickle.dumps([1]),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="truncated, damaged or not"):
            lloe.load(path)


@pytest.mark.parametrize("kind", ["embedding", "placer"])
def test_no_damaged_array_is_read_out_of_bounds(kind, tmp_path):
    X, path = sparse.csr_array(ball(80, 2, 0)), tmp_path / "model"
    result = lloe.embed(X[:60], 2, random_state=0)
    model = result if kind == "embedding" else result.placer(X)
    model.save(path)
    with np.load(path) as file:
        names = set(file) - {"header", "item_errors", "points", "anchor_tied"}
    for name in names:
        for damage in (
            lambda a: a[:-1],
            lambda a: a[None],
            lambda a: a.astype(str),
            lambda a: a * 0 - 1 if a.dtype.kind == "i" else a * np.nan,
        ):
            model.save(path)
            rewrite(
                path,
                lambda _, arrays, name=name, damage=damage: arrays.update(
                    {name: damage(arrays[name])}
                ),
            )
            with pytest.raises(ValueError, match="damaged"):
                lloe.load(path)


def test_out_takes_a_path_or_an_array(embedded, tmp_path):
    X, result = embedded
    np.save(tmp_path / "X.npy", X[:3000])
    mapped, array = np.load(tmp_path / "X.npy", mmap_mode="r"), np.empty((3000, 4), np.float32)
    assert np.array_equal(
        lloe.embed(mapped, 4, out=tmp_path / "points.npy", random_state=1).points, result.points
    )
    assert np.array_equal(np.load(tmp_path / "points.npy"), result.points)
    assert lloe.embed(mapped, 4, out=array, random_state=1).points is array
    assert np.array_equal(array, np.float32(result.points))
    with pytest.raises(ValueError, match="also in use"):
        lloe.embed(mapped, 4, out=tmp_path / "X.npy")
    with pytest.raises(ValueError, match="share memory"):
        lloe.embed(array, 4, out=array)
    for mode in "rc":
        source, twin = (np.load(tmp_path / "X.npy", mmap_mode=one) for one in (mode, "r+"))
        with pytest.raises(ValueError, match="share memory or a file"):
            lloe.embed(source, 4, out=twin)


def test_a_failure_leaves_an_older_output_and_nothing_else(tmp_path):
    np.save(tmp_path / "points.npy", [1, 2])
    with pytest.raises(ValueError, match="no order"):
        lloe.embed(np.ones((50, 2)), 2, out=tmp_path / "points.npy")
    assert [np.load(path).tolist() for path in tmp_path.iterdir()] == [[1, 2]]


@pytest.mark.parametrize("delay", [0.05, 0.13, 0.31])
def test_a_kill_leaves_no_file_that_passes_for_finished(tmp_path, delay):
    code = """
X = ball(30_000, 2, 0)
while True:
    result = lloe.embed(X, 2, reference_size=200, out=sys.argv[1] + "/points.npy", random_state=0)
    for _ in range(10):
        result.save(sys.argv[1] + "/model")
    print(flush=True)
"""
    with python(code, tmp_path) as process:
        process.stdout.readline()
        time.sleep(delay)
        process.kill()
    assert np.array_equal(lloe.load(tmp_path / "model").points, np.load(tmp_path / "points.npy"))
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".partial"} == {
        "model",
        "points.npy",
    }


def test_a_long_name_is_written_and_its_folder_synced(embedded, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    path = tmp_path / ("点" * 80 + ".lloe")
    assert np.array_equal(reloaded(embedded[1], path).points, embedded[1].points)
    assert synced == [path.stat().st_ino, tmp_path.stat().st_ino]


def test_a_flipped_bit_in_a_shape_is_found(tmp_path):
    lloe.Embedding(ball(7000, 3, 0), lloe.Report()).save(path := tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(b"(7000, 3)", b"(6000, 3)"))
    with pytest.raises(ValueError, match="damaged"):
        lloe.load(path)
