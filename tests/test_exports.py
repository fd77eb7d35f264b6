"""Files as other programs save them. tests/files/clean.csv is the clean form of most."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import ball, distances, error, triplets
from lloe_native import Comparisons, read_comparisons
from scipy.spatial.distance import pdist

FILES = Path(__file__).parent / "files"
ANIMALS = ["ant", "bee", "cat", "dog", "elk", "fox", "gnu", "hen"]
LINE = np.array([0, 1, 3, 7, 12, 20, 30, 44])[:, None]
TRIPLET = {"kind": "triplet"}


def named(study):
    return [tuple(study.labels[item] for item in row) for row in study.rows]


def is_true(study):
    a, b, c, d = LINE[study.rows, 0].T
    return study.n_items == 8 and (np.abs(a - b) <= np.abs(c - d)).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (f"{name}.csv", {})
            for name in ("answer_case", "float_position", "list_in_cell", "three_header_rows")
        ),
        *((f"{name}.csv", {}) for name in ("float_ids", "float_answer", "accents", "square")),
        ("clean.csv.gz", {}),
        ("log.jsonl", {}),
        ("participant_?.csv", {}),
        ("no_header.csv", TRIPLET),
        ("odd_last.csv", {"kind": "odd_one_out"}),
        ("r_row_names.csv", {"kind": "odd_one_out"}),
        ("odd_last.txt", {"kind": "odd_one_out", "columns": [2, 0, 1]}),
        ("odd_last.npy", {"kind": "odd_one_out", "columns": [2, 0, 1]}),
        ("lower_triangle.npy", {"kind": "dissimilarity"}),
        ("similarities.npy", {"kind": "similarity"}),
    ],
)
def test_an_ordinary_file_says_what_is_true(name, options):
    study = read_comparisons(FILES / name, **options)
    assert len(study) >= 28
    assert (
        is_true(study) if study.labels is None or "cét" not in study.labels else study.n_items == 8
    )


@pytest.mark.parametrize(
    ("name", "given", "settles"),
    [
        ("label_case.csv", {}, {"ignore_case": True}),
        ("zero_one.csv", {}, {"answers": ["0", "1"]}),
        ("key_presses.csv", {}, {"answers": ["f", "j"]}),
        ("stray_answer.csv", {}, {"skip_invalid": True}),
        ("utf16.txt", {}, {"encoding": "utf-16"}),
        ("pick_2_of_5.csv", {"kind": "ranking"}, {"n_chosen": 2}),
        (
            "ranking_with_times.csv",
            {"kind": "ranking"},
            {"columns": ["anchor", "first", "second", "third"]},
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(name, given, settles):
    with pytest.raises(ValueError, match=next(iter(settles))) as refusal:
        read_comparisons(FILES / name, **given)
    assert "\n" not in str(refusal.value)
    assert is_true(read_comparisons(FILES / name, **given, **settles))


@pytest.mark.parametrize(
    ("name", "words"),
    [("empty.xlsx", "empty"), ("really_csv.xls", "name it .csv"), ("cp1252.csv", "encoding")],
)
def test_a_file_that_is_not_what_it_seems(name, words):
    with pytest.raises(ValueError, match=words):
        read_comparisons(FILES / name)


WANTED = [("a", "b", "a", "c"), ("b", "c", "b", "a"), ("c", "a", "c", "b")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            (
                'id, "time, s", head, winner, loser, block\n1, 2, a, b, c, 1\n2, 3, b, c, a,'
                " 1\n3, 4, c, a, b, 1"
            ),
            {},
        ),
        ('"time\n(s)",head,winner,loser\n2,a,b,c\n3,b,c,a\n4,c,a,b\n', {}),
        ('head\twinner\tloser\tnote\na\tb\tc\t"hard one\nb\tc\ta\t\nc\ta\tb\t12"\n', {}),
        ('note,head,winner,loser\n"oh,a,b,c\n,b,c,a\n"x, y",c,a,b\n', {}),
        ('head,winner,loser,note\na,b,c,"one, two\nthree"\nb,c,a\nc,a,b,\n', {}),
        ("  head   winner  loser\n     a   b   c \n     b   c   a\n     c   a   b\n", {}),
        (
            (
                '"head" "winner" "loser"\n"1" "a" "b" "c"\n"2" "b" "c" "a"\n"3" "c" "a" "b"\n"4"'
                ' "c" NA NA\n'
            ),
            {},
        ),
        (
            "center,left,right,answer,head,winner,loser\n0,1,2,1,a,b,c\n1,2,0,2,b,c,a\n2,0,1,0,c,a,b\n",
            {},
        ),
        ("target_winner,target_center,target_left,target_right\nb,a,b,c\nc,b,a,c\na,c,b,a\n", {}),
        ("ａ,b,c\nb,c,a\nc,a,b\n", {"header": False, **TRIPLET}),
        (  # jsPsych
            'trial_type,stimulus,choices,response\npreload,,,\nbutton,"<p>Hello</p>","[""Go""]",0\n'
            'button,"<img src=""a"">","[""<img src=\'b\'>"",""c""]",0\nbutton,b,"[""a"",""c""]",1\n'
            'survey,,,"{""age"":30}"\nbutton,c,"[""b"",""a""]",1\nbutton,c,"[""b"",""a""]",null\n',
            {},
        ),
        (  # PsychoPy
            "ref,one,two,key.keys,date,\n,,,,1,\na,b,c,f,1,\nb,a,c,['j'],1,\nc,b,a,j,1,\na,b,c,None,1,\n",
            {"columns": ["ref", "one", "two", "key.keys"], "answers": ["f", "j"], **TRIPLET},
        ),
        (  # a model's replies
            "".join(
                json.dumps({"request": {"q": q, "options": list(options)}, "reply": reply}) + "\n"
                for q, options, reply in [
                    ("a", "bc", " A\n"),
                    ("b", "ac", "**Answer: B.**"),
                    ("c", "ab", "a"),
                    ("c", "ab", "Sorry"),
                ]
            ),
            {
                "columns": ["q", "options", "reply"],
                "answers": ["A", "B"],
                "skip_invalid": True,
                **TRIPLET,
            },
        ),
        ("resp,S1,S2,S3\n1,b,a,c\n0,a,b,c\n1,a,c,b\n", {}),
    ],
)
def test_other_programs_exports(tmp_path, text, options):
    (path := tmp_path / "study.txt").write_text(text, "utf-8")
    study = read_comparisons(path, **options)
    assert (study.labels, named(study)) == (list("abc"), WANTED)


def test_frames_keep_large_ids_indices_and_their_first_row():
    ids = [2**60, 2**60 + 1, 2**60 + 2]
    table = pa.table({"anchor": [ids[0], None], "near": ids[1:], "far": ids[:0:-1]})
    assert read_comparisons(table).labels == list(map(str, ids))
    frame = pd.DataFrame({"participant": ["p"], "head": [1], "winner": [2], "loser": [3]})
    assert read_comparisons(frame.set_index("participant")).participants.tolist() == ["p"]
    assert len(read_comparisons(pd.DataFrame([[0, 1, 2], [1, 2, 0]]), **TRIPLET)) == 2


def test_letters_that_one_question_offers_in_both_cases_are_two_items():
    frame = pd.DataFrame(
        [list("aAb"), list("Aba"), list("bBa"), list("Bab")], columns=["anchor", "near", "far"]
    )
    assert read_comparisons(frame).labels == list("ABab")


def test_matrices_keep_their_labels(tmp_path):
    frame = pd.DataFrame(distances(LINE), ANIMALS, ANIMALS)
    frame.where(np.tri(8, k=-1, dtype=bool)).iloc[1:, :-1].to_csv(
        tmp_path / "triangle.csv", sep=";", decimal=","
    )
    for study in (
        read_comparisons(tmp_path / "triangle.csv", kind="dissimilarity"),
        read_comparisons(frame),
        Comparisons.from_dissimilarities(frame.iloc[:, ::-1]),
        Comparisons.from_dissimilarities(pdist(LINE), labels=ANIMALS),
    ):
        assert (study.labels, len(study), is_true(study)) == (ANIMALS, 28, True)
    result = lloe.embed(lloe.MatrixOracle(frame.iloc[:, ::-1]), 1, random_state=0)
    assert result.labels == ANIMALS
    assert error(LINE, lloe.embed(lloe.MatrixOracle(np.load(FILES / "lower_triangle.npy")), 1)) == 0
    with pytest.raises(ValueError, match="similarity"):
        lloe.MatrixOracle(np.load(FILES / "similarities.npy"))


def test_an_index_is_matched_by_label():
    frame = pd.DataFrame(ball(60, 2, 0), [f"item {k}" for k in range(60)])
    result, backwards = lloe.embed(frame[:50], 2, random_state=0), frame[::-1]
    aligned = result.align(backwards)
    assert np.abs(aligned.points - frame.to_numpy()[:50]).max() < 0.05
    assert np.abs(aligned.place(backwards, ["item 55"]).points - frame.to_numpy()[55]).max() < 0.1
    colours = [
        result.plot(color=one[0] > 0).collections[0].get_facecolors() for one in (frame, backwards)
    ]
    assert np.array_equal(*colours)


def test_studies_are_joined_by_label():
    first = Comparisons.from_triplets([[0, 1, 2]], labels=["x", "y", "z"], participants=[1])
    both = first + Comparisons.from_odd_one_out([[0, 1, 2]], labels=["w", "z", "x"])
    assert named(both) == [tuple("xyxz"), tuple("zxzw"), tuple("xzxw")]
    assert (len(both), both.participants.tolist()) == (2, ["1", ""])
    assert named(both[1:]) == named(both)[1:]


def test_many_groups_and_long_choices_take_rows_in_step_with_the_input():
    groups = Comparisons.from_triplets(np.arange(30_000).reshape(-1, 3)).groups()
    assert [len(group) for group in groups] == [1] * 10_000
    rows = Comparisons.from_rankings([range(1001)], 500, ordered=False).rows
    assert len(rows) <= 16_000
    assert (set(rows[:, 1]), set(rows[:, 3])) == (set(range(1, 501)), set(range(501, 1001)))


def test_what_is_far_beyond_a_study_is_refused_at_a_limit(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"a,b,c\n" * 2_000_000) * 500)
    (tmp_path / "cell.csv").write_text(f"anchor,near,far\na,b,{'c' * 200_000}\n")
    (tmp_path / "row.csv").write_text(f"anchor,near,far\na,b,{'c' * 40_000_000}\n")
    with pd.ExcelWriter(tmp_path / "corner.xlsx", engine="openpyxl") as book:
        pd.DataFrame([[1]]).to_excel(book)
        book.sheets["Sheet1"]["XFD1048576"] = 1
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="limit"):
            read_comparisons(path)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/study.csv", data)
        archive.writestr("__MACOSX/export/._study.csv", "")
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(150))
def test_a_random_study_reads_back_the_same_from_a_random_form(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    awkward = [
        "007",
        "a b",
        'say "hi"',
        "x,y",
        "p;q",
        "é",
        "日本",
        "=1",
        "1.5",
        "two\nlines",
        "NA",
        "#3",
    ]
    labels = np.array(
        pick(awkward, list(map(str, range(12))), [f"img/{k}.png" for k in range(12)]), object
    )
    rows = labels[triplets(ball(12, 2, seed), 150, seed)]
    frame, options = pd.DataFrame(rows, columns=["anchor", "near", "far"]), {}
    if rng.random() < 0.5:
        swap = rng.random(len(rows)) < 0.5
        frame = pd.DataFrame(
            np.where(swap[:, None], rows[:, [0, 2, 1]], rows), columns=["Center", "Left", "Right"]
        )
        codes = pick(None, ["left", "right"], ["f", "j"], ["0", "1"])
        frame["Answer"] = rows[:, 1] if codes is None else np.array(codes)[swap.astype(int)]
        options["answers"] = codes
    frame["subject"], frame["rt"] = rng.choice(["p 1", "p2"], len(rows)), rng.random(len(rows))
    frame = frame[rng.permutation(frame.columns)]
    path, index = (
        tmp_path / f"study.{pick('csv', 'csv', 'csv', 'json', 'jsonl', 'xlsx', 'parquet')}",
        pick(True, False),
    )
    if path.suffix == ".csv":
        mark, options["encoding"] = pick(*",;\t| "), pick("utf-8-sig", "utf-16")
        text = frame.to_csv(
            sep=mark,
            index=index and mark != " ",
            lineterminator=pick("\n", "\r\n"),
            quoting=pick(0, 1, 2),
        )
        suffix, pack = pick(
            ("", bytes),
            (".gz", gzip.compress),
            (".bz2", bz2.compress),
            (".xz", lzma.compress),
            (".zip", zipped),
        )
        (path := Path(f"{path}{suffix}")).write_bytes(
            pack((pick("", "Pilot\n\n") + text).encode(options["encoding"]))
        )
    elif path.suffix == ".xlsx":
        frame.replace("=1", "'=1").to_excel(path, index=index, startrow=pick(0, 2))
    elif path.suffix == ".parquet":
        frame.to_parquet(path, index=index)
    else:
        frame.to_json(
            path,
            orient="records" if path.suffix == ".jsonl" else pick("records", "columns"),
            lines=path.suffix == ".jsonl",
        )
    study = read_comparisons(path, **options)
    assert named(study) == [(a, b, a, c) for a, b, c in rows]
    assert study.participants.tolist() == frame["subject"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "a,b,rating\nx,y,1245.5\nx,z,30\ny,z,2000\n",
        "a,b,rating\nx,y,４１．７５\nx,z,30\ny,z,2000\n",
        "Rating;a;b\n1.245,5;x;y\n30;x;z\n2.000;y;z\n",
        "note;item 2;rating time;item 1;rating\nok;y;5;x;1 245,5\n;z;4;x;30\n;z;3;y;2 000\n",
        'a,b,rating\n-,-,-\nx,y,"1,245.5"\nx,z,30\ny,z,"2,000"\n',
    ],
)
def test_ratings_in_any_column_and_notation(text, tmp_path):
    (path := tmp_path / "ratings.csv").write_text(text)
    found = {
        ("".join(sorted(row[:2])), "".join(sorted(row[2:])))
        for row in named(read_comparisons(path, kind="dissimilarity"))
    }
    assert found == {("xz", "xy"), ("xz", "yz"), ("xy", "yz")}


def test_a_position_counts_the_items_as_the_header_numbers_them(tmp_path):
    (path := tmp_path / "odd.csv").write_text("choice,item3,rt,item1,item2\n1,c,9,a,b\n3,c,8,a,b\n")
    study = read_comparisons(path, kind="odd_one_out")
    assert [row[3] for row in named(study)] == ["a", "a", "c", "c"]


def test_a_file_with_no_answer_is_refused(tmp_path):
    (path := tmp_path / "study.csv").write_text("center,left,right,answer\na,b,c,\nb,c,a,NA\n")
    with pytest.raises(ValueError, match="has an answer"):
        read_comparisons(path)
