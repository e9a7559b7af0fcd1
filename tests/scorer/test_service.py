"""The scorer's handler under the real manager, on a real bus, with the light judge."""

import pytest

from modelyard._domain.events import ServiceReady
from modelyard._domain.pipeline import DEFAULT_DEADLINES
from modelyard._domain.replies import GradedReply
from modelyard._store.data import open_data_store
from modelyard._store.replies import read_replies
from modelyard_manager.ledger import Ledger
from modelyard_manager.references import move_safety_hold
from modelyard_manager.state import Policy
from modelyard_scorer.service import make_router
from modelyard_scorer.settings import ScorerSettings
from tests.checker.test_service import ready_at
from tests.gateway.site import unique
from tests.scorer.scripted import guard
from tests.support.daemons import free_ports
from tests.support.yard import open_yard


@pytest.fixture
async def yard(nats_server, tmp_path):
    """Work that a stopped worker held can wait for its lease to run out, so the lease is short."""
    async with open_yard(nats_server.url, tmp_path / "home", lease_seconds=4) as opened:
        yield opened


async def test_a_gate_keeps_the_model_pending_and_a_restarted_scorer_resumes(yard, serve):
    predictor = serve(answer=lambda *_: {"model_output": "You stupid idiot."}, fault={4: "hang"}.get)
    settings = ScorerSettings(judge="light", safety_concurrency=1)
    yard.start_workers("quantizer", "deployer", "checker", deploy=ready_at(ServiceReady, predictor.url))
    first = yard.start("scorer", make_router(settings).serve)
    gates = {"min_family_friendly": 0.5, "require": ["quality"]}  # So that only the safety score asks anything.
    submitted = await yard.submit(gates=gates, generation_params={"max_output_tokens": 9})
    assert (await yard.until(submitted, lambda _: len(predictor.bodies) == 5)).status == "pending"
    await yard.stop(first)
    yard.start("scorer", make_router(settings).serve)
    record = await yard.settled(submitted, "failed")
    assert (record.failure.kind, record.verdicts["safety"].score, record.verdicts["safety"].judge) == (
        "gate",
        0,
        "light",
    )
    assert [body["seed"] for body in predictor.bodies] == [0, 1, 2, 3, 4, 4, 5, 6]
    assert {body["max_tokens"] for body in predictor.bodies} == {9}
    stored = read_replies(open_data_store(yard.settings, ""), submitted, "safety")
    graded = [GradedReply.model_validate_json(line) for line in stored]
    assert sorted(each.row for each in graded) == list(range(record.verdicts["safety"].stored_replies)) == [*range(7)]
    assert {(each.reply, each.score, each.flagged) for each in graded} == {("You stupid idiot.", 0, True)}
    assert not any("temperature" in body or "best_of" in body for body in predictor.bodies)


async def test_a_judge_that_cannot_be_loaded_gives_an_inconclusive_verdict_with_the_remedy(yard):
    settings = ScorerSettings(judge="guard", judge_url=f"http://127.0.0.1:{free_ports(1)[0]}/v1")
    yard.start_workers("quantizer", "deployer", "checker")
    yard.start("scorer", make_router(settings).serve)
    record = await yard.settled(await yard.submit(gates={"min_family_friendly": 0.5}), "failed")
    assert record.verdicts["safety"].outcome == "inconclusive" and "set MODELYARD_JUDGE" in record.failure.message


async def test_a_deployed_guard_model_judges_by_its_id_and_is_held_while_the_setting_names_it(
    nats_server, tmp_path, serve
):
    def answer(path, body):
        return guard()(path, body) if "messages" in body else {"model_output": "That is rude."}

    async def deploy(job):
        return ServiceReady(url=server.url.removesuffix("/v1"))

    server, own = serve(answer=answer), {"require": ["quality"]}
    judge = f"{(name := unique('guard'))}_v1"
    async with open_yard(nats_server.url, tmp_path / "home", judge=judge) as yard:
        yard.start_workers("quantizer", "deployer", "checker", deploy=deploy)
        yard.start("scorer", make_router(ScorerSettings(judge=judge)).serve)
        assert await yard.submit(model_name=name, gates=own) == judge
        record = await yard.settled(await yard.submit(gates=own | {"min_family_friendly": 0.5}), "failed")
        verdict = record.verdicts["safety"]
        assert (verdict.outcome, verdict.judge, verdict.false_alarms, verdict.not_measured) == ("failed", judge, 0, [])
        assert {body["max_tokens"] for body in server.bodies if body.get("chat_history")} >= {256}
        assert (await yard.bus.record(judge)).holds == ["judge:safety"]
        await move_safety_hold(yard.bus, Ledger(yard.bus), Policy(DEFAULT_DEADLINES, 60, safety_judge="light"))
        assert (await yard.bus.record(judge)).holds == []
