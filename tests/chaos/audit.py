"""What must hold once the faults are over and every submission is torn down."""

from collections import Counter
from pathlib import Path

from modelyard._bus.connection import patiently
from modelyard._bus.topology import EVENTS
from tests.support.yard import Yard


async def audit(stack, users) -> Counter:
    """Returns what came after `pending`, and how often."""
    yard = Yard(None, users.bus)
    accepted = await patiently(lambda: yard.events("modelyard.submission.accepted.*"))
    requests = [f"request-{number + 1}" for number in range(users.requests)]
    assert sorted(event["request_id"] for event in accepted) == sorted(requests)
    assert sorted(event["submission_id"] for event in accepted) == sorted(users.ids)
    announced = await patiently(lambda: yard.events("modelyard.status.changed.*"))
    outcomes = Counter()
    for submission_id in users.ids:
        record = await yard.settled(submission_id, "torndown")
        changes = [(each["previous"], each["status"]) for each in announced if each["submission_id"] == submission_id]
        statuses = [entry.status for entry in record.history]
        assert changes == list(zip([None, *statuses], statuses, strict=False)), submission_id
        assert "failed" not in statuses, record.history
        outcomes[statuses[1]] += 1
    for lapse in users.lapses:
        await patiently(lambda lapse=lapse: _assert_no_result_without_a_lease(users.bus, *lapse))
    assert leftovers(stack) == [], f"left behind: {leftovers(stack)}"
    return outcomes


async def _assert_no_result_without_a_lease(bus, submission_id, result_type, position):
    result, start = [
        await bus.first_from(EVENTS, f"modelyard.{type}.{submission_id}", position + 1)
        for type in (result_type, "stage.started")
    ]
    is_from_a_new_attempt = not result or (start and start.seq < result.seq)
    assert is_from_a_new_attempt, f"a worker whose lease had run out sent {result_type} for {submission_id}"


def leftovers(stack):
    places = ("artifacts/**/*-v*", "scratch/*", "run/servers/*", "cache/*/*")
    sockets = Path(stack.env["TMPDIR"]).rglob("modelyard-*")  # Where predictors keep their engines' sockets.
    return [*(path for place in places for path in stack.home.glob(place)), *sockets, *stack.processes("predictor")]
