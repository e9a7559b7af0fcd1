"""What a user's own service imports."""

import json
import re
import subprocess
import sys
from pathlib import Path

from modelyard import events
from modelyard._domain.events import AliasRequested, HealthChanged
from modelyard.events import PUBLIC_EVENTS, public_type
from tests.support.yard import verdict

ROOT = Path(__file__).parents[2]


def typed(subject, body):
    _, noun, verb, *_ = subject.split(".")
    kind = public_type(f"{noun}.{verb}")
    return kind and kind.model_validate(body)


async def test_every_public_event_has_a_type_that_reads_it(yard):
    yard.start_workers()
    await yard.try_submit(model_repo="")
    await yard.ask("absent_v1", "pin")
    id = await yard.submit(gates={"require": ["mine"]}, profile=False)
    await yard.until(id, lambda record: record.stage == "evaluate")
    await yard.ask(id, verdict("mine", accuracy=0.9))
    await yard.publish(id, HealthChanged(health="ok"), 1)
    await yard.ask(id, AliasRequested(name="live"))
    canary = (await yard.settled(await yard.submit(), "deployed")).id
    for request in ({"percent": 5}, {"percent": 9}, {"abort": True}, {"percent": 5}, {"promote": True}):
        await yard.ask(canary, AliasRequested(name="live", **request))
    await yard.ask(canary, AliasRequested(name="live", remove=True))
    await yard.ask(id, "teardown")
    other = await yard.submit()
    await yard.ask(other, "teardown")
    await yard.settled(other, "torndown")

    seen = {}
    for type in PUBLIC_EVENTS:
        for body in await yard.events(f"modelyard.{type}.*"):
            seen.setdefault(type, []).append(typed(f"modelyard.{type}", body))

    # Only a worker in trouble sends those two.
    missing = set(events.__all__) - {each[0].__class__.__name__ for each in seen.values()}
    assert missing <= {"StageFailed", "StageWaiting"}
    [started] = seen["evaluation.started"]
    assert (started.submission_id, started.generation, started.verdicts) == (id, 1, ["mine"])
    assert started.time.tzinfo
    assert [event.accuracy for event in seen["verdict.*"] if event.get("accuracy")] == [0.9]


def test_the_types_read_what_the_first_release_stored():
    stored = map(json.loads, (ROOT / "tests/formats/v1/streams.jsonl").read_text().splitlines())
    read = [typed(line["subject"], line["body"]) for line in stored if line["subject"].startswith("modelyard.")]

    assert {events.ServiceReady, events.StageFailed, events.SubmissionAccepted} <= set(map(type, read))


def test_the_events_page_names_every_public_type():
    assert set(events.__all__) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/events.md").read_text()))


def test_a_gate_needs_no_torch_and_in_a_bare_install_says_what_to_install():
    program = """
import sys
sys.modules["nats"] = None
from modelyard import *
import modelyard.events
try:
    Gate("mine")
except ImportError as error:
    print(error)
del sys.modules["nats"]
Gate("mine")
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, "")
    assert "pip install 'modelyard[bus]'" in result.stdout
