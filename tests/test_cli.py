import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, distances, error, triplets
from lloe_native.cli import main
from scipy import sparse

NAMES = ["=SUM(A1)", "a,b", 'say "hi"', "$x^2$", "<b>", "007", "NA", "-5", "'=1", "@home", "é", "z"]
X = ball(len(NAMES), 2, 0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with open("answers.csv", "w", newline="", encoding="utf-8") as file:
        typed = [name.replace("'=", "''=") for name in NAMES]
        csv.writer(file).writerows(
            [["head", "winner", "loser"], *([typed[k] for k in row] for row in triplets(X, 1500))]
        )
    np.save("X.npy", ball(300, 3, 0))
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_the_demo_prints_its_time_and_error():
    done = subprocess.run(
        [sys.executable, "-m", "lloe_native", "demo", "-n", "3000", "-d", "3"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert float(re.search(r"seconds on .* held-out error ([\d.]+)", done.stdout)[1]) < 0.003


@pytest.mark.parametrize(
    ("source", "options"), [("X.npy", ""), ("X.npz", ""), ("D.npy", "--oracle matrix")]
)
def test_embed(run, source, options):
    truth = np.load("X.npy")
    sparse.save_npz("X.npz", sparse.csr_array(truth))
    np.save("D.npy", distances(truth))
    assert run(f"embed {source} -d 3 -o points.npy {options}")[0] == 0
    assert error(truth, np.load("points.npy")) < 0.003


def test_place(run):
    truth = np.load("X.npy")
    np.save("old.npy", truth[:200])
    np.save("new.npy", truth[200:])
    assert (
        run("embed old.npy -d 3 -o old.csv --placer placer.lloe")[0]
        == run("place placer.lloe new.npy -o placed.npy")[0]
        == 0
    )
    assert (
        error(
            truth,
            np.r_[np.loadtxt("old.csv", delimiter=",", skiprows=1)[:, 1:], np.load("placed.npy")],
        )
        < 0.005
    )


def test_labels_stay_text_from_answers_to_points_to_picture(run):
    assert (
        run("fit answers.csv -d 1,2 -o points.csv --save map.lloe --bootstrap 5 --plot map.svg")[0]
        == 0
    )
    with open("points.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["label", "x1", "x2"]
    assert {row[0] for row in rows} == {f"'{name}" if name[0] in "=-@'" else name for name in NAMES}
    assert set(NAMES) <= {node.text for node in ElementTree.parse("map.svg").iter()}
    for points in ("points.csv", "map.lloe"):
        assert float(run(f"score {points} answers.csv")[1].split()[1]) > 0.99
    Path("groups.csv").write_text("label,group\nz,<last>\n007,$first$\n")
    assert run("plot map.lloe --curve -o curve.png")[0] == 0
    assert run("plot points.csv --color groups.csv -o map.svg")[0] == 0
    assert {"<last>", "$first$", *NAMES} <= {
        node.text for node in ElementTree.parse("map.svg").iter()
    }
    assert set(lloe.load("map.lloe").labels) == set(NAMES)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit missing.csv -o out.csv", "missing.csv"),
        ("fit answers.csv -d 0 -o out.csv", "n_components"),
        ("fit answers.csv -o out.txt", ".csv or .npy"),
        ("fit answers.csv -o nowhere/out.csv", "folder"),
        ("fit answers.csv -o answers.csv", "also in use"),
        ("fit X.npy -o out.csv", "kind"),
        ("embed answers.csv -d 2 -o out.npy", ".npy or .npz"),
        ("embed X.npy -d 2 -o out.npy --max-comparisons 5", "at least"),
        ("place answers.csv X.npy -o out.npy", "not a saved model"),
        ("score X.npy answers.csv", "no labels"),
        ("plot X.npy --curve -o out.png", "auto"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(run, tmp_path, command, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = run(command)
    assert (status, err.count("\n")) == (1, 1)
    assert words in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_fit_takes_several_files_and_says_what_it_read(run):
    files = Path(__file__).parent / "files"
    status, out, _ = run(f"fit {files}/participant_1.csv {files}/participant_2.csv -d 1")
    assert status == 0
    for words in (
        "168 triplet answers about 8 items, from 2",
        "near (nearer)",
        "'fox' is nearer to 'gnu' than to 'cat'",
    ):
        assert words in out
    assert run(f"fit {files}/key_presses.csv -d 1 --answers f,j")[0] == 0
    assert run(f"fit {files}/odd_last.txt -d 1 --kind odd-one-out --columns 2,0,1")[0] == 0


def test_labels_are_written_beside_an_array(run):
    answers = Path(__file__).parent / "files/ids_with_gap.csv"
    assert run(f"fit {answers} -d 1 -o points.npy")[0] == 0
    labels = [line.split(",")[0] for line in Path("points.labels.csv").read_text().split()[1:]]
    assert labels == lloe.read_comparisons(answers).labels
    assert float(run(f"score points.npy {answers}")[1].split()[1]) > 0.95


def test_a_label_with_a_carriage_return_reads_back_whole(run):
    rows = [[["a\rb", "c\nd", "e", "f"][k] for k in row] for row in triplets(X[:4], 99)]
    with open("breaks.csv", "w", newline="") as file:
        csv.writer(file).writerows([["anchor", "near", "far"], *rows])
    assert run("fit breaks.csv -o points.csv")[0] == 0
    assert run("score points.csv breaks.csv")[1].startswith("accuracy 1.0")


def test_an_ascii_terminal_is_no_failure():
    done = subprocess.run(
        [sys.executable, "-m", "lloe_native", "fit", Path(__file__).parent / "files/accents.csv"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
