"""The commands that send a study's questions out, and take its answers in."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._io.output import atomic_file
from .._read.headers import Column, heading, read_sheet
from .._read.layouts import Options
from .._read.replies import read_replies
from .._read.studies import sources_of
from .._study.results import Questions
from ..study import Study
from .point_files import check_outputs, read_features, suffix_of, where_of, write_table

_SETTINGS = ("items", "dimensions", "kind", "n_options", "features", "key")
_LABEL_COLUMNS = ("label", "item", "name")


def _items(source: str, encoding: str) -> int | list[str]:
    """A count, a text file with a label on each line, or a table with a column of them."""
    if source.isdecimal() and not os.path.exists(source):
        return int(source)
    if suffix_of(source) == ".txt":
        return [
            line.strip() for line in Path(source).read_text(encoding).splitlines() if line.strip()
        ]
    sheet = read_sheet(
        source, lambda cells: bool({*_LABEL_COLUMNS} & set(map(heading, cells))), None, encoding
    )
    name = next((name for name in _LABEL_COLUMNS if name in sheet.headings), None)
    if name is None:
        raise ValueError(
            f"{source} needs a column named label, or must be a .txt file with one on each line"
        )
    labels = Column.of(sheet.text(sheet.find(name)))
    return [labels[row] for row in np.flatnonzero(labels.where(bool))]


def _study(arguments: Namespace) -> Study:
    if all(getattr(arguments, name) is None for name in _SETTINGS) and os.path.exists(
        arguments.study
    ):
        return Study.open(arguments.study, n_jobs=arguments.jobs)
    if arguments.items is None or arguments.dimensions is None:
        raise ValueError(
            f"give both --items and -d to make the study {arguments.study}, or no settings to go on"
            " with one that exists"
        )
    return Study(
        arguments.study,
        _items(arguments.items, arguments.encoding),
        arguments.dimensions,
        arguments.kind or "triplet",
        arguments.n_options,
        arguments.features and read_features(arguments.features),
        arguments.key,
        arguments.seed,
        n_jobs=arguments.jobs,
    )


def _write_lines(questions: Questions, path: str) -> None:
    anchors = "anchor" in questions._header
    with atomic_file(path) as file:
        for number, *names in questions._rows():
            anchor = {"anchor": names[0]} if anchors else {}
            record = {"id": number, **anchor, "options": names[anchors:], "answer": None}
            file.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())


def _require_no_answers(path: str, study: Study) -> None:
    """The last batch's file may hold answers that have not been told."""
    try:
        replies = _replies(path, study, Options(study._design.kind, skip_invalid=True), "utf-8-sig")
    except FileNotFoundError, ImportError:
        return
    except ValueError:
        raise ValueError(
            f"{path} exists, and may hold answers; choose another name, or remove it"
        ) from None
    with study._file() as file:
        told = {row[0] for row in file.numbered("answers", replies.ids)}
    if replies.n_invalid or not told.issuperset(replies.ids):
        raise ValueError(
            f"{path} holds answers that the study lacks; tell it those, or choose another name"
        )


def ask(arguments: Namespace) -> None:
    check_outputs(
        [arguments.study, arguments.items, arguments.features],
        (arguments.output, (".csv", ".jsonl")),
    )
    study = _study(arguments)
    if os.path.exists(arguments.output) and os.path.getsize(arguments.output):
        _require_no_answers(arguments.output, study)
    questions = study.ask(arguments.n_questions, new_only=arguments.new_only)
    if suffix_of(arguments.output) == ".jsonl":
        _write_lines(questions, arguments.output)
    else:
        write_table(
            [*questions._header, "answer"],
            ([*row, None] for row in questions._rows()),
            arguments.output,
        )
    print(f"Wrote {len(questions):,} questions to {arguments.output}.\n{study}")


def _replies(path: str, study: Study, options: Options, encoding: str) -> Any:
    design = study._design

    def items_of(ids: list[int]) -> Any:
        with study._file() as file:
            return study._questions(study._asked(file, ids)).items

    names = study._questions([])._header[1:]
    return read_replies(
        path, options, encoding, names, design.labels or range(design.n_items), items_of
    )


def tell(arguments: Namespace) -> None:
    study = Study.open(arguments.study)
    options = Options(
        study._design.kind,
        arguments.columns,
        arguments.participant,
        where_of(arguments),
        arguments.answers or (),
        skip_invalid=arguments.skip_invalid,
        header=arguments.header,
    )
    paths = sources_of(arguments.files)[0]
    # All are read before any is stored.
    found = [_replies(path, study, options, arguments.encoding) for path in paths]
    names = [name for one in found for name in one.participants or [arguments.name] * len(one.ids)]
    new = study.tell(
        [k for one in found for k in one.ids],
        [x for one in found for x in one.answers],
        [name or arguments.name for name in names],
    )
    counts = {
        "already stored": len(names) - new,
        "blank": sum(one.n_blank for one in found),
        "invalid": sum(one.n_invalid for one in found),
    }
    rest = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    print(f"Stored {new:,} answers{rest}.\n{study}")
