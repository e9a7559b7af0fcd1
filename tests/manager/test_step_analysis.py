from random import Random

import pytest

from modelyard._domain.rollout import RolloutPlan
from modelyard._domain.step_traffic import StepTraffic
from modelyard_manager.step_analysis import judge
from tests.manager.traffic import Model, rollout_of, simulate

USUAL = Model()


def judged(canary, baseline=USUAL, requests=(200, 200), seconds=300, overdue=(0, 0)):
    traffic, random = StepTraffic(), Random(1)
    canary.serve(traffic.canary, random, requests[0])
    baseline.serve(traffic.baseline, random, requests[1])
    traffic.canary.overdue, traffic.baseline.overdue = overdue
    return judge(rollout_of(RolloutPlan()), traffic, seconds)


@pytest.mark.parametrize(
    ("canary", "baseline", "outcome", "reason"),
    [
        (USUAL, USUAL, "passed", "within the limits"),
        (Model(tokens=600), USUAL, "passed", "within the limits"),
        (Model(tokens=3), USUAL, "passed", "within the limits"),
        (Model(slowness=3), USUAL, "failed", "too slow"),
        (Model(slowness=3, tokens=6), USUAL, "failed", "too slow"),
        (Model(slowness=1.6), USUAL, "waiting", "perhaps by chance"),
        (Model(error_rate=0.2), USUAL, "failed", "too many errors"),
        (Model(error_rate=0.05), USUAL, "waiting", "perhaps by chance"),
        (Model(error_rate=0.2), Model(error_rate=0.3), "passed", "within the limits"),
        (Model(error_rate=1), Model(error_rate=1), "waiting", "waiting for traffic"),
    ],
)
def test_a_canary_is_judged_against_the_target_whatever_the_length_of_its_replies(canary, baseline, outcome, reason):
    judgement = judged(canary, baseline)
    assert judgement.outcome == outcome and reason in judgement.reason


@pytest.mark.parametrize("requests", [(0, 0), (49, 1000), (1000, 49)])
def test_a_step_never_passes_on_too_little_traffic(requests):
    judgement = judged(USUAL, requests=requests, seconds=10**6)
    assert judgement.outcome == "waiting"
    assert f"50 replies; the canary has {requests[0]}, the target {requests[1]}" in judgement.reason


def test_a_step_lasts_its_time_unless_the_canary_is_plainly_broken():
    assert judged(USUAL, seconds=299).outcome == "waiting"
    assert judged(Model(error_rate=1), requests=(1, 20), seconds=1).outcome == "waiting"
    assert judged(Model(error_rate=1), requests=(4, 80), seconds=1).outcome == "failed"


@pytest.mark.parametrize(("own", "theirs", "outcome"), [(40, 0, "waiting"), (40, 40, "passed"), (2, 0, "passed")])
def test_a_step_does_not_pass_while_the_canary_leaves_requests_unanswered(own, theirs, outcome):
    assert judged(USUAL, overdue=(own, theirs)).outcome == outcome


def test_replies_that_were_not_timed_are_compared_as_they_were():
    traffic = StepTraffic()
    for _ in range(50):
        traffic.canary.add_reply(3.0, 100, 0.02)
        traffic.baseline.add_reply(1.0, 0, None)
    assert judge(rollout_of(RolloutPlan()), traffic, 300).figures.latency_ratio == pytest.approx(3)


def test_equal_models_are_promoted_though_each_second_is_a_look():
    flaky, plan, random = Model(error_rate=0.05, noise=1), RolloutPlan(step_seconds=5, min_requests=10), Random(2)
    assert sum(simulate(flaky, flaky, random, plan, per_second=20) is not None for _ in range(40)) <= 2
