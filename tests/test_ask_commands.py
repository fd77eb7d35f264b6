"""A study through files."""

import json
import re

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import ball, distances, error, triplets
from lloe_native.cli import main
from lloe_native.sklearn import TripletEmbedding

NAMES = ["=1+1", "a, b", 'say "hi"', "é", *(f"text {k}" for k in range(36))]
X = ball(len(NAMES), 2, 0)
D = distances(X)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.txt").write_text("\n".join(NAMES), "utf-8")
    return lambda command: (main(command.split()), *capsys.readouterr())


def orders(ids):
    """The right order of the options of those open questions."""
    batch = lloe.Study.open("s").ask(len(ids))
    assert batch.ids.tolist() == list(ids)
    return D[batch.items[:, :1], batch.items[:, 1:]].argsort(axis=1), batch.items[:, 1:]


def names(order, options):
    return [NAMES[item] for item in options[order]]


@pytest.mark.parametrize(
    ("kind", "spelt"),
    [
        ("triplet", lambda order, _: order[0]),
        ("triplet", lambda order, _: order[0] + 1),
        ("triplet", lambda order, _: f"**Answer: {'AB'[order[0]]}.**"),
        ("triplet", lambda order, _: f"option_{order[0]}"),
        ("triplet", lambda *both: names(*both)[0].upper()),
        ("ranking", lambda order, _: str(order)),
        ("ranking", lambda order, _: str(order.tolist())),
        ("ranking", lambda order, _: "Ranking: " + " > ".join(map(str, order + 1))),
        ("ranking", lambda order, _: "".join("ABCDEFGH"[k] for k in order)),
        ("ranking", lambda *both: json.dumps(names(*both))),
    ],
)
def test_a_spreadsheet_comes_back_with_answers_in_any_usual_spelling(run, kind, spelt):
    assert run(f"ask s -n 300 -o q.csv --items items.txt -d 2 --kind {kind} --seed 0")[0] == 0
    frame = pd.read_csv("q.csv")
    assert "'=1+1" in frame.anchor.tolist()
    frame["answer"] = [str(spelt(*both)) for both in zip(*orders(frame.id), strict=True)]
    frame.loc[:9, "answer"], frame.loc[10, "answer"] = "", "Cannot tell"
    frame[::-1].to_csv("a.csv", sep=";")
    assert "Stored 290 answers; 10 blank" in run("tell s a.csv --name ann")[1]
    assert "Stored 0 answers; 290 already stored" in run("tell s a.csv --name ann")[1]
    stored = lloe.read_comparisons("s")
    assert (len(stored), set(stored.participants), stored.labels) == (289, {"ann"}, NAMES)
    assert lloe.metrics.triplet_error(stored, X) == 0


def test_json_lines_features_and_placing_new_items(run):
    pd.DataFrame(X @ [[1, 0.5, 2], [0, 0.3, 0]], NAMES).to_csv("features.csv", index_label="label")
    making = (
        " --items features.csv -d 2 --kind ranking --n-options 4 --features features.csv --seed 18"
    )
    for batch in range(2):
        assert run("ask s -n 150 -o q.jsonl" + making * (batch == 0))[0] == 0
        with open("q.jsonl", encoding="utf-8") as file:
            records = list(map(json.loads, file))
        with open("a.jsonl", "w") as file:
            for one in records:
                apart = D[NAMES.index(one["anchor"]), list(map(NAMES.index, one["options"]))]
                print(
                    json.dumps(
                        {"custom_id": str(one["id"]), "body": {"reply": apart.argsort().tolist()}}
                    ),
                    file=file,
                )
        assert run("tell s a.jsonl")[0] == 0
    assert "300 answers: held-out error" in run("fit s -o points.csv --save fit.lloe")[1]
    assert (
        run("place fit.lloe features.csv -o new.csv")[0] == run("fit s -d 3 --bootstrap 2")[0] == 0
    )
    for name in ("points.csv", "new.csv"):
        assert error(X, pd.read_csv(name, index_col=0).to_numpy()) < 0.03


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda frame: frame.assign(answer=[*frame.answer[:-1], "maybe"]),
            "line 31 of a.csv.*maybe",
        ),
        (lambda frame: frame.assign(id=frame.id + 5), "no question with the id 31"),
        (lambda frame: frame.assign(id=frame.id.to_numpy()[::-1]), "another study"),
        (lambda frame: frame.assign(id=["", *frame.id[1:]]), "line 2 of a.csv.*no question's id"),
        (lambda frame: frame.assign(question_id=31 - frame.id), "more than one column of ids"),
        (lambda frame: frame.assign(answer=1), "from 0 or from 1"),
        (lambda frame: frame.drop(columns="answer"), "no column of answers"),
    ],
)
def test_a_file_that_is_wrong_or_ambiguous_stores_nothing(run, change, words):
    run("ask s -n 30 -o q.csv --items items.txt -d 2")
    frame = pd.read_csv("q.csv")
    change(frame.assign(answer=orders(frame.id)[0][:, 0])).to_csv("a.csv", index=False)
    status, _, message = run("tell s a.csv")
    assert status == 1
    assert re.search(words, message)
    assert not len(lloe.read_comparisons("s"))


