"""What the manager makes of crashes and lost data."""

import asyncio
from functools import partial

import pytest
from faststream.nats import NatsBroker

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Answer, Caller, Message
from modelyard._bus.topology import (
    ALIASES_CONSUMER,
    DECISIONS,
    EVENTS,
    EVENTS_CONSUMER,
    RECORDS,
    SERVING,
    SUBMISSIONS_CONSUMER,
    answer_subject,
)
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import ActionRequested, AliasRequested
from modelyard._domain.record import utc_now
from modelyard._domain.submission import parse_submission
from modelyard_manager import core
from modelyard_manager.handlers import Manager
from modelyard_manager.ledger import Ledger
from modelyard_manager.state import Policy, Terms
from tests.support.waiting import eventually
from tests.support.yard import open_yard

POLICY = Policy({}, grace_seconds=1)


class Crash(Exception):
    pass


class DyingBus(Bus):
    """Dies after some writes. It sends no message ids, as if the duplicate window had always passed."""

    def __init__(self, bus, writes):
        super().__init__("manager", bus.broker, bus.client)
        self.writes_left = writes

    async def append(self, subject, data, *, after=None, headers=None):
        if self.writes_left == 0:
            raise Crash
        self.writes_left -= 1
        kept = {name: value for name, value in (headers or {}).items() if name != "Nats-Msg-Id"}
        return await super().append(subject, data, after=after, headers=kept)


@pytest.mark.parametrize("writes", range(4))
async def test_after_a_crash_at_any_write_each_event_is_sent_exactly_once(yard, writes):
    await yard.stop(yard.manager)
    decision = core.admit("tiny_v1", Terms(parse_submission({"model_repo": "a/b"})), Caller(), utc_now(), POLICY)
    with pytest.raises(Crash):
        await Ledger(DyingBus(yard.bus, writes)).create(decision)
    for _ in range(2):
        await Ledger(DyingBus(yard.bus, 100)).create(decision)
    assert len(await yard.events("modelyard.submission.accepted.*")) == 1
    assert len(await yard.events("modelyard.status.changed.*")) == 1
    assert (await yard.bus.record("tiny_v1")).status == "pending"


@pytest.mark.parametrize("writes", range(6))
async def test_changes_stored_as_one_decision_are_each_announced_once_after_a_crash(yard, writes):
    await yard.stop(yard.manager)
    submission_id, policy = "tiny_v1", Policy({}, grace_seconds=1)
    await Ledger(yard.bus).create(
        core.admit(submission_id, Terms(parse_submission({"model_repo": "a/b"})), Caller(), utc_now(), POLICY)
    )
    actions = ["pin", "unpin", "pin"]
    messages = [
        Message(submission_id, ActionRequested(action=action), seq=seq) for seq, action in enumerate(actions, 1)
    ]

    async def apply_all(ledger):
        changes = [partial(core.decide, message=message, caller=Caller(), policy=policy) for message in messages]
        return await asyncio.gather(
            *(ledger.apply(submission_id, change) for change in changes), return_exceptions=True
        )

    await apply_all(Ledger(DyingBus(yard.bus, writes)))
    decisions = await apply_all(Ledger(DyingBus(yard.bus, 100)))
    assert decisions[-1].state.pinned
    assert await yard.bus.last_seq(DECISIONS) == 2
    assert len(await yard.events("modelyard.pin.accepted.*")) == 2
    assert len(await yard.events("modelyard.unpin.accepted.*")) == 1


async def test_a_change_behind_more_lingering_ones_than_fit_a_decision_is_still_applied(yard):
    await yard.stop(yard.manager)
    ledger, policy = Ledger(yard.bus), Policy({}, grace_seconds=1)
    await ledger.create(
        core.admit("tiny_v1", Terms(parse_submission({"model_repo": "a/b"})), Caller(), utc_now(), POLICY)
    )

    def apply(action, seq, linger):
        message = Message("tiny_v1", ActionRequested(action=action), seq=seq)
        return ledger.apply("tiny_v1", partial(core.decide, message=message, caller=Caller(), policy=policy), linger)

    async with asyncio.TaskGroup() as group:
        lingering = [group.create_task(apply("unpin", seq, linger=3600)) for seq in range(1, 21)]
        assert (await group.create_task(apply("pin", 21, linger=0))).state.heard == list(range(1, 22))
        for task in lingering:
            task.cancel()
    assert await yard.bus.last_seq(DECISIONS) == 3


