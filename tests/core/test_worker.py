"""The promises of the worker wrapper, on a real bus."""

import asyncio
from collections import defaultdict
from dataclasses import replace

import httpx
import pytest

from modelyard import InvalidInput, Unavailable
from modelyard._bus.topology import EVENTS, consumers_for
from modelyard._domain.events import StageStarted
from modelyard._domain.pipeline import Task
from modelyard._runtime.sockets import listen_on_free_port
from modelyard._worker import StageError
from tests.support.waiting import eventually
from tests.support.yard import open_yard, succeed, success


@pytest.fixture
async def yard(request, nats_server, tmp_path):
    async with open_yard(nats_server.url, tmp_path, **getattr(request, "param", {})) as opened:
        yield opened


class Blocker:
    """A handler that works until it is released or cancelled."""

    def __init__(self):
        self.started, self.release, self.cancelled = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.attempts = []

    async def __call__(self, job):
        self.attempts.append(job.attempt)
        self.started.set()
        try:
            await self.release.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        return await succeed(job)


async def test_a_passing_error_is_tried_again(yard):
    async def flaky(job):
        if job.attempt < 3:
            raise Unavailable("the store is down")
        return await succeed(job)

    yard.start_workers(quantize=flaky)
    await yard.settled(await yard.submit(), "deployed")
    waits = [event["reason"] for event in await yard.events("modelyard.stage.waiting.*")]
    assert waits == ["trying again after: the store is down"] * 2


@pytest.mark.parametrize(
    ("error", "attempts", "kind", "code"),
    [
        (InvalidInput("no such repo", code="repo_missing"), 1, "input", "repo_missing"),
        (StageError("no such repo", code="never_fits"), 1, "infrastructure", "never_fits"),
        (Unavailable("no such repo", code="hub_down"), 3, "infrastructure", "hub_down"),
        (KeyError("no such repo"), 3, "infrastructure", "internal_error"),
    ],
)
async def test_a_worker_gives_up_with_the_cause(yard, error, attempts, kind, code):
    tried = []

    async def broken(job):
        tried.append(job.attempt)
        raise error

    yard.start_workers(quantize=broken)
    failure = (await yard.settled(await yard.submit(), "failed")).failure
    assert (len(tried), failure.kind, failure.code, failure.stage) == (attempts, kind, code, "quantize")
    assert "no such repo" in failure.message


