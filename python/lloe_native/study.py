"""`Study`: questions go out in batches, and answers come back whenever they are ready."""

import hashlib
import json
import math
import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ._embed.learner import Learner
from ._fit.joint import JointFit
from ._fit.prepared import UnconnectedError
from ._io.journal import Contents, Row, journal_name, sound_contents
from ._io.study_file import StudyFile, study_file
from ._model.features import FeatureRows, Features
from ._read.journals import counted, settings_of, unpacked
from ._read.studies import as_comparisons
from ._study import held_out
from ._study.answers import added_questions, answer_bytes, participant_names, question_ids
from ._study.design import Design, array_bytes, array_from, feature_records, stored_features
from ._study.knowledge import ADDED, Learnt, Snapshot
from ._study.results import History, Questions
from ._util import checks
from ._util.labels import listed
from ._util.progress import Progress
from ._util.random import Stream, seed_from
from ._util.resources import require_memory, using_threads
from ._util.types import Array, PathLike, Seed
from .comparisons import Comparisons
from .embedding import Embedding, finished
from .report import Report
lazy from ._study.running import Run, run_to_end

_MOST_IN_FLIGHT = 10_000


class Study:
    """Asks what will teach the most, and keeps every question and answer in one file.

    Any number of processes may have the file open. A file that exists is taken up where it was
    left, if it has the same settings.

    Args:
        path: The journal.
        items: A count, or labels.
        n_components: The dimension.
        kind: "triplet", "odd_one_out" or "ranking".
        n_options: In a question; by default 3 for the odd one out, and 8 for a ranking.
        features: A row of numbers for each item, as a prior; a DataFrame is matched by label.
        key: Names the judge. A file with another key is refused.
        random_state: A seed, which the file keeps.
        n_jobs, progress: For its fits, as for `embed`.
    """

    _pool: Array  # the questions to hold out

    def __init__(
        self,
        path: PathLike,
        items: Any,
        n_components: int,
        kind: str = "triplet",
        n_options: int | None = None,
        features: Any = None,
        key: Any = None,
        random_state: Seed = None,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        given = Design.checked(items, n_components, kind, n_options, key, seed_from(random_state))
        rows = (
            None
            if features is None
            else FeatureRows.for_items(features, given.labels, given.n_items)
        )
        if rows is not None:
            given = replace(given, features=rows.digest(), columns=rows.columns)
        contents = sound_contents(path)
        if len(contents.rows):
            _require_items_of(contents, given, os.fspath(path))
        self._begin(path, contents, given, n_jobs, progress)
        records = self._first_records()
        if rows is not None:  # features that cannot serve are refused before they are stored
            with using_threads(n_jobs):
                self.__dict__["_features"] = Features(rows)
            records += feature_records(rows)
        with self._file() as file, file.writing():
            # Another process may be making the study too.
            for *_, data in file.records("settings"):
                self._design = Design.of(json.loads(data))
                self._design.require_same(given, os.fspath(path))
            file.insert("records", records)
            self._pool = array_from(file.records("held out")[0][2])

    @classmethod
    def open(
        cls, path: PathLike, *, n_jobs: int | None = None, progress: bool | None = None
    ) -> Study:
        """Returns the study in that file. A journal of `embed` opens as a study of triplets."""
        if not os.path.exists(path):
            raise FileNotFoundError(f"there is no study at {os.fspath(path)}")
        settings = settings_of(contents := sound_contents(path))
        if not settings["n_components"]:
            raise ValueError(f"{os.fspath(path)} has no study's settings; give them to Study")
        study = cls.__new__(cls)
        study._begin(path, contents, Design.of(settings), n_jobs, progress)
        return study

    def _begin(
        self,
        path: PathLike,
        contents: Contents,
        design: Design,
        n_jobs: int | None,
        progress: bool | None,
    ) -> None:
        self.path, self._design, self._earlier = journal_name(path), design, contents.rows
        self._n_jobs, self._progress = n_jobs, progress
        self._latest: tuple[Learnt, JointFit | None] | None = None
        stored = [
            data for _, name, data in contents.tables.get("records", ()) if name == "held out"
        ]
        self._pool = array_from(stored[0]) if stored else held_out.draw(design)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).open, (self.path,)

    def _file(self) -> AbstractContextManager[StudyFile]:
        return study_file(self.path)

    def _first_records(self) -> list[Row]:
        return [self._design.record(), (0, "held out", array_bytes(self._pool))]

    def _write_settings(self, file: StudyFile) -> None:
        """A journal of `embed` becomes a study only once it is asked or told something."""
        if not file.records("settings"):
            file.insert("records", self._first_records())

    @cached_property
    def _features(self) -> Features | None:
        if self._design.features is None:
            return None
        with self._file() as file:
            return Features(stored_features(file.records("features"), self._design, self.path))

    @property
    def _learner(self) -> Learner:
        return self._design.learner(self._features)

    def _snapshot(self) -> Snapshot:
        with self._file() as file:
            return Snapshot(file, self._design, self._earlier, self._pool)

    def _learnt(self, now: Snapshot, progress: bool | None) -> tuple[Learnt, JointFit | None]:
        if (
            self._latest is None
            or now.is_stale(self._latest[0])
            or self._latest[0].n_stored != len(now.answers)
        ):
            self._latest = None  # it may be large
            self._latest = now.learn(self._learner, Progress(progress))
        return self._latest

    def _questions(self, rows: list[Row]) -> Questions:
        design = self._design
        items = unpacked([data for *_, data in rows], 2 + design.width)[:, 2:].astype(np.int64)
        return Questions(
            np.array([row[0] for row in rows], np.int64), items, design.kind, design.labels
        )

    def _open(self, count: int) -> list[Row]:
        with self._file() as file:
            return file.open_questions(count)

    def _new(self, count: int, n_jobs: int | None, progress: bool | None) -> list[Row]:
        while count:
            with using_threads(n_jobs):
                learnt = (now := self._snapshot()).before
                if now.is_due():
                    with suppress(UnconnectedError):
                        learnt = self._learnt(now, progress)[0]
                known = self._learner.prior() if learnt is None else learnt.knowledge
                rows = now.new_questions(count, self._learner, known)
            with self._file() as file, file.writing():
                if file.last_question() != now.last_question:  # another process has asked meanwhile
                    continue
                self._write_settings(file)
                file.insert("questions", rows)
                if learnt is not None and learnt is not now.before:
                    file.delete_records("fit")
                    file.delete_records("points")
                    file.insert("records", learnt.records(now.predictions(learnt)))
            return rows
        return []

    def ask(self, n_questions: int, *, new_only: bool = False) -> Questions:
        """Returns the next questions, chosen from the answers so far.

        Those that were asked before and never told come first, unless `new_only`: use that while an
        earlier batch is still out.
        """
        count = checks.whole_number("n_questions", n_questions, 0)
        require_memory(count * (500 + 100 * self._design.width), f"{count:,} questions")
        rows = self._open(0 if new_only else count)
        return self._questions(rows + self._new(count - len(rows), self._n_jobs, self._progress))

    def _asked(self, file: StudyFile, ids: list[int]) -> list[Row]:
        """The question with each id."""
        found = file.numbered("questions", [number for number in set(ids) if abs(number) < 2**62])
        known = {row[0]: row for row in found if row[1] != ADDED}
        if unknown := [number for number in ids if number not in known]:
            raise ValueError(
                f"this study has asked no question with the id {listed(unknown)}; nothing was"
                " stored"
            )
        return [known[number] for number in ids]

    def tell(self, ids: Any, answers: Any, participant: Any = None) -> int:
        """Stores answers, all or none. Returns how many of them were new.

        Args:
            ids: Of the questions, or one id.
            answers: For each, the chosen option's position, from 0; for a ranking, a row of
                positions from the nearest. None or NaN: cannot tell.
            participant: A name, or one for each answer. Each participant's first answer to a
                question counts.
        """
        numbers = question_ids(ids)
        given = (
            [answers]
            if not np.ndim(ids)
            else answers.to_numpy()
            if hasattr(answers, "iloc")
            else answers
        )
        if (
            not np.iterable(given)
            or isinstance(given, str)
            or len(given := list(given)) != len(numbers)
        ):
            raise ValueError(f"answers needs an entry for each of the {len(numbers):,} ids")
        rows = []
        for number, name, answer in zip(
            numbers, participant_names(participant, len(numbers)), given, strict=True
        ):
            try:
                rows.append((number, name, answer_bytes(answer, self._design)))
            except ValueError as error:
                raise ValueError(
                    f"the answer to question {number}: {error}; nothing was stored"
                ) from None
        with self._file() as file, file.writing():
            self._asked(file, numbers)
            before = file.numbered("answers", numbers)
            file.insert("answers", rows)
            after = file.numbered("answers", numbers)
        counting = counted(after)
        firsts = {after[place][:2]: after[place][2] for place in counting}
        if others := [
            row[0]
            for row in after[len(before) :]
            if row[2] and firsts.get(row[:2], row[2]) != row[2]
        ]:
            warnings.warn(
                f"{len(others):,} question(s) already had another answer from the same participant,"
                f" which is the one that counts: {listed(others)}",
                stacklevel=2,
            )
        return len(counting) - len(counted(before))

    def add(self, comparisons: Any) -> int:
        """Stores answers gathered elsewhere, matched by label. Returns how many: 0 if it has them
        already.
        """
        study = as_comparisons(comparisons)
        data, names = (
            added_questions(study, self._design),
            participant_names(study.participants, len(study)),
        )
        digest = hashlib.sha256(repr(sorted(zip(names, data, strict=True))).encode()).digest()
        with self._file() as file, file.writing():
            if any(digest == one for *_, one in file.records("added")):
                return 0
            self._write_settings(file)
            ids = range(first := file.last_question() + 1, first + len(data))
            file.insert(
                "questions", ((number, ADDED, one) for number, one in zip(ids, data, strict=True))
            )
            file.insert(
                "answers",
                ((number, name, bytes(4)) for number, name in zip(ids, names, strict=True)),
            )
            file.insert("records", [(first, "added", digest)] * bool(data))
        return len(data)

    async def run_async(
        self, judge: Callable[..., Any], n_questions: int, concurrency: int = 1
    ) -> None:
        """As `run`, on the caller's own event loop."""
        count = checks.whole_number("n_questions", n_questions, 0)
        checks.whole_number("concurrency", concurrency, 1, _MOST_IN_FLIGHT)
        if not callable(judge):
            raise TypeError(f"judge must be a function of (anchor, options), not {judge!r}")
        (progress := Progress(self._progress)).count_answers(count)

        left_over = self._open(count)
        # Fits go on beside the calls, and leave those a core.
        n_jobs = -2 if self._n_jobs is None and concurrency > 1 else self._n_jobs

        def ask(size: int) -> tuple[list[Row], float]:
            rows, left_over[:size] = left_over[:size], []
            rows += self._new(size - len(rows), n_jobs, False)
            # Open questions may be those that the judge fails on, and in a row would seem an
            # outage.
            rows = [rows[k] for k in Stream(self._design.seed, "order").sample(size, size)]
            history = self._snapshot().history(None) if progress.shown else []
            return rows, history[-1]["held_out_error"] if history else math.nan

        with self._file() as file, file.for_many_writes():
            await Run(judge, self._design, ask, file, concurrency, progress).drive(count)

    def run(self, judge: Callable[..., Any], n_questions: int, concurrency: int = 1) -> None:
        """Puts so many further questions to a judge, and stores each answer as it comes.

        Args:
            judge: A function or a coroutine function of (anchor, options), as item numbers, that
                returns one answer as `tell` takes it. The anchor is None for the odd one out. An
                exception or an impossible answer is retried, and raised if no call succeeds.
            concurrency: The calls in flight.
        """
        run_to_end(self.run_async(judge, n_questions, concurrency))

    @property
    def comparisons(self) -> Comparisons:
        """The answers that count, for `fit` with other settings."""
        return self._snapshot().told.comparisons

    @property
    def history(self) -> History:
        """The error after each batch, all on the held-out answers that there are now."""
        now, latest = self._snapshot(), None
        if now.is_stale(now.before):
            with using_threads(self._n_jobs), suppress(UnconnectedError):
                latest = self._learnt(now, self._progress)[0]
        return History(now.history(latest))

    def fit(self) -> Embedding:
        """Returns the map of all the answers so far. It changes nothing in the study."""
        now, design = self._snapshot(), self._design
        with using_threads(self._n_jobs):
            if not len(now.told.comparisons) and (features := self._features) is not None:
                points = features.own_map(design.n_components)
                report = Report(method="the features alone", seed=design.seed)
                return Embedding(
                    points, report, design.labels, _function=features.completed(points)
                )
            if self._latest is not None and self._latest[1] is None:
                self._latest = None
            learnt, job = self._learnt(now, self._progress)
            assert job is not None
            self._latest = learnt, None
            job.finish()
            return finished(job.result(0))

    def __repr__(self) -> str:
        now, design = self._snapshot(), self._design
        waiting = len({row[0] for row in now.questions} - {row[0] for row in now.answers})
        return (
            f"Study of {design.n_items:,} items in {design.n_components} dimensions, by"
            f" {design.kind}:"
            f" {len(now.told.comparisons):,} answers, {waiting:,} open questions"
        )


def _require_items_of(contents: Contents, given: Design, name: str) -> None:
    """For a journal in which `embed` has stored answers."""
    stored = settings_of(replace(contents, tables={}))
    given.require_same(replace(given, n_items=stored["n_items"], labels=stored["labels"]), name)
    if given.key is not None and repr(given.key) not in contents.facts.get("judge", ""):
        raise ValueError(
            f"the journal {name} holds the answers of another judge: {contents.facts.get('judge')}"
        )
