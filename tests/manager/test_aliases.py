import asyncio
import itertools
import json

import pytest

from modelyard._bus.envelope import Caller
from modelyard._bus.topology import ALIASES
from modelyard._domain.events import ActionRequested, AliasRequested
from modelyard._domain.record import Alias
from tests.support.yard import open_yard, succeed


async def deploy(yard):
    return (await yard.settled(await yard.submit(), "deployed")).id


async def point(yard, target, name="bot", expected=None):
    return (await yard.ask(target, AliasRequested(name=name, expected=expected), Caller("ops"))).code


async def alias(yard):
    return Alias.model_validate_json((await yard.bus.get(ALIASES, "bot")).data)


async def test_each_move_is_one_event_with_its_actor(yard):
    yard.start_workers()
    old, new = await deploy(yard), await deploy(yard)
    assert [await point(yard, old), await point(yard, new, expected=old), await point(yard, new)] == [None] * 3
    moves = await yard.events("modelyard.alias.moved.*")
    assert [(move["submission_id"], move["previous"], move["actor"]) for move in moves] == [
        (old, None, "ops"),
        (new, old, "ops"),
    ]
    assert [(await yard.bus.record(target)).aliases for target in (old, new)] == [[], ["bot"]]


async def test_a_refused_move_changes_nothing(yard):
    yard.start_workers()
    old, new, parked = await deploy(yard), await deploy(yard), await yard.submit(after_checks="park")
    await point(yard, old)
    assert await point(yard, parked) == "conflict"
    assert await point(yard, "nobody_v1") == "not_found"
    assert await point(yard, new, expected=parked) == "unexpected_target"
    assert [await point(yard, new, name) for name in ("bot_v2", "a.b", "")] == ["invalid_alias"] * 3
    assert ((await alias(yard)).target, (await yard.bus.record(new)).aliases) == (old, [])


@pytest.mark.parametrize("action", ["deactivate", "teardown"])
async def test_a_target_is_stopped_only_by_a_person_with_force(yard, action):
    yard.start_workers()
    target = await deploy(yard)
    await point(yard, target)
    for request, code in [
        ({}, "alias_target"),
        ({"force": True, "automatic": True}, "alias_target"),
        ({"force": True}, None),
    ]:
        assert (await yard.ask(target, ActionRequested(action=action, **request))).code == code


async def test_a_pinned_model_is_not_retired_but_can_be_deactivated(yard):
    yard.start_workers()
    pinned = await deploy(yard)
    await yard.ask(pinned, "pin")
    assert (await yard.ask(pinned, ActionRequested(action="deactivate", automatic=True))).code == "pinned"
    assert (await yard.ask(pinned, "deactivate")).code is None


async def test_the_previous_target_outlasts_the_grace_period_until_the_next_move(nats_server, tmp_path):
    async with open_yard(nats_server.url, tmp_path, grace_seconds=0.1) as yard:
        yard.start_workers()
        first, second, third, unnamed = [await deploy(yard) for _ in range(4)]
        await point(yard, first)
        await point(yard, second)
        for submission_id in (first, unnamed):
            await yard.ask(submission_id, "deactivate")
        await yard.settled(unnamed, "torndown")
        assert (await yard.bus.record(first)).status == "inactive"
        await point(yard, third)
        await yard.settled(first, "torndown")


async def roll_back(yard, target, expected, name="bot"):
    request = AliasRequested(name=name, expected=expected, rollback=True)
    return (await yard.ask(target, request, Caller("ops"))).code


async def test_a_rollback_never_returns_to_the_model_that_it_left(yard):
    yard.start_workers()
    good, bad, later = [await deploy(yard) for _ in range(3)]
    await point(yard, good)
    await point(yard, bad)
    assert [(await yard.bus.record(model)).holds for model in (good, bad)] == [["rollback:bot"], ["alias:bot"]]
    assert await roll_back(yard, good, expected=bad) is None
    assert await roll_back(yard, bad, expected=good) == "no_previous_target"
    moved = await alias(yard)
    assert (moved.target, moved.previous, moved.rolled_back_from) == (good, None, bad)
    assert [(await yard.bus.record(model)).holds for model in (good, bad)] == [["alias:bot"], []]
    await point(yard, later)
    assert [await roll_back(yard, model, expected=later) for model in (bad, good)] == ["no_previous_target", None]


async def test_a_rollback_that_the_first_release_stored_is_not_undone_either(yard):
    yard.start_workers()
    good, bad = await deploy(yard), await deploy(yard)
    stored = {"name": "bot", "target": good, "previous": bad, "released": good, "actor": "ops", "time": 0}
    await yard.bus.put(ALIASES, "bot", json.dumps(stored).encode())
    assert await roll_back(yard, bad, expected=good) == "no_previous_target"
    assert (await yard.ask(bad, AliasRequested(name="bot", percent=5))).code is None
    assert await roll_back(yard, bad, expected=good) == "no_previous_target"


async def test_a_rollback_goes_before_heavy_work_and_outlives_its_caller_and_the_manager(nats_server, tmp_path):
    quantizing, may_deploy = asyncio.Event(), asyncio.Event()
    may_deploy.set()

    async def quantize(job):
        async with job.turn(exclusive=False):
            if job.id == "big_v1":
                quantizing.set()
                await asyncio.Event().wait()
        return await succeed(job)

    async def slow_deploy(job):
        await may_deploy.wait()
        return await succeed(job)

    async def stress(job):
        async with job.turn(exclusive=True):
            return await succeed(job)

    async with open_yard(nats_server.url, tmp_path, take_turns=True) as yard:
        yard.start_workers(quantize=quantize, deploy=slow_deploy, stress=stress)
        good, bad = await deploy(yard), await deploy(yard)
        for name, target in itertools.product(("bot", "twin"), (good, bad)):
            await point(yard, target, name)
        await yard.ask(good, "deactivate")
        await yard.submit(model_name="big")
        await quantizing.wait()
        may_deploy.clear()
        assert [await roll_back(yard, good, bad, name) for name in ("bot", "twin")] == [None, None]
        assert (await alias(yard)).target == bad
        await yard.stop(yard.manager)
        may_deploy.set()
        await yard.start_manager()
        record = await yard.until(good, lambda record: not record.urgent)
        assert (record.aliases, (await alias(yard)).target, (await alias(yard)).actor) == (["bot", "twin"], good, "ops")


async def test_a_rollback_is_called_off_when_its_redeploy_is(yard):
    async def deploy_once(job):
        return await (succeed(job) if job.generation == 1 else asyncio.Event().wait())

    yard.start_workers(deploy=deploy_once)
    good, bad = await deploy(yard), await deploy(yard)
    await point(yard, good)
    await point(yard, bad)
    await yard.ask(good, "deactivate")
    await roll_back(yard, good, bad)
    await yard.ask(good, "deactivate")
    assert not (await yard.settled(good, "inactive")).urgent
    assert [event["code"] for event in await yard.events("modelyard.alias.rejected.*")] == ["redeploy_failed"]
