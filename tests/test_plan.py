"""Properties of the planner, for any request and whatever the probe finds."""

from dataclasses import replace

import numpy as np
import pytest
from lloe_native._embed import plan as planner
from lloe_native._model.noise import Noise
from lloe_native._model.reference import least_questions


def requests(rng):
    for _ in range(300):
        n, d = int(10 ** rng.uniform(0.5, 7)), int(10 ** rng.uniform(0, 2.5))
        method = rng.choice(["auto", "auto", "lloe", "lsoe"])
        size = min(n, int(10 ** rng.uniform(0, 4)) + d + 2) if rng.random() < 0.3 else None
        given = size is not None and method != "lsoe" and rng.random() < 0.5
        size = n if method == "lsoe" else size
        request = planner.Request(n, d, method, None, size, given, rng.random() < 0.3)
        least = planner.least_budget(request)
        yield replace(request, cap=int(least * rng.choice([1, 1.01, 10 ** rng.uniform(0, 4)])))


@pytest.mark.parametrize("seed", range(10))
def test_shares_are_not_negative_and_stay_within_the_cap(seed):
    rng = np.random.default_rng(seed)
    for request in requests(rng):
        noise = Noise(
            cycles=400, intransitive=rng.choice([0, 0, 1, 40]), unknown_rate=rng.choice([0, 0.9])
        )
        checks = list(vars(planner.plan_checks(request)).values())
        free = request.cap - sum(checks)
        assert min(*checks, free) >= 0, request
        plans = [(planner.plan_call(request, noise, planner.Stored(), free, seed % 2 == 0), free)]
        if (first := plans[0][0]).landmarks and not request.given:
            left = free - min(first.reference, request.sorting_cost(first.landmarks))
            second = planner.replan(request, noise, first, first.size, False, False, left)
            plans += [(second, left)] * (second != first)
        for plan, available in plans:
            others = request.n_items - plan.size
            assert min(plan.reference, plan.each, plan.neighbour_pass, others) >= 0, request
            if request.capped:
                spent = plan.reference + others * plan.each + plan.neighbour_pass
                assert spent <= available, request
                enough = min(least_questions(request.dimension), request.shell_cost(plan.size))
                assert plan.each >= enough or not others, request


def test_a_cap_that_no_route_could_reach_changes_nothing():
    plain, noise = planner.Request(50_000, 10), Noise(cycles=400, unknown_rate=0.95)
    guarded = replace(plain, cap=10**12)
    assert planner.plan_checks(plain) == planner.plan_checks(guarded)
    one, other = (
        planner.plan_call(request, noise, planner.Stored(), request.cap, True)
        for request in (plain, guarded)
    )
    assert replace(one, reference=0) == replace(other, reference=0)
