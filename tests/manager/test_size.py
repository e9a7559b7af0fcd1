"""No record outgrows its NATS message."""

import pytest
from structlog.testing import capture_logs

from modelyard._domain.events import ActionRequested, ModelReady
from modelyard._domain.pipeline import Task
from modelyard._domain.submission import MAX_VERDICT_BYTES
from tests.manager.simulation import Simulation
from tests.support.nats import NatsServer
from tests.support.yard import ARTIFACT, open_yard, verdict

# Each of these characters takes six bytes of JSON.
LONGEST_REASON = "\x01" * 2000


async def test_the_largest_record_still_takes_requests_and_its_whole_history_stays_readable(yard):
    yard.start_workers()
    names = [f"gate-{number}" for number in range(16)]
    quantization = {"scheme": "w4", "calibration_text": "x" * 250_000}
    submission_id = await yard.submit(quantization=quantization, gates={"require": names}, profile=False)
    for name in names:
        assert (await yard.ask(submission_id, verdict(name, log="x" * (MAX_VERDICT_BYTES - 100)))).code is None
    await yard.settled(submission_id, "deployed")
    for action, status in [("deactivate", "inactive"), ("redeploy", "deployed")] * 4:
        assert (await yard.ask(submission_id, ActionRequested(action=action, reason=LONGEST_REASON))).code is None
        record = await yard.settled(submission_id, status)
    changes = [event["status"] for event in await yard.events(f"modelyard.status.changed.{submission_id}")]
    assert changes == ["pending", "deployed", *["inactive", "deployed"] * 4]
    assert ([entry.status for entry in record.history], record.history_omitted) == (changes[:1] + changes[-2:], 7)


def test_a_record_stops_growing_however_long_its_history():
    model = Simulation(profile=False)
    for _ in range(100):
        for action in ("deactivate", "retry", "redeploy"):
            model.send(ActionRequested(action=action, reason=LONGEST_REASON))
    assert len(model.state.model_dump_json()) < 100_000
    assert len(model.state.history) + model.state.history_omitted == 202


@pytest.mark.parametrize(
    ("task", "result", "status"),
    [
        (Task.QUANTIZE, ModelReady(artifact=ARTIFACT.model_copy(update={"notes": ["x" * 900_000]})), "failed"),
        (Task.PROFILE, verdict("profile", levels="x" * 900_000), "deployed"),
    ],
)
def test_a_result_that_would_not_fit_ends_its_stage_with_that_cause(task, result, status):
    state = Simulation({task: [result]}).state
    cause = state.failure.message if state.failure else state.verdicts["profile"].reason
    assert (state.status, "would take the record over" in cause) == (status, True)


async def test_what_nats_can_never_take_is_refused_and_logged_rather_than_tried_for_ever(tmp_path):
    async def quantize(job):
        return ModelReady(artifact=ARTIFACT.model_copy(update={"notes": ["x" * 40_000]}))

    config = tmp_path / "small.conf"
    config.write_text("max_payload: 32768")
    with NatsServer(tmp_path / "nats", "-c", config) as server, capture_logs() as lines:
        async with open_yard(server.url, tmp_path, max_attempts=1) as yard:
            answer = await yard.try_submit(quantization={"scheme": "w4", "calibration_text": "x" * 30_000})
            yard.start_workers(quantize=quantize)
            failure = (await yard.settled(await yard.submit(), "failed")).failure
    assert (answer.code, failure.code) == ("internal_error", "too_large")
    assert "gave up on a request" in [line["event"] for line in lines]
