"""The status table, on a real bus with the real worker wrapper."""

import asyncio

import pytest

from modelyard import InvalidInput, Unavailable
from modelyard._bus.envelope import Caller
from modelyard._client.routes.submissions import _is_settled
from modelyard._domain.events import ActionRequested, HealthChanged
from modelyard_cli.report import require_removed
from tests.support.yard import open_yard, succeed, verdict


def statuses(record):
    return [entry.status for entry in record.history]


def reports(name, outcome):
    async def handler(job):
        return verdict(name, outcome, reason="because")

    return handler


async def hang(job):
    await asyncio.Event().wait()


async def test_a_submission_is_deployed_with_all_its_verdicts(yard):
    yard.start_workers()
    record = await yard.settled(await yard.submit(), "deployed")
    assert set(record.verdicts) == {"fidelity", "stress", "quality", "safety", "profile"}
    assert record.reason == "passed every gate: fidelity, stress"
    assert (record.health, record.stage, record.awaiting) == ("ok", None, [])
    assert [stage.name for stage in record.stages][:3] == ["quantize", "deploy", "stress"]


async def test_each_change_is_announced_once_with_its_reason_and_actor(yard):
    yard.start_workers()
    submission_id = await yard.submit()
    await yard.settled(submission_id, "deployed")
    for action, status in [("deactivate", "inactive"), ("redeploy", "deployed"), ("teardown", "torndown")]:
        for _ in range(2):
            request = ActionRequested(action=action, reason=f"time to {action}")
            assert (await yard.ask(submission_id, request, Caller("ops"))).code is None
        record = await yard.settled(submission_id, status)
    announced = await yard.events(f"modelyard.status.changed.{submission_id}")
    assert [(event["previous"], event["status"], event["actor"]) for event in announced] == [
        (None, "pending", "admin"),
        ("pending", "deployed", "manager"),
        ("deployed", "inactive", "ops"),
        ("inactive", "deployed", "ops"),
        ("deployed", "torndown", "ops"),
    ]
    assert [event["reason"] for event in announced] == [entry.reason for entry in record.history]
    assert (record.generation, record.reason) == (2, "time to teardown")
    assert [event["cause"] for event in await yard.events("modelyard.model.removed.*")] == ["teardown"]


@pytest.mark.parametrize("action", ["redeploy", "retry"])
async def test_a_request_that_the_status_does_not_allow_is_rejected(yard, action):
    yard.start_workers()
    submission_id = await yard.submit()
    before = await yard.settled(submission_id, "deployed")
    answer = await yard.ask(submission_id, action)
    assert (answer.code, answer.reasons) == ("conflict", [f"cannot {action} {submission_id}: it is deployed"])
    assert len(await yard.events(f"modelyard.{action}.rejected.*")) == 1
    assert (await yard.bus.record(submission_id)).public() == before.public()


async def test_a_failed_gate_is_cleaned_up_and_can_be_retried(yard):
    outcomes = ["failed", "passed"]

    async def stress(job):
        return verdict("stress", outcomes.pop(0), reason="3 requests failed")

    yard.start_workers(stress=stress)
    submission_id = await yard.submit()
    failed = await yard.until(submission_id, lambda record: record.status == "failed")
    assert (failed.failure.kind, failed.failure.stage) == ("gate", "stress")
    assert "3 requests failed" in failed.reason
    await yard.ask(submission_id, "retry")
    record = await yard.settled(submission_id, "deployed")
    assert (statuses(record), record.failure) == (["pending", "failed", "pending", "deployed"], None)
    [removed] = await yard.events("modelyard.model.removed.*")
    assert removed["cause"] == "failure"
    assert removed["generation"] == 1


async def test_a_failed_redeploy_stays_inactive_and_keeps_its_artifact(yard):
    async def stress(job):
        return verdict("stress", "passed" if job.generation == 1 else "failed")

    yard.start_workers(stress=stress)
    submission_id = await yard.submit()
    await yard.settled(submission_id, "deployed")
    await yard.ask(submission_id, "deactivate")
    await yard.ask(submission_id, "redeploy")
    record = await yard.until(submission_id, lambda record: record.failure and not record.wanted)
    assert statuses(record) == ["pending", "deployed", "inactive"]
    assert await yard.events("modelyard.model.removed.*") == []


@pytest.mark.parametrize(("minimum", "status"), [(None, "deployed"), (0.9, "failed")])
async def test_an_inconclusive_score_fails_only_a_gate(yard, minimum, status):
    yard.start_workers(safety=reports("safety", "inconclusive"))
    record = await yard.settled(await yard.submit(gates={"min_family_friendly": minimum}), status)
    assert statuses(record) == ["pending", status]


async def test_a_profile_that_cannot_finish_is_inconclusive_and_its_twin_is_removed(yard):
    async def profile(job):
        raise InvalidInput("no shape fits")

    yard.start_workers(profile=profile)
    record = await yard.settled(await yard.submit(), "deployed")
    assert (record.verdicts["profile"].outcome, record.verdicts["profile"].reason) == ("inconclusive", "no shape fits")
    assert len(await yard.events("modelyard.profiler.removed.*")) == 1