async def test_a_request_that_keeps_breaking_the_manager_is_rejected(nats_server, tmp_path, monkeypatch):
    def broken(*_):
        raise KeyError

    async with open_yard(nats_server.url, tmp_path, max_attempts=2) as yard:
        submission_id = await yard.submit()
        monkeypatch.setattr(core, "admit", broken)
        monkeypatch.setattr(core, "decide", broken)
        answers = await asyncio.gather(yard.try_submit(request_id="r7"), yard.ask(submission_id, "pin"))
        assert [answer.code for answer in answers] == ["internal_error"] * 2
        [rejection] = await yard.events("modelyard.submission.rejected.*")
        assert rejection["request_id"] == "r7"
        assert "KeyError" in rejection["reasons"][0]


async def test_a_service_rides_out_an_outage_while_it_subscribes(yard, nats_server, monkeypatch):
    start, outages = NatsBroker.start, []

    async def start_in_an_outage(broker):
        if outages:
            return await start(broker)
        outages.append(nats_server.kill())
        try:
            await start(broker)
        finally:
            nats_server.start()

    await yard.submit()
    monkeypatch.setattr(NatsBroker, "start", start_in_an_outage)
    yard.start_workers("quantizer")
    await yard.until("acme-tiny_v1", lambda record: record.artifact)
    assert outages


async def test_records_are_rebuilt_from_the_stream(yard):
    yard.start_workers()
    serving, parked = await yard.submit(), await yard.submit(after_checks="park")
    before = [await yard.settled(serving, "deployed"), await yard.settled(parked, "inactive")]
    await yard.stop(yard.manager)
    for bucket in (RECORDS, SERVING):
        await yard.bus.js.delete_stream(bucket.stream.name)
    await yard.start_manager()
    await yard.submit()
    assert [await yard.bus.record(record.id) for record in before] == before
    assert serving in await yard.bus.keys(SERVING)


async def test_hearing_the_whole_history_again_changes_nothing(yard):
    yard.start_workers()
    submission_id = await yard.submit()
    for action, status in [("deactivate", "inactive"), ("redeploy", "deployed")]:
        await yard.until(submission_id, lambda record: not record.wanted)
        await yard.ask(submission_id, action)
        before = await yard.settled(submission_id, status)
    announced = await yard.events("modelyard.*.*.*")
    await yard.stop(yard.manager)
    consumers = (SUBMISSIONS_CONSUMER, EVENTS_CONSUMER)
    for consumer in consumers:
        await yard.bus.js.delete_consumer(EVENTS.name, consumer.name)
    await yard.start_manager()
    await yard.submit(model_name="next")

    async def has_caught_up():
        infos = [await yard.bus.js.consumer_info(EVENTS.name, consumer.name) for consumer in consumers]
        return not any(info.num_pending or info.num_ack_pending for info in infos)

    await eventually(has_caught_up)
    assert await yard.bus.record(submission_id) == before
    assert await yard.events(f"modelyard.*.*.{submission_id}") == announced
    assert await yard.bus.record("acme-tiny_v2") is None


async def redeliver(yard, consumer):
    """As if no acknowledgement had got through. Returns the answers that follow."""
    await yard.stop(yard.manager)
    await yard.bus.js.delete_consumer(EVENTS.name, consumer.name)
    async with yard.bus.listen(answer_subject("*")) as answers:
        yard.manager = await yard.start_manager()
        return Answer.model_validate_json((await answers.get()).data)


@pytest.mark.parametrize(
    ("request_", "consumer"), [("redeploy", EVENTS_CONSUMER), (AliasRequested(name="bot"), ALIASES_CONSUMER)]
)
async def test_a_refused_request_that_is_delivered_again_is_refused_again(yard, request_, consumer):
    submission_id = "acme-tiny_v1"
    await yard.submit()
    refused = await yard.ask(submission_id, request_)
    assert refused.code == "conflict"
    yard.start_workers()
    before = await yard.settled(submission_id, "deployed")
    assert await redeliver(yard, consumer) == refused
    assert await yard.bus.record(submission_id) == before


async def test_a_rejected_submission_that_is_delivered_again_stays_rejected(nats_server, tmp_path, monkeypatch):
    async def lose_the_first_answer(manager, caller, answer):
        monkeypatch.undo()
        manager.quotas._limit = 1
        raise Unavailable("the connection was cut")

    monkeypatch.setattr(Manager, "_answer", lose_the_first_answer)
    async with open_yard(nats_server.url, tmp_path, developer_quota=0) as yard:
        assert (await yard.try_submit(Caller("alice", "developer"))).code == "quota_exceeded"
        assert await yard.events("modelyard.submission.accepted.*") == []
