import asyncio
import os
from unittest.mock import AsyncMock, Mock

import httpx
import pytest

from modelyard import Unavailable
from modelyard._domain.names import service_name, twin_name
from modelyard._domain.pipeline import Task
from modelyard._domain.record import utc_now
from modelyard._runtime.event_loop import in_background
from modelyard._store.manifest import Manifest, StoredFile
from modelyard_deployer import silence
from modelyard_deployer.backend import plan
from modelyard_deployer.capacity import CapacityQueue
from modelyard_gateway.routes.capacity import survey
from tests.cluster.deployments import deployment_of
from tests.support.freezing import freeze
from tests.support.waiting import eventually
from tests.support.yard import succeed

KEY = {"Authorization": "Bearer platform-key"}


async def deploy(yard, **fields):
    return await yard.settled(await yard.submit(profile=False, **fields), "deployed")


async def answers(url):
    async with httpx.AsyncClient(headers=KEY, trust_env=False, timeout=60) as http:
        return (await http.post(f"{url}/v1/completions", json={"prompt": "the", "max_tokens": 2})).is_success


@pytest.mark.slow
async def test_submissions_beyond_capacity_wait_their_turn_and_none_fails(yard, site):
    all_waiting, running = asyncio.Event(), []

    async def stress(job):
        await all_waiting.wait()
        running.append(len(await site.names()))
        return await succeed(job)

    site.start({"stress": stress}, max_models=2)
    ids = []
    for _ in range(5):
        ids.append(await yard.submit(after_checks="park"))
        last = await yard.until(ids[-1], lambda record: record.waiting or record.url)
    assert (last.waiting.position, last.waiting.reason) == (3, "waiting for capacity: others came first")
    assert "0 of 2 are free" in (await yard.bus.record(ids[2])).waiting.reason
    all_waiting.set()
    for submission_id in ids:
        await yard.settled(submission_id, "inactive")
    starts = [
        event["submission_id"] for event in await yard.events("modelyard.stage.started.*") if event["task"] == "deploy"
    ]
    assert starts[-3:] == ids[2:]
    assert max(running) == 2
    assert await site.names() == set()


async def test_a_model_that_an_alias_waits_for_goes_to_the_front_of_the_queue():
    backend = AsyncMock(obstacle=Mock(return_value=None))
    backend.servers.return_value = []
    queue, positions = CapacityQueue(backend), {}
    queue._try = AsyncMock(return_value="it is full")

    def job_of(id):
        record = Mock(urgent=False, history=[Mock(time=utc_now())])
        waiting = AsyncMock(side_effect=lambda _, position: positions.update({id: position}))
        return Mock(id=id, task=Task.DEPLOY, record=record, waiting=waiting)

    async def in_order(*ids):
        return positions == {id: position for position, id in enumerate(ids, 1)}

    jobs = [job_of(id) for id in ("a_v1", "b_v1", "c_v1")]
    async with in_background(*(queue.start_when_it_fits(job, deployment_of(job.id)) for job in jobs)):
        await eventually(lambda: in_order("a_v1", "b_v1", "c_v1"))
        jobs[2].record.urgent = True
        queue.notify()
        assert await eventually(lambda: in_order("c_v1", "a_v1", "b_v1"))


@pytest.mark.slow
async def test_a_repeated_attempt_keeps_its_place_although_an_older_submission_waits_for_it(yard, site):
    await yard.stop(site.start())
    older, newer = await yard.submit(profile=False), await yard.submit(after_checks="park")
    await yard.until(older, lambda record: record.artifact)
    stored = await yard.until(newer, lambda record: record.artifact)
    await site.backend.create(plan(stored, site.settings.serving_classes))
    site.start_deployer(max_models=1)
    await yard.settled(newer, "inactive")
    await yard.settled(older, "deployed")


async def test_a_waiting_submission_shows_in_the_capacity_and_says_what_holds_it_up(yard, site):
    site.start(max_models=1)
    first = await deploy(yard)
    second = await yard.submit()
    await yard.until(second, lambda record: record.waiting and record.waiting.position)
    capacity, _ = await survey(yard.bus)
    running = capacity.models[0]
    assert (capacity.places.reserved, capacity.places.limit, running.id) == (1, 1, first.id)
    assert 0 < running.memory_used < running.memory_reserved == capacity.memory.reserved
    assert [(waiter.id, waiter.position) for waiter in capacity.waiting] == [(second, 1)]
    site.backend.create = Mock(side_effect=Unavailable("no port is free"))
    await yard.ask(first.id, "teardown")
    record = await yard.until(second, lambda record: record.waiting and "no port is free" in record.waiting.reason)
    assert record.status == "pending"


@pytest.fixture
def impatient(monkeypatch):
    """A server that does not run is taken for frozen sooner."""
    monkeypatch.setattr(silence, "FROZEN_SECONDS", 1)


@pytest.mark.parametrize("fault", ["kill", "suspend"])
@pytest.mark.slow
async def test_a_twin_that_dies_or_freezes_is_started_again(yard, site, impatient, fault):
    async def profile(job):
        if not await yard.events("modelyard.profiler.yielded.*"):
            getattr(site.predictors(twin_name(job.id))[0], fault)()
            await asyncio.Event().wait()
        assert await answers(job.record.twin_url)
        return await succeed(job)

    site.start({"profile": profile})
    assert (await yard.settled(await yard.submit(), "deployed")).verdicts["profile"].outcome == "passed"