async def test_a_secret_in_an_error_reaches_no_event(yard, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_very_secret_value")

    async def indiscreet(job):
        raise OSError("hf_very_secret_value was refused at https://user:hunter2@hub.example")

    yard.start_workers(quantize=indiscreet)
    assert "was refused" in (await yard.settled(await yard.submit(), "failed")).reason
    everything = str(await yard.events("modelyard.*.*.*"))
    assert "hf_very_secret_value" not in everything
    assert "hunter2" not in everything


async def test_a_removal_is_tried_until_it_succeeds(yard):
    async def stubborn(job):
        if job.attempt < 6:
            raise Unavailable("the store is down")
        return await succeed(job)

    yard.start_workers(remove_model=stubborn)
    submission_id = await yard.submit()
    await yard.ask(submission_id, "teardown")
    assert (await yard.settled(submission_id, "torndown")).failure is None
    [alert] = await yard.events(f"modelyard.stage.failed.{submission_id}")
    assert (alert["failure"]["stage"], alert["failure"]["message"]) == ("teardown", "the store is down")


async def test_a_stalled_removal_says_so_and_holds_up_no_other(yard):
    async def remove(job):
        if job.id == "stuck_v1":
            raise Unavailable("access denied")
        return await succeed(job)

    yard.start_workers(remove_model=remove, slots=1)
    await yard.ask(await yard.submit(model_name="stuck"), "teardown")
    stuck = await yard.until("stuck_v1", lambda record: record.waiting and record.waiting.stalled)
    assert "access denied" in stuck.waiting.reason
    await yard.ask(await yard.submit(model_name="other"), "teardown")
    await yard.settled("other_v1", "torndown")


async def test_a_worker_that_died_on_every_attempt_ends_in_a_failure(yard):
    submission_id = await yard.submit()
    await yard.publish(submission_id, StageStarted(task=Task.QUANTIZE, stage="quantize", attempt=3))
    await yard.until(submission_id, lambda record: record.wanted[Task.QUANTIZE].attempts == 3)
    yard.start_workers()
    assert (await yard.settled(submission_id, "failed")).failure.code == "worker_died"


async def test_work_that_is_delivered_again_runs_once_beside_an_idle_replica(nats_server, tmp_path):
    # The ack wait is what runs out here. The lease is so long that no stall of the machine can lose it.
    async with open_yard(nats_server.url, tmp_path, lease_seconds=3600) as yard:
        [consumer, *_] = consumers_for(Task.QUANTIZE)
        config = (await yard.bus.consumer_info(consumer)).config
        await yard.bus.js.add_consumer(EVENTS.name, replace(config, ack_wait=0.2))
        blocker = Blocker()
        yard.start_workers(quantize=blocker)
        yard.start_workers("quantizer", quantize=blocker)
        submission_id = await yard.submit()

        async def was_delivered_thrice():
            return (await yard.bus.consumer_info(consumer)).delivered.consumer_seq >= 3

        await eventually(was_delivered_thrice)
        blocker.release.set()
        await yard.settled(submission_id, "deployed")
    assert blocker.attempts == [1]


async def test_long_work_sends_heartbeats_for_its_message(nats_server, tmp_path):
    async with (
        open_yard(nats_server.url, tmp_path, lease_seconds=1) as yard,
        yard.bus.listen("$JS.ACK.>") as acknowledgements,
    ):
        yard.start_workers(quantize=Blocker())
        await yard.submit()
        while (sent := await acknowledgements.get()).data != b"+WPI" or "quantize" not in sent.subject:
            pass
    assert consumers_for(Task.QUANTIZE)[0].name in sent.subject


async def test_a_stopped_worker_hands_its_work_back_without_using_an_attempt(nats_server, tmp_path):
    # With so long a lease, only a hand-back can get the work to the second worker before the test's time is up.
    async with open_yard(nats_server.url, tmp_path, lease_seconds=3600, max_attempts=1) as yard:
        submission_id = await yard.submit()
        for slots in (1, 8, 8):  # With a slot to spare, it has a pull open when it stops.
            blocker = Blocker()
            stopping = yard.start_workers("quantizer", quantize=blocker, slots=slots)
            await blocker.started.wait()
            await yard.stop(*stopping)
            assert blocker.cancelled.is_set()
            await yard.until(submission_id, lambda record: record.waiting)
        yard.start_workers()
        await yard.settled(submission_id, "deployed")


async def test_waiting_stops_the_clock_and_working_starts_it_again(yard):
    has_waited = asyncio.Event()

    async def waits(job):
        await job.waiting("waiting for capacity", 2)
        await has_waited.wait()
        await job.working()
        await asyncio.Event().wait()

    yard.start_workers(deploy=waits)
    submission_id = await yard.submit()
    record = await yard.until(submission_id, lambda record: record.waiting)
    assert (record.waiting.position, record.wanted[Task.DEPLOY].working_since) == (2, None)
    has_waited.set()
    assert (await yard.until(submission_id, lambda record: not record.waiting)).wanted[Task.DEPLOY].working_since


@pytest.mark.parametrize("task", [Task.QUANTIZE, Task.DEPLOY, Task.STRESS, Task.SAFETY, Task.DEPLOY_TWIN, Task.PROFILE])
async def test_teardown_cancels_any_stage_and_a_late_result_brings_nothing_back(yard, task):
    blocker = Blocker()
    yard.start_workers(**{task.value: blocker})
    submission_id = await yard.submit()
    await blocker.started.wait()
    await yard.ask(submission_id, "teardown")
    torndown = await yard.settled(submission_id, "torndown")
    await blocker.cancelled.wait()
    for event in success(task, torndown):
        await yard.publish(submission_id, event, generation=1)
    await yard.ask(submission_id, "teardown")
    assert (await yard.bus.record(submission_id)).public() == torndown.public()


@pytest.mark.parametrize("yard", [{"lease_seconds": 2}], indirect=True)
async def test_work_goes_on_across_a_restart_of_nats(yard, nats_server):
    blocker = Blocker()
    yard.start_workers(stress=blocker)
    submission_id = await yard.submit()
    await blocker.started.wait()
    nats_server.kill()
    blocker.release.set()
    await asyncio.to_thread(nats_server.start)
    record = await yard.settled(submission_id, "deployed")
    assert [entry.status for entry in record.history] == ["pending", "deployed"]


async def test_health_fails_when_the_consumer_is_deleted_and_metrics_show_the_work(yard):
    with listen_on_free_port() as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yard.start_workers("quantizer", "deployer", "checker")
        await yard.until(submission_id := await yard.submit(), lambda record: record.status == "deployed")
        yard.settings = yard.settings.model_copy(update={"listen_fd": listener.detach()})
    yard.start_workers("scorer")
    await yard.settled(submission_id, "deployed")

    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:

        async def health_is(status):
            return (await http.get("/healthz")).status_code == status

        await eventually(lambda: health_is(200))
        metrics = (await http.get("/metrics")).text
        await yard.bus.js.delete_consumer(EVENTS.name, consumers_for(Task.SAFETY)[0].name)
        await eventually(lambda: health_is(503))
    assert 'modelyard_stage_outcomes_total{outcome="done",task="safety"}' in metrics
    assert 'modelyard_queue_depth{consumer="safety--verdict-stress"} 0.0' in metrics


async def test_those_who_wait_for_a_busy_worker_are_shown_their_place(yard):
    blockers = defaultdict(Blocker)

    async def quantize(job):
        return await blockers[job.id](job)

    yard.start_workers(quantize=quantize, slots=1)
    first, second, dropped, third = [await yard.submit() for _ in range(4)]
    for submission_id, place in [(second, 1), (third, 3)]:
        waiting = (await yard.until(submission_id, lambda record: record.waiting)).waiting
        assert (waiting.reason, waiting.position) == ("waiting for the quantizer", place)
    await yard.ask(dropped, "teardown")
    blockers[first].release.set()
    await yard.until(third, lambda record: record.waiting.position == 1)
    await yard.until(second, lambda record: record.waiting is None)
