"""What a score keeps that is too large for one message: its checkpoints, and its replies."""

import random

import pytest

from modelyard import NotFound, Unavailable
from modelyard._domain.replies import GradedReply
from modelyard._inference.checkpoint import Checkpoint
from modelyard._runtime.settings import Settings
from modelyard._store.data import SUBMISSIONS, open_data_store, submission_prefix
from modelyard._store.replies import read_replies, write_replies
from modelyard.verdicts import SafetyVerdict
from modelyard_quantizer.storage.data import remove_data, sweep_data
from modelyard_scorer.keeping import keep_replies
from tests.support.yard import succeed, verdict

REPLY = GradedReply(row=0, category="games", prompt="Hi\n", reply="Two\r\nlines\u2028", score=1)


@pytest.fixture(params=["folder", "s3"])
def settings(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("minio")
    return Settings(home=tmp_path)


def stored(store, submission_id):
    return [GradedReply.model_validate_json(line) for line in read_replies(store, submission_id, "safety")]


def test_replies_come_back_in_order_and_go_with_their_submission_alone(settings):
    store, many = open_data_store(settings, "ours"), [REPLY.model_copy(update={"row": row}) for row in range(600)]
    with pytest.raises(NotFound):
        stored(store, "x_v1")
    write_replies(store, "x_v1", "safety", [REPLY] * 700)
    for submission_id in ("x_v1", "x_v10"):
        write_replies(store, submission_id, "safety", many)
    assert stored(store, "x_v1") == many
    if settings.store == "s3":
        assert open_data_store(settings, "theirs").names(SUBMISSIONS) == []
    store.delete(submission_prefix("x_v1"))
    assert store.names(SUBMISSIONS) == ["x_v10"]


async def test_results_of_any_size_outlast_an_attempt(yard):
    noise, found = random.Random(0), []
    additions = [["small"], [noise.randbytes(1_500_000).hex()], ["a", "b"]]

    async def safety(job):
        checkpoint = Checkpoint(job, "plan", str)
        found.append((await checkpoint.load(), await Checkpoint(job, "another plan", str).load()))
        if job.attempt > 1:
            return verdict("safety", "measured")
        for addition in additions:
            await checkpoint.extend(addition)
        raise Unavailable("the model server went down")

    yard.start_workers(safety=safety)
    await yard.settled(await yard.submit(profile=False), "deployed")
    assert found == [([], []), ([each for addition in additions for each in addition], [])]


async def test_replies_outlast_a_failed_gate_but_not_teardown_and_a_broken_store_only_warns(yard):
    async def safety(job):
        failed = SafetyVerdict(outcome="failed", score=0)
        await keep_replies(job, failed, [REPLY])
        return verdict("safety", **failed.model_dump())

    async def remove(job):
        await remove_data(job)
        return await succeed(job)

    yard.start_workers(safety=safety, remove_model=remove)
    store, gates = open_data_store(yard.settings, ""), {"min_family_friendly": 0.5}
    record = await yard.settled(await yard.submit(gates=gates), "failed")
    await sweep_data(yard.bus, yard.settings)
    assert (record.verdicts["safety"].stored_replies, stored(store, record.id)) == (1, [REPLY])

    await yard.ask(record.id, "teardown")
    await yard.settled(record.id, "torndown")
    assert store.names(SUBMISSIONS) == []
    write_replies(store, record.id, "safety", [REPLY])
    await sweep_data(yard.bus, yard.settings)
    assert store.names(SUBMISSIONS) == []

    (folder := yard.settings.home / "data" / SUBMISSIONS).rmdir()
    folder.touch()
    unkept = (await yard.settled(await yard.submit(gates=gates), "failed")).verdicts["safety"]
    assert (unkept.score, unkept.stored_replies) == (0, None) and "could not be kept" in unkept.warnings[0]