async def test_a_model_that_could_never_fit_fails_at_once(yard, site):
    site.start(memory_budget=2**20)
    failure = (await yard.settled(await yard.submit(), "failed")).failure
    assert failure.code == "never_fits"
    assert "MiB of memory" in failure.message


@pytest.mark.slow
async def test_a_twin_yields_to_a_waiting_submission_and_comes_back_after_it(yard, site):
    profiled = []

    async def profile(job):
        profiled.append(job.record.twin_url)
        assert await answers(job.record.twin_url)
        if len(profiled) == 1:
            await asyncio.Event().wait()
        return await succeed(job)

    site.start({"profile": profile}, max_models=2)
    first = await yard.submit()
    await yard.until(first, lambda record: record.twin_url and profiled)
    second = await deploy(yard)
    assert await site.names() == {service_name(first), service_name(second.id)}
    assert "waiting for capacity" in (await yard.until(first, lambda record: record.waiting)).waiting.reason
    await yard.ask(second.id, "teardown")
    record = await yard.settled(first, "deployed")
    assert record.verdicts["profile"].outcome == "passed"
    assert record.url not in profiled
    assert await site.names() == {service_name(first)}


async def test_a_dead_predictor_is_restarted_and_an_outage_of_the_store_loses_nothing(yard, site):
    site.start()
    record = await deploy(yard)
    stored = site.store.fetch(service_name(record.id))
    away = stored.rename(stored.with_name("away"))
    site.predictors(service_name(record.id))[0].kill()
    down = await yard.until(record.id, lambda record: "artifact_missing" in (record.health_reason or ""))
    assert down.health == "down"
    away.rename(stored)
    healed = await yard.until(record.id, lambda record: record.health == "ok")
    assert (healed.status, healed.restarts, healed.url, healed.health_reason) == ("deployed", 1, record.url, None)
    assert await answers(healed.url)
    log = (site.settings.home / "run" / "servers" / f"{service_name(record.id)}.log").read_text()
    assert (log.count('"event": "serving"'), "no complete artifact" in log) == (2, True)


async def test_a_frozen_predictor_is_replaced_without_the_patience_that_a_slow_one_gets(yard, site, impatient):
    site.start(unresponsive_seconds=3600, stop_seconds=3600)
    record = await deploy(yard)
    [hung] = site.predictors(service_name(record.id))
    freeze(hung.pid)
    healed = await yard.until(record.id, lambda record: record.restarts and record.health == "ok")
    assert healed.url == record.url
    assert await answers(healed.url)
    assert hung not in site.predictors(service_name(record.id))


async def test_a_server_of_another_generation_is_replaced_at_once(yard, site):
    deployer = site.start()
    record = await deploy(yard)
    await yard.stop(deployer)
    await site.backend.create(plan(record.model_copy(update={"generation": 7}), site.settings.serving_classes))
    site.start_deployer(unresponsive_seconds=3600)
    await yard.until(record.id, lambda record: record.restarts and record.health == "ok")
    assert [server.generation for server in await site.backend.servers()] == [record.generation]


async def test_a_new_deployer_adopts_running_models_and_removes_orphans(yard, site):
    deployer = site.start()
    record = await deploy(yard)
    before = site.predictors(service_name(record.id))
    await yard.stop(deployer)
    await site.backend.create(plan(record, site.settings.serving_classes, twin=True))
    site.start_deployer(sweep_seconds=0.1)

    async def only_the_model_is_left():
        return await site.names() == {service_name(record.id)}

    await eventually(only_the_model_is_left)
    assert site.predictors(service_name(record.id)) == before
    await yard.ask(record.id, "teardown")
    await yard.settled(record.id, "torndown")
    assert site.predictors(service_name(record.id)) == []
    assert list((site.settings.home / "run" / "servers").iterdir()) == []


async def test_a_model_that_cannot_be_served_fails_with_the_predictors_own_words(yard, site):
    (site.artifact / "model.gguf").write_bytes(b"not a model")
    manifest = Manifest.model_validate_json((site.artifact / "manifest.json").read_bytes())
    manifest.files = [StoredFile.of(site.artifact, file.name) for file in manifest.files]
    (site.artifact / "manifest.json").write_text(manifest.model_dump_json())
    site.start()
    failure = (await yard.settled(await yard.submit(), "failed")).failure
    assert (failure.stage, failure.code) == ("deploy", "unservable")
    assert "llama.cpp" in failure.message
    assert await site.names() == set()


async def test_an_artifact_that_was_damaged_while_inactive_fails_its_redeploy_at_the_first_attempt(yard, site):
    site.start()
    record = await yard.settled(await yard.submit(profile=False, after_checks="park"), "inactive")
    with (site.store.fetch(service_name(record.id)) / "model.gguf").open("r+b") as file:
        file.seek(-8192, os.SEEK_END)
        file.write(bytes(4096))

    await yard.ask(record.id, "redeploy")

    failure = (await yard.until(record.id, lambda record: record.failure and not record.wanted)).failure
    assert (failure.kind, failure.code, failure.stage) == ("infrastructure", "artifact_damaged", "deploy")
    assert "model.gguf" in failure.message
    starts = await yard.events(f"modelyard.stage.started.{record.id}")
    assert {event["attempt"] for event in starts if event["task"] == "deploy"} == {1}
