from random import Random

import pytest

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller
from modelyard._bus.topology import ALIASES, STEPS
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import ActionRequested, AliasRequested, HealthChanged
from modelyard._domain.rollout import Judgement, RolloutPlan
from modelyard._domain.step_traffic import StepTraffic
from tests.manager.test_aliases import alias, deploy, point, roll_back
from tests.manager.traffic import Model
from tests.support.waiting import eventually

PLAN = RolloutPlan(steps=[10, 50, 100], step_seconds=0)


@pytest.fixture(autouse=True)
def _look_often(monkeypatch):
    monkeypatch.setattr("modelyard_manager.service._SECONDS_BETWEEN_LOOKS", 0.1)


@pytest.fixture
async def models(yard):
    """The alias `bot` points at the first, and would roll back to the last."""
    yard.start_workers()
    old, new, other = [await deploy(yard) for _ in range(3)]
    await point(yard, other)
    await point(yard, old)
    return old, new, other


async def ask(yard, target, **fields):
    return (await yard.ask(target, AliasRequested(name="bot", **fields), Caller("ops"))).code


async def serve(yard, canary, requests=100):
    """As two gateway replicas would count it."""
    for replica in range(2):
        traffic, random = StepTraffic(), Random(replica)
        canary.serve(traffic.canary, random, requests // 2)
        Model().serve(traffic.baseline, random, requests // 2)
        key = f"{(await alias(yard)).rollout.step_id}.{replica}"
        await yard.bus.put(STEPS, key, traffic.model_dump_json().encode())


async def until_rollout(yard, condition):
    async def probe():
        return condition((found := await alias(yard)).rollout) and found

    return await eventually(probe)


async def story(yard, length):
    async def probe():
        return len(told := await yard.events("modelyard.rollout.*.*")) >= length and told

    return [(event["submission_id"], event["status"], event["percent"]) for event in await eventually(probe)]


async def holds(yard, *models):
    return [(await yard.bus.record(model)).holds for model in models]


async def test_a_rollout_waits_for_traffic_outlives_the_manager_and_promotes(yard, models):
    old, new, _ = models
    assert [await ask(yard, new, rollout=PLAN) for _ in range(2)] == [None, None]
    assert await holds(yard, old, new) == [["alias:bot"], ["canary:bot"]]
    await serve(yard, Model(), requests=20)
    waiting = await until_rollout(yard, lambda rollout: "canary has 20, the target 20" in rollout.reason)
    assert (waiting.target, waiting.canary.model_dump()) == (old, {"target": new, "percent": 10})
    await serve(yard, Model())
    await until_rollout(yard, lambda rollout: rollout.percent == 50)
    await yard.stop(yard.manager)
    await serve(yard, Model())
    await yard.start_manager()

    promoted = await until_rollout(yard, lambda rollout: rollout.status == "promoted")
    assert (promoted.target, promoted.previous, promoted.canary, promoted.actor) == (new, old, None, "ops")
    assert await ask(yard, new, rollout=PLAN) is None
    assert await story(yard, 3) == [(new, "running", 10), (new, "running", 50), (new, "promoted", 50)]
    assert await holds(yard, *models) == [["rollback:bot"], ["alias:bot"], []]
    [advanced] = await yard.events("modelyard.rollout.advanced.*")
    assert advanced["figures"]["canary"]["requests"] == 100 and len(await yard.events(f"*.alias.moved.{new}")) == 1


async def test_a_slow_canary_is_aborted_with_its_figures_and_a_late_judgement_changes_nothing(yard, models):
    old, new, other = models
    await ask(yard, new, rollout=PLAN)
    await serve(yard, Model(slowness=3))
    aborted = await until_rollout(yard, lambda rollout: rollout.status == "aborted")
    assert (aborted.target, aborted.previous, aborted.canary) == (old, other, None)
    assert aborted.rollout.figures.latency_ratio == pytest.approx(3, rel=0.25)
    await ask(yard, new, rollout=PLAN)
    late = Judgement(step_id=aborted.rollout.step_id, outcome="passed", reason="", figures=aborted.rollout.figures)
    assert await ask(yard, new, judgement=late) is None
    assert await story(yard, 3) == [(new, "running", 10), (new, "aborted", 10), (new, "running", 10)]


async def test_a_crash_aborts_a_rollout_unless_the_target_crashed_too(yard, models):
    old, new, _ = models
    await ask(yard, new, rollout=PLAN)
    for model in (old, new):
        await yard.publish(model, HealthChanged(health="ok", restarts=1), 1)
    await serve(yard, Model())
    await until_rollout(yard, lambda rollout: rollout.step == 2)
    await yard.publish(new, HealthChanged(health="ok", restarts=2), 1)
    aborted = await until_rollout(yard, lambda rollout: rollout.status == "aborted")
    assert "server went down" in aborted.rollout.reason


async def test_a_canary_is_stopped_only_with_force_which_aborts_it(yard, models):
    _, new, _ = models
    await ask(yard, new, percent=5)
    assert (await yard.ask(new, "deactivate")).code == "alias_target"
    await yard.ask(new, ActionRequested(action="deactivate", force=True))
    assert await story(yard, 2) == [(new, "running", 5), (new, "aborted", 5)]
    assert await holds(yard, new) == [[]]


async def test_each_move_by_hand_ends_a_rollout_once_even_if_it_is_interrupted(yard, models, monkeypatch):
    old, new, other = models
    put = Bus.put

    async def put_and_fail(bus, bucket, key, data, **options):
        seq = await put(bus, bucket, key, data, **options)
        if bucket == ALIASES and b'"canary":null' in data:
            monkeypatch.setattr(Bus, "put", put)
            raise Unavailable("the answer was lost")
        return seq

    monkeypatch.setattr("modelyard._bus.delivery.backoff", lambda *_, **__: 0.01)
    moves = [
        (new, {"abort": True}),
        (old, {}),
        (other, {"rollback": True}),
        (old, {}),
        (old, {"remove": True}),
    ]
    for target, fields in moves:
        assert await ask(yard, new, rollout=PLAN) is None
        monkeypatch.setattr(Bus, "put", put_and_fail)
        assert await ask(yard, target, **fields) is None
        assert await holds(yard, new) == [[]]
    assert await story(yard, 10) == [(new, "running", 10), (new, "aborted", 10)] * len(moves)


async def test_a_rollback_ends_the_canary_before_its_redeploy(yard, models):
    old, new, other = models
    await yard.ask(other, "deactivate")
    await ask(yard, new, rollout=PLAN)
    await roll_back(yard, other, old)
    assert (await alias(yard)).canary is None
    await yard.until(other, lambda record: record.aliases == ["bot"] and not record.urgent)


async def test_a_share_by_hand_takes_over_or_replaces_and_a_second_rollout_is_refused(yard, models):
    old, new, other = models
    assert [await ask(yard, old, percent=5), await ask(yard, new, promote=True)] == ["conflict", "no_canary"]
    await ask(yard, new, rollout=PLAN)
    assert await ask(yard, other, rollout=PLAN) == "canary_exists"
    assert await ask(yard, other, promote=True) == "unexpected_target"
    assert (await yard.ask(new, AliasRequested(name="bot", abort=True), Caller("al", "developer"))).code == "forbidden"
    await ask(yard, new, percent=30)
    assert (await alias(yard)).rollout.plan is None
    await ask(yard, other, percent=5)
    assert await holds(yard, *models) == [["alias:bot"], [], ["canary:bot", "rollback:bot"]]
    await ask(yard, other, promote=True)
    assert await holds(yard, *models) == [["rollback:bot"], [], ["alias:bot"]]
    assert [status for _, status, _ in await story(yard, 5)] == ["running", "running", "aborted", "running", "promoted"]
