"""The whole pipeline as seen by someone who has only a NATS client."""

import asyncio
import json

import nats
import pytest

from tests.support.stack import files_of, processes_of
from tests.support.waiting import eventually


class Onlooker:
    def __init__(self, connection):
        self.connection, self.seen = connection, []

    async def receive(self, message):
        _, noun, verb, _ = message.subject.split(".")
        self.seen.append((f"{noun}.{verb}", json.loads(message.data), message.headers))

    async def submit(self, **submission):
        await self.connection.publish("modelyard.submission.requested", json.dumps(submission).encode())
        return (await self.hears("submission.accepted", request_id=submission["request_id"]))["submission_id"]

    async def hears(self, wanted, **fields):
        async def find():
            return next(
                (body for kind, body, _ in self.seen if kind == wanted and fields.items() <= body.items()), None
            )

        return await eventually(find, 240)

    def history(self, submission_id):
        return [(kind, body) for kind, body, _ in self.seen if body.get("submission_id") == submission_id]


@pytest.fixture
async def onlooker(stack):
    async with await nats.connect(stack.nats_url) as connection:
        watching = Onlooker(connection)
        await connection.subscribe("modelyard.*.*.*", cb=watching.receive)
        yield watching


def servers_of(stack, submission_id):
    return [
        process
        for process in processes_of(stack.home)
        if submission_id in process.environ().get("MODELYARD_PREDICTOR_SPEC", "")
    ]


async def test_a_real_model_goes_from_submission_to_teardown_and_knows_the_capital_of_france(stack, onlooker):
    submission_id = await onlooker.submit(model_repo="HuggingFaceTB/SmolLM2-135M-Instruct", request_id="real")
    ours = {"submission_id": submission_id}
    for name in ("fidelity", "stress", "safety", "profile"):
        assert (await onlooker.hears(f"verdict.{name}", **ours))["outcome"] == (
            "measured" if name == "safety" else "passed"
        )
    assert (await onlooker.hears("verdict.quality", **ours))["score"] > 0
    assert 1.0 < stack.client.get(submission_id).artifact.bits_per_byte < 1.2
    await onlooker.hears("profiler.removed", **ours)
    question = "What is the capital of France?"
    assert "Paris" in await asyncio.to_thread(stack.client.chat, submission_id, question, temperature=0, max_tokens=20)
    assert servers_of(stack, submission_id)
    assert files_of(stack.home, submission_id)

    await onlooker.connection.publish(f"modelyard.teardown.requested.{submission_id}", b"{}")
    await onlooker.hears("status.changed", status="torndown", **ours)
    assert (servers_of(stack, submission_id), files_of(stack.home, submission_id)) == ([], [])
    history = onlooker.history(submission_id)
    statuses = [body["status"] for kind, body in history if kind == "status.changed"]
    assert statuses == ["pending", "deployed", "torndown"]
    milestones = [
        "model.ready",
        "service.ready",
        "verdict.stress",
        "verdict.safety",
        "service.removed",
        "model.removed",
    ]
    assert [kind for kind, _ in history if kind in milestones] == milestones
    assert all(body["generation"] == 1 and body["time"] for _, body in history)
    headers = next(headers for kind, _, headers in onlooker.seen if kind == "model.ready")
    assert (headers["ce-specversion"], headers["ce-type"]) == ("1.0", "modelyard.model.ready")


async def test_bad_input_names_its_cause_and_leaves_nothing_and_the_next_submission_works(
    stack, onlooker, tmp_path, tiny_llama
):
    await onlooker.connection.publish("modelyard.submission.requested", b"\x89PNG")
    assert "not JSON" in (await onlooker.hears("submission.rejected", code="not_json"))["reasons"][0]
    for folder, cause in [(tmp_path, "config.json"), (tmp_path / "absent", "absent")]:
        submission_id = await onlooker.submit(model_repo=str(folder), request_id=cause)
        failed = await onlooker.hears("status.changed", submission_id=submission_id, status="failed")
        assert cause in failed["reason"]
        await onlooker.hears("model.removed", submission_id=submission_id, cause="failure")
        assert files_of(stack.home, submission_id) == []
    good = await onlooker.submit(model_repo=str(tiny_llama), request_id="good", after_checks="park")
    await onlooker.hears("status.changed", submission_id=good, status="inactive")
    assert (tiny_llama / "config.json").exists()
    stack.client.teardown(good)
