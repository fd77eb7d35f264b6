"""What a study has learnt from its answers so far, and the questions that follow from that."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from .._embed.learner import Knowledge, Learner
from .._fit.joint import JointFit
from .._fit.prepared import UnconnectedError
from .._io.journal import Row
from .._io.study_file import StudyFile
from .._model.noise import Noise
from .._native import core
from .._read.journals import Told, packed, told, unpacked
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array
from . import held_out
from .design import Design, array_bytes, array_from

ASKED, HELD_OUT, ADDED = "asked", "held out", "added"
# A study that is asked a few questions at a time is fitted again once its answers grow by this
# share.
_GROWTH = 0.02


@dataclass(frozen=True)
class Learnt:
    n_stored: int  # the answers in the file at the time, whether or not they count
    n_answers: int
    knowledge: Knowledge

    def records(self, predictions: Array) -> list[Row]:
        known = self.knowledge
        facts = {
            "n_answers": self.n_answers,
            "noise": asdict(known.noise),
            "by_features": known.by_features,
        }
        return [
            (self.n_stored, "fit", json.dumps(facts).encode()),
            (self.n_stored, "points", array_bytes(known.points.astype(np.float32))),
            (self.n_answers, "predictions", array_bytes(predictions.astype(np.float32))),
        ]

    @classmethod
    def stored(cls, file: StudyFile) -> Learnt | None:
        fits, points = file.records("fit"), file.records("points")
        if not (fits and points):
            return None
        facts = json.loads(fits[-1][2])
        known = Knowledge(
            array_from(points[-1][2]).astype(float), Noise(**facts["noise"]), facts["by_features"]
        )
        return cls(fits[-1][0], facts["n_answers"], known)


class Snapshot:
    """The file at one moment."""

    def __init__(self, file: StudyFile, design: Design, earlier: Array, pool: Array) -> None:
        self._design, self._earlier, self._pool = design, earlier, pool
        with file.reading():
            self.questions, self.answers = file.rows("questions"), file.rows("answers")
            self.last_question = file.last_question()
            self.before, self._predictions = Learnt.stored(file), file.records("predictions")
        self._held_ids = [number for number, role, _ in self.questions if role == HELD_OUT]

    @cached_property
    def told(self) -> Told:
        design = self._design
        return told(self.questions, self.answers, self._earlier, design.n_items, design.labels)

    @cached_property
    def _pool_keys(self) -> Array:
        return held_out.keys_of(self._pool, self._design)

    def is_stale(self, learnt: Learnt | None, growth: float = 0) -> bool:
        return len(self.told.comparisons) > (
            0 if learnt is None else (1 + growth) * learnt.n_answers
        )

    def is_due(self) -> bool:
        return self.is_stale(self.before, _GROWTH)

    def learn(self, learner: Learner, progress: Progress) -> tuple[Learnt, JointFit]:
        """While the answers do not tie all the items together, from the largest group."""
        study, before = self.told.comparisons, self.before
        held = np.isin(study._questions, self._pool_keys)
        fresh = self.told.places >= (before.n_stored if before else -1)
        known, count = before.knowledge if before else learner.prior(), len(study)
        while len(study):
            try:
                knowledge, job = learner.learn(study, held & ~held.all(), fresh, known, progress)
            except UnconnectedError as error:
                kept = error.within_largest(study)
                study, held, fresh = study[kept], held[kept], fresh[kept]
            else:
                return Learnt(len(self.answers), count, knowledge), job
        raise UnconnectedError("the study has too few answers for a map")

    def predictions(self, learnt: Learnt) -> Array:
        return held_out.predictions(self._pool, learnt.knowledge.points, self._design)

    def history(self, latest: Learnt | None) -> list[dict[str, float]]:
        rounds = {number: array_from(data) for number, _, data in self._predictions}
        if latest is not None:
            rounds[latest.n_answers] = self.predictions(latest)
        rows = {data: row for row, data in enumerate(packed((self._design.form, 0), self._pool))}
        row_of = {
            number: rows.get(data) for number, role, data in self.questions if role == HELD_OUT
        }
        answers = [
            self.answers[place]
            for place in self.told.places[np.isin(self.told.ids, self._held_ids)]
        ]
        answers = [one for one in answers if row_of[one[0]] is not None]
        asked, orders = (
            [row_of[one[0]] for one in answers],
            [np.frombuffer(one[2], "<i4") for one in answers],
        )
        found = {
            count: held_out.agreement(costs[np.array(asked, int)], orders)
            for count, costs in sorted(rounds.items())
        }
        return [
            {
                "n_answers": count,
                "held_out_error": 1 - one.share,
                "standard_error": one.standard_error,
            }
            for count, one in found.items()
        ]

    def new_questions(self, count: int, learner: Learner, known: Knowledge | None) -> list[Row]:
        """With the next free numbers. The held-out ones are mixed in."""
        design, stream = self._design, Stream(self._design.seed, f"after {self.last_question}")
        own = [data for _, role, data in self.questions if role != ADDED]
        asked, held = unpacked(own, 2 + design.width)[:, 2:], len(self._held_ids)
        tests = self._pool[held : held + held_out.due(len(own), held, count)]
        taken, rest = core.QuestionSet(), count - len(tests)
        if design.width == 3 and design.anchors:
            asked = np.r_[asked, self._earlier[:, :3]]
            taken.insert(np.r_[asked, self._pool])
        found = learner.questions(rest, known, asked, taken, stream)
        # A chosen question is harder than the random ones, and must not be held out with them.
        found = found[~np.isin(held_out.keys_of(found, design), self._pool_keys)]
        # A small study runs out of questions, and asks them again.
        again = learner.random_questions(stream.integers(design.n_items, rest - len(found)), stream)
        data = packed((design.form, 0), np.r_[tests, found, again])
        return [
            (self.last_question + 1 + place, HELD_OUT if k < len(tests) else ASKED, data[k])
            for place, k in enumerate(stream.sample(count, count).tolist())
        ]