async def test_a_parked_model_is_scored_first_and_serves_after_a_redeploy(yard):
    yard.start_workers()
    submission_id = await yard.submit(after_checks="park")
    parked = await yard.settled(submission_id, "inactive")
    assert statuses(parked) == ["pending", "inactive"]
    assert set(parked.verdicts) == {"fidelity", "stress", "quality", "safety"}
    await yard.ask(submission_id, "redeploy")
    assert "profile" in (await yard.settled(submission_id, "deployed")).verdicts


@pytest.mark.parametrize(("stage", "status"), [("quantize", "failed"), ("deploy", "inactive"), ("stress", "inactive")])
async def test_deactivating_a_pending_model_keeps_only_a_complete_artifact(yard, stage, status):
    yard.start_workers(**{stage: hang})
    submission_id = await yard.submit()
    await yard.until(submission_id, lambda record: record.stage == stage)
    await yard.ask(submission_id, "deactivate")
    await yard.settled(submission_id, status)
    assert len(await yard.events("modelyard.model.removed.*")) == (status == "failed")


async def test_torndown_is_announced_only_after_everything_is_gone(yard):
    may_finish = asyncio.Event()

    async def remove_model(job):
        await may_finish.wait()
        return await succeed(job)

    yard.start_workers(remove_model=remove_model)
    submission_id = await yard.submit()
    await yard.settled(submission_id, "deployed")
    await yard.ask(submission_id, "teardown")
    assert (await yard.until(submission_id, lambda record: "remove_model" in record.wanted)).status == "deployed"
    assert (await yard.ask(submission_id, "deactivate")).code == "conflict"
    may_finish.set()
    await yard.settled(submission_id, "torndown")
    assert await yard.bus.serving() == []


async def test_a_fault_changes_health_but_not_status(yard):
    yard.start_workers()
    submission_id = await yard.submit()
    await yard.settled(submission_id, "deployed")
    await yard.publish(submission_id, HealthChanged(health="down", url="http://127.0.0.1:10", restarts=1))
    record = await yard.until(submission_id, lambda record: record.health == "down")
    assert (record.status, record.url, record.restarts) == ("deployed", "http://127.0.0.1:10", 1)


async def test_a_required_verdict_holds_the_submission_until_it_arrives(yard):
    yard.start_workers()
    submission_id = await yard.submit(gates={"require": ["my-eval"]})
    waiting = await yard.until(submission_id, lambda record: record.stage == "evaluate")
    assert (waiting.status, waiting.waiting.reason) == ("pending", "waiting for the verdict my-eval")
    evaluator = Caller("ci", "evaluator")
    assert (await yard.ask(submission_id, verdict("stress"), evaluator)).code == "forbidden"
    assert (await yard.ask(submission_id, verdict("my-evil"), evaluator)).code == "conflict"
    assert (await yard.ask(submission_id, verdict("my-eval", log="x" * 20_000), evaluator)).code == "too_large"
    await yard.bus.client.publish(f"modelyard.verdict.my-eval.{submission_id}", b'{"outcome": "passed", "exact": 0.8}')
    assert (await yard.settled(submission_id, "deployed")).verdicts["my-eval"].exact == 0.8
    late = await yard.ask(submission_id, verdict("my-eval", "failed"), evaluator)
    assert late.reasons == [f"{submission_id} takes no more verdicts: it is deployed"]


@pytest.mark.parametrize("stage", ["stress", "evaluate"])
async def test_work_that_runs_out_of_time_fails_with_that_cause(nats_server, tmp_path, stage):
    async with open_yard(nats_server.url, tmp_path, stage_deadlines={stage: 0.2}) as yard:
        yard.start_workers(**{stage: hang})
        failure = (await yard.settled(await yard.submit(gates={"require": ["my-eval"]}), "failed")).failure
    assert (failure.kind, failure.code, failure.stage) == ("infrastructure", "deadline_exceeded", stage)


async def test_an_inactive_model_is_torn_down_after_the_grace_period_unless_pinned(nats_server, tmp_path):
    async with open_yard(nats_server.url, tmp_path, grace_seconds=0.2) as yard:
        pinned = await yard.submit(after_checks="park")
        await yard.ask(pinned, "pin")
        yard.start_workers()
        await yard.settled(pinned, "inactive")
        assert "grace period" in (await yard.settled(await yard.submit(after_checks="park"), "torndown")).reason
        assert (await yard.bus.record(pinned)).status == "inactive"
        await yard.ask(pinned, "unpin")
        await yard.settled(pinned, "torndown")


async def test_a_wait_ends_when_the_outage_that_failed_a_model_also_holds_up_its_clean_up(yard):
    async def store_is_down(job):
        raise Unavailable("the store is down")

    yard.start_workers(quantize=store_is_down, remove_model=store_is_down)
    record = await yard.until(await yard.submit(), lambda record: record.status == "failed" and _is_settled(record))
    with pytest.raises(Unavailable, match=r"held up.*the store is down"):
        require_removed(record)