def chat_result(number, text):
    body = {"id": "chat-1", "choices": [{"index": 0, "message": {"content": text}}]}
    return {"id": "req-1", "custom_id": str(number), "response": text and {"body": body}}


def blocks_result(number, text):
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    result = {"message": {"id": "msg-1", "content": blocks}} if text else {"type": "errored"}
    return {"custom_id": str(number), "result": result}


@pytest.mark.parametrize(
    "record",
    [
        chat_result,
        blocks_result,
        lambda number, text: chat_result(number, text and f'{{"why": "", "ranking": [{text}]}}'),
        lambda number, text: {"id": number, "answer": None, "response": text},
    ],
)
def test_the_results_of_a_batch_service_are_read_as_they_come(run, record):
    run("ask s -n 30 -o q.jsonl --items items.txt -d 2 --kind ranking")
    texts = [", ".join(map(str, order + 1)) for order in orders(range(1, 31))[0]]
    texts[4] = None  # a request that failed
    with open("a.jsonl", "w") as file:
        for number, text in enumerate(texts, 1):
            print(json.dumps(record(number, text)), file=file)
    assert "Stored 29 answers; 1 blank" in run("tell s a.jsonl")[1]
    assert lloe.metrics.triplet_error(lloe.read_comparisons("s"), X) == 0
    assert lloe.Study.open("s").ask(1).ids.tolist() == [5]


def test_a_study_is_not_taken_for_points(run):
    run("ask s -n 30 -o q.csv --items 40 -d 2")
    assert "answers, not points" in run("plot s -o map.png")[2]


def test_ask_does_not_overwrite_answers_that_were_never_told(run):
    run("ask s -n 30 -o q.csv --items 40 -d 2")
    assert run("ask s -n 30 -o q.csv")[0] == 0
    frame = pd.read_csv("q.csv")
    frame.assign(answer=orders(frame.id)[0][:, 0]).to_csv("q.csv", index=False)
    assert "holds answers" in run("ask s -n 30 -o q.csv")[2]
    assert run("tell s q.csv")[0] == run("ask s -n 30 -o q.csv")[0] == 0


def test_features_reach_fit_embed_and_the_estimator(run):
    truth = ball(300, 2, 0)
    np.save("F.npy", features := np.c_[truth, 0.7 * ball(300, 3, 1)])
    np.save("X.npy", truth)
    pd.DataFrame(rows := triplets(truth, 290), columns=["anchor", "near", "far"]).to_csv("a.csv")
    assert run("fit a.csv --features F.npy --save fit.lloe --seed 0")[0] == 0
    assert (
        run("embed X.npy -d 2 -o points.npy --features F.npy --max-comparisons 400 --seed 0")[0]
        == 0
    )
    for points in (
        lloe.load("fit.lloe").transform(features),
        np.load("points.npy"),
        TripletEmbedding(2, features=features, random_state=0).fit_transform(rows),
    ):
        assert error(truth, points) < 0.5 * error(truth, features)
