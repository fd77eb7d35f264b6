"""What a researcher asks of a study: choices, dimensions, people and intervals."""

import lloe_native as lloe
import numpy as np
from harness import Array, Bench, ball, in_process_of_its_own, memory_mb, timed
from scipy.spatial.distance import cdist

FACES = "cfd_faces/cfd36_triplets_individual.csv"


def things(bench: Bench) -> tuple[lloe.Comparisons, lloe.Comparisons]:
    """108,000 answers in random order, and the others."""
    rows = np.loadtxt(bench.study("things/answers.txt"), int)[:, [2, 0, 1]]
    study = lloe.Comparisons.from_odd_one_out(np.random.default_rng(bench.seed).permutation(rows))
    return study[:108_000], study[108_000:]


def _confidence(result: lloe.Embedding, test: lloe.Comparisons) -> float:
    """The mean probability of the option that is predicted."""
    if test.kind == "triplet":
        return float(0.5 + np.abs(result.predict_proba(test) - 0.5).mean())
    shown = np.array(test.rows[::2, [3, 0, 1]])
    each = (lloe.Comparisons.from_odd_one_out(np.roll(shown, k, axis=1)) for k in range(3))
    return float(np.max([result.predict_proba(one) for one in each], axis=0).mean())


def choices(bench: Bench) -> None:
    faces = [
        lloe.read_comparisons(bench.study(FACES), where={"sampleSet": part})
        for part in ("train", "test")
    ]
    for name, (train, test), dimension, individual in (
        ("THINGS", things(bench), 20, False),
        ("faces", faces, 5, False),
        ("faces, individual", faces, 5, True),
    ):
        run = timed(
            lambda a=train, d=dimension, i=individual: lloe.fit(
                a, d, individual=i, random_state=bench.seed
            )
        )
        bench.record(
            name,
            seconds=run.seconds,
            accuracy=run.value.score(test),
            confidence=_confidence(run.value, test),
        )


def _many_choices(count: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(1854, 66)) * (np.arange(66) + 3.0) ** -0.6
    costs = (apart := cdist(truth, truth)) * 1.6 / apart.std()
    shown = rng.integers(0, len(truth), (count + 100_000, 3), dtype=np.int32)
    chosen = [
        np.argmax(
            rng.gumbel(size=part.shape) - costs[part[:, [1, 0, 0]], part[:, [2, 2, 1]]], axis=1
        )
        for part in np.array_split(shown, 50)
    ]
    chosen, who = np.concatenate(chosen), rng.integers(0, count // 400, count)
    test = lloe.Comparisons.from_odd_one_out(shown[count:], chosen[count:])
    train = lloe.Comparisons.from_odd_one_out(shown[:count], chosen[:count], participants=who)
    run = timed(lambda: lloe.fit(train, 66, random_state=seed))
    return {
        "seconds": run.seconds,
        "of_which_participants": run.value.report.seconds["diagnostics"],
        "peak_mb": memory_mb("VmHWM"),
        "accuracy": run.value.score(test),
        "of_the_truth": 1 - lloe.metrics.triplet_error(test, truth),
    }


def full_size(bench: Bench) -> None:
    count = bench.size(4_700_000, 100_000)
    figures = in_process_of_its_own(__name__, "_many_choices", count, bench.seed)
    bench.record(f"{count:,} choices, d = 66", **figures)


def _answered(
    maps: Array, count: int, noise: Array | float, rng: np.random.Generator
) -> lloe.Comparisons:
    """Each participant answers from their own map, with logistic noise."""
    rows, who = rng.integers(0, maps.shape[1], (count, 3)), np.arange(count) % len(maps)
    distinct = (np.diff(np.sort(rows), axis=1) > 0).all(axis=1)
    shown = maps[who[:, None], rows]
    near, far = np.linalg.norm(shown[:, 1:] - shown[:, :1], axis=2).T
    holds = near + np.broadcast_to(noise, len(maps))[who] * rng.logistic(size=count) < far
    return lloe.Comparisons.from_triplets(
        rows[distinct], holds[distinct], participants=who[distinct]
    )


def dimensions(bench: Bench) -> None:
    rng, seeds = np.random.default_rng(bench.seed), bench.seed + np.arange(bench.size(10, 2))
    for name, spreads in (
        ("a ball", np.ones(5)),
        ("spreads from 1 to 0.4", np.linspace(1, 0.4, 5)),
    ):
        studies = (
            _answered(ball(100, 5, seed)[None] * spreads, 30_000, 0.15, rng) for seed in seeds
        )
        found = [
            lloe.fit(study, "auto", random_state=bench.seed).points.shape[1] for study in studies
        ]
        bench.record(f"d = 5, {name}", found=found)
    faces = lloe.read_comparisons(bench.study(FACES))
    bench.record(
        "faces", found=[lloe.fit(faces, "auto", random_state=k).points.shape[1] for k in seeds]
    )


def guessers(bench: Bench) -> None:
    rng, guessing = np.random.default_rng(bench.seed), np.arange(30) < 4
    for noise in (0.1, 0.2):
        flagged = []
        for seed in bench.seed + np.arange(bench.size(25, 2)):
            maps = np.broadcast_to(ball(100, 5, seed), (30, 100, 5))
            result = lloe.fit(
                _answered(maps, 6180, np.where(guessing, 1e9, noise), rng), 5, random_state=seed
            )
            flagged.append([one["status"] == "careless" for one in result.report.participants])
        shares = np.mean(flagged, axis=0)
        bench.record(
            f"200 answers each, noise {noise}",
            guessers_flagged=float(shares[guessing].mean()),
            others_flagged=float(shares[~guessing].mean()),
        )


def groups(bench: Bench) -> None:
    """Random groups of the faces' participants, which have one map by construction."""
    faces = lloe.read_comparisons(bench.study(FACES), where={"sampleSet": "train"})
    rng, people = np.random.default_rng(bench.seed), np.unique(faces.participants)
    runs = [
        timed(
            lambda: lloe.compare_groups(
                faces,
                dict(zip(people, rng.permutation(len(people)) % 2, strict=True)),
                5,
                random_state=rng,
            )
        )
        for _ in range(bench.size(300, 5))
    ]
    bench.record(
        f"{len(runs)} random splits",
        seconds=float(np.median([run.seconds for run in runs])),
        false_alarms=float(np.mean([run.value.p_value <= 0.05 for run in runs])),
    )


def intervals(bench: Bench) -> None:
    rng = np.random.default_rng(bench.seed)
    cases = [
        (2, 1500, 2),
        (2, 30_000, 5),
        (3, 3000, 3),
        (5, 1500, 1),
        (5, 30_000, 2),
        (10, 6000, 5),
        (30, 3000, 2),
    ]
    for people, count, dimension in cases:
        covered = []
        for _ in range(bench.size(30, 2)):
            truth = lloe.datasets.ball(25, dimension, int(rng.integers(2**31)))
            maps = truth + 0.1 / dimension**0.5 * rng.normal(size=(people, *truth.shape))
            study = _answered(maps, count, 0.12, rng)
            result = lloe.fit(study, dimension, n_bootstrap=50, random_state=bench.seed)
            lower, upper = result.align(truth).interval()
            covered.append((lower <= truth) & (truth <= upper))
        name = f"{people} participants, {count:,} answers, d = {dimension}"
        bench.record(name, coverage=float(np.mean(covered)))


CASES = (choices, full_size, dimensions, guessers, groups, intervals)
