"""Time for which the platform stands still counts against no deadline."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from modelyard._domain.events import StageStarted, StageWaiting
from modelyard._domain.pipeline import DEFAULT_DEADLINES, Task
from modelyard._domain.record import utc_now
from modelyard_manager.state import Policy
from modelyard_manager.uptime import Uptime
from tests.manager.simulation import GRACE, Simulation
from tests.support.freezing import paused
from tests.support.yard import open_yard, succeed


@pytest.mark.parametrize("stage", ["stress", "evaluate"])
@pytest.mark.parametrize("pause", [2, 20, 86_400])
def test_a_pause_of_any_length_puts_the_deadline_off_by_just_that_much(stage, pause):
    policy = Policy(DEFAULT_DEADLINES | {stage: 100}, GRACE)
    model = Simulation({Task.STRESS: []} if stage == "stress" else {}, policy, gates={"require": ["mine"]})
    start = model.now + timedelta(seconds=10)
    end = start + timedelta(seconds=pause)
    model.policy = replace(policy, downtime=lambda a, b: max((min(b, end) - max(a, start)).total_seconds(), 0))
    model.wait(99 + pause)
    assert model.state.status == "pending"
    model.wait(1)
    assert (model.state.failure.code, model.state.failure.stage) == ("deadline_exceeded", stage)


def test_the_time_before_the_manager_started_is_downtime():
    now = utc_now()
    assert Uptime().downtime(now - timedelta(seconds=60), now) == 60


async def test_work_survives_a_pause_of_nats_that_is_longer_than_its_deadline_and_its_lease(nats_server, tmp_path):
    may_finish, attempts = asyncio.Event(), []

    async def stress(job):
        attempts.append(job.attempt)
        await may_finish.wait()
        return await succeed(job)

    settings = {"stage_deadlines": {"stress": 3}, "lease_seconds": 2, "max_attempts": 1}
    async with open_yard(nats_server.url, tmp_path, **settings) as yard:
        yard.start_workers(stress=stress)
        submission_id = await yard.submit()
        await yard.until(submission_id, lambda record: attempts and record.wanted[Task.STRESS].working_since)
        with paused(nats_server.process.pid):
            await asyncio.sleep(4)  # The passing of this time is the scenario.
            may_finish.set()
        record = await yard.until(submission_id, lambda record: record.status != "pending")
    assert (record.status, record.failure, set(attempts)) == ("deployed", None, {1})


def test_waiting_uses_up_no_deadline():
    waiting = StageWaiting(task=Task.DEPLOY, stage="deploy", attempts=0, reason="waiting for capacity")
    model = Simulation({Task.DEPLOY: [waiting]})
    model.wait(10 * DEFAULT_DEADLINES["deploy"])
    model.send(StageStarted(task=Task.DEPLOY, stage="deploy", attempt=1))
    model.wait(DEFAULT_DEADLINES["deploy"] - 1)
    assert model.state.status == "pending"
    model.wait(1)
    assert model.state.failure.code == "deadline_exceeded"
