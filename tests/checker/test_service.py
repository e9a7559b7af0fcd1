"""The checker's handlers under the real manager, on a real bus."""

import threading

import pytest

from modelyard._domain import events
from modelyard_checker.service import make_router
from modelyard_checker.settings import CheckerSettings
from tests.manager.test_aliases import point, roll_back
from tests.support.daemons import free_ports
from tests.support.models import tiny_model


def ready_at(event, url):
    async def deploy(job):
        return event(url=url.removesuffix("/v1"))

    return deploy


def start_checker(yard, url, twin_url=None):
    settings = CheckerSettings(stress_requests=3, profile_concurrency="1", profile_requests=2, profile_shapes="9:5")
    deploy, deploy_twin = ready_at(events.ServiceReady, url), ready_at(events.ProfilerReady, twin_url or url)
    yard.start_workers("quantizer", "deployer", "scorer", deploy=deploy, deploy_twin=deploy_twin)
    yard.start("checker", make_router(settings).serve)


async def test_stress_goes_to_the_model_and_the_profile_only_to_its_twin(yard, serve):
    model, twin = serve(), serve()
    start_checker(yard, model.url, twin.url)
    submitted = await yard.submit(reward_repo="acme/reward", generation_params={"best_of": 4})
    verdicts = (await yard.settled(submitted, "deployed")).verdicts
    assert (verdicts["stress"].requests, len(model.bodies)) == (3, 3)
    assert (verdicts["profile"].outcome, verdicts["profile"].levels[0]["requests"]) == ("passed", 2)
    assert {body["best_of"] for body in twin.bodies} == {1}


async def test_the_submissions_gate_fails_a_model_that_drops_a_request(yard, serve):
    start_checker(yard, serve(fault={0: 500}.get, answer=lambda *_: {}).url)
    record = await yard.settled(await yard.submit(), "failed")
    assert (record.failure.kind, record.failure.stage, record.verdicts["stress"].failed) == ("gate", "stress", 1)


async def test_a_server_that_is_down_is_waited_for_at_its_new_address(yard, serve):
    start_checker(yard, f"http://127.0.0.1:{free_ports(1)[0]}")
    submitted = await yard.submit(profile=False)
    await yard.until(submitted, lambda record: record.waiting and "come back" in record.waiting.reason)
    await yard.publish(submitted, events.HealthChanged(health="ok", url=serve().url.removesuffix("/v1"), restarts=1), 1)
    assert (await yard.settled(submitted, "deployed")).verdicts["stress"].failed == 0


async def test_a_restart_during_the_check_earns_another_attempt_and_not_a_verdict(yard, serve):
    restarted = threading.Event()
    broken = serve(fault=lambda _: "cut off", before=lambda _: restarted.wait(60))
    start_checker(yard, broken.url)
    submitted = await yard.submit(profile=False)
    await yard.until(submitted, lambda _: broken.bodies)
    await yard.publish(submitted, events.HealthChanged(health="ok", url=serve().url.removesuffix("/v1"), restarts=1), 1)
    await yard.until(submitted, lambda record: record.restarts)
    restarted.set()
    assert (await yard.settled(submitted, "deployed")).verdicts["stress"].failed == 0


@pytest.mark.parametrize("check", ["stress", "profile"])
async def test_an_engine_that_died_unnoticed_by_its_server_earns_another_attempt(yard, serve, check):
    """The server still lists its model, and no restart is on record."""

    def fault(_):
        return None if any(not body.get("stream") for body in dying.bodies[:-1]) else 503

    dying, healthy = serve(fault=fault), serve()
    start_checker(yard, *((dying.url, healthy.url) if check == "stress" else (healthy.url, dying.url)))
    record = await yard.settled(await yard.submit(), "deployed")
    assert record.verdicts[check].outcome == "passed"


@pytest.mark.slow
def test_a_real_model_with_tight_limits_and_a_newline_as_its_stopping_word_is_checked_and_profiled(stack, tmp_path):
    params = {"max_input_tokens": 40, "stopping_words": ["\n"]}
    model = tiny_model(tmp_path / "cramped", max_position_embeddings=64)
    record = stack.deploy(model, project="checker", generation_params=params, profile=True)
    stack.cli("teardown", record.id, "--wait", check=True)
    [level] = record.verdicts["profile"].levels
    assert record.verdicts["stress"].failed == 0
    assert record.verdicts["safety"].score == 0  # Not one persona fits, and a failed reply is never safe.
    assert (level["shape"], level["input_tokens"], level["output_tokens"], level["failed"]) == ("16:4", 16, 4, 0)


async def test_a_rollback_is_not_held_to_the_latency_gate(yard, serve):
    start_checker(yard, serve().url)
    old, new = [await yard.submit(profile=False, gates={"max_p90_latency": 60}) for _ in range(2)]
    for model in (old, new):
        assert (await yard.settled(model, "deployed")).verdicts["stress"].notes == []
        await point(yard, model)
    await yard.ask(old, "deactivate")
    await yard.settled(old, "inactive")
    await roll_back(yard, old, expected=new)
    record = await yard.settled(old, "deployed")
    assert "max_p90_latency" in record.verdicts["stress"].notes[0]
