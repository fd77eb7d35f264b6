import json

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest

CLEAN = "head,winner,loser,worker_id\n007,NA,b,p1\nb,007,12345678901234567890,p2\nNA,b,007,p1\n"
WANTED = [("007", "NA", "b"), ("b", "007", "12345678901234567890"), ("NA", "b", "007")]


def named(study):
    return [tuple(study.labels[item] for item in row) for row in study.rows[:, [0, 1, 3]]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "study.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return lloe.read_comparisons(tmp_path / "study.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,,\n", ",\n")),
        "\ufeff" + CLEAN,
        CLEAN.replace("head,winner,loser,worker_id", '" HEAD ",Winner,LOSER ,Worker ID'),
        'Pilot study, spring; "draft"\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("p2\n", "p2\nhead,winner,loser,worker_id\n"),
        CLEAN.replace("head,winner,loser", "anchor,positive,negative").rstrip(),
        CLEAN.replace("head,winner,loser", "reference,closer,farther"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, text):
    study = read(text)
    assert named(study) == WANTED
    assert study.participants.tolist() == ["p1", "p2", "p1"]
    assert study.n_unanswered == 0


@pytest.mark.parametrize("form", ["xlsx", "parquet", "frame"])
def test_other_tables(tmp_path, form):
    source = frame = pd.DataFrame(WANTED, columns=["head", "winner", "loser"])
    if form == "xlsx":
        frame.to_excel(source := tmp_path / "study.xlsx", startrow=2, startcol=1, index=False)
    if form == "parquet":
        frame.to_parquet(source := tmp_path / "study.parquet")
    assert named(lloe.read_comparisons(source)) == WANTED


def test_ids_that_a_gap_turned_into_floats():
    study = lloe.read_comparisons(
        pd.DataFrame({"anchor": [10, 2], "near": [2, np.nan], "far": [1, 10]})
    )
    assert (study.labels, named(study), study.n_unanswered) == (
        ["1", "2", "10"],
        [("10", "2", "1")],
        1,
    )


def test_names_are_preferred_and_rows_are_selected(read):
    text = (
        "head,winner,loser,Answer,Right,Left,Center,set\n"
        "0,1,2,y,y,z,x,train\n1,0,2,x,z,x,y,test\n0,0,1,x,x,y,x,train\n2,,,,x,y,z,train\n"
    )
    assert named(read(text)) == [("x", "y", "z"), ("y", "x", "z")]
    train = read(text, where={"SET": "train"})
    assert (len(train), train.n_attention_checks, train.n_unanswered) == (1, 1, 1)
    with pytest.raises(ValueError, match="no row"):
        read(text, where={"set": "validation"})


@pytest.mark.parametrize(
    "chosen", [("c", "a", "d"), "312", "201", ("right", "Left", "middle"), ("three", "one", "two")]
)
def test_the_chosen_item_as_a_label_or_a_position(read, chosen):
    text = "rt,one,two,three,pick\n" + "".join(
        f"1.5,{row},{pick}\n" for row, pick in zip(("a,b,c", "a,b,d", "c,d,a"), chosen, strict=True)
    )
    options = {"columns": ["one", "two", "three", "pick"]}
    assert [row[2] for row in named(read(text, kind="odd-one-out", **options))] == list("ccaadd")
    assert [row[1] for row in named(read(text, kind="most_central", **options))] == list("ccaadd")


def test_the_other_kinds(read):
    assert named(read("a,b,c,d\nw,x,y,z\nx,y,z,\n", kind="ranking")) == [
        ("w", "x", "y"),
        ("w", "x", "z"),
        ("w", "y", "z"),
        ("x", "y", "z"),
    ]
    assert read(
        "a,b,c,d,r\nw,x,y,z,false\n", kind="quadruplet", columns=list("abcdr")
    ).rows.tolist() == [[2, 3, 0, 1]]
    assert read("a,b,rating\nw,x,1\ny,z,7\nw,z,NA\n", kind="similarity").rows.tolist() == [
        [2, 3, 0, 1]
    ]
    assert set(named(read("item,first\nw,x\nx,w\ny,x\n", kind="neighbors"))) == {
        ("w", "x", "y"),
        ("x", "w", "y"),
        ("y", "x", "w"),
    }


def test_a_missing_answer_is_no_item(read):
    study = read("head,winner,loser\na,b,c\nb,NA,NA\n")
    assert (study.labels, study.n_unanswered, study.n_attention_checks) == (["a", "b", "c"], 1, 0)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("x,y,z\n1,2,3\n", {}, "kind"),
        ("a,b,c\nb,c,a\n", {"kind": "triplet"}, "header=False"),
        ("", {}, "empty"),
        ("head,winner,loser\n", {}, "no rows"),
        (
            'Title\ncenter,left,right,answer\n"a\nb",b,c,b\n\na,b,c,d\n',
            {},
            "line 6 .*'d' is none of",
        ),
        ("head,winner,loser\na,b,c\na,Smith, J.,c\n", {}, "line 3"),
        ("T\nhead,winner,loser\na,b,c\na,b,c,d,e,f\n", {}, "line 4"),
        ("head,winner,loser,Head\na,b,c,d\n", {}, "more than one"),
        ("center,left,right,answer\na,b,c,0\nb,a,c,1\n", {}, "from 0 or from 1"),
        (
            "a,b,c,p\nx,y,z,1\nx,y,z,2\n",
            {"kind": "odd_one_out", "columns": list("abcp")},
            "from 0 or from 1",
        ),
        ("a,b,c,p\nx,y,z,x\n", {"kind": "odd_one_out"}, "columns"),
        ("0 1 2\n1 2 3\n", {"kind": "odd_one_out"}, "chosen item first"),
        ('a,b,v\nx,y,"1,250"\nx,z,950\n', {"kind": "similarity"}, "line 2 .*thousands"),
        ('{"anchor": 1}\n{"anchor": ', {}, "not valid JSON.*line 2"),
        (b"%PDF-1.7", {}, "a PDF"),
        (CLEAN, {"answers": ["f", "j"]}, "has none"),
        ("a;b;v\nx;y;low\n", {"kind": "dissimilarity"}, "line 2 .*'low'"),
        (CLEAN, {"participant": "who"}, "no column 'who'"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(read, text, options, words):
    with pytest.raises(ValueError, match=words):
        read(text, **options)


def test_a_field_of_a_list_of_records_is_a_column(tmp_path):
    record = {"anchor": {"name": "x"}, "options": [{"name": "y"}, {"name": "z"}], "reply": "B"}
    (path := tmp_path / "log.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    study = lloe.read_comparisons(
        path, kind="triplet", columns=["anchor.name", "options.name", "reply"]
    )
    assert [study.labels[item] for item in study.rows[0]] == ["x", "z", "x", "y"]


def test_fit_says_how_to_read_a_file():
    with pytest.raises(TypeError, match=r"read_comparisons\('answers.csv'\)"):
        lloe.fit("answers.csv", 2)
