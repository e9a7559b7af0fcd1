"""Samples of format version 1, with fields from a later release added. test_release.py opens a whole home."""

import json
from pathlib import Path

from modelyard._bus.connection import connect
from modelyard._bus.envelope import SUBMIT_SUBJECT, decode
from modelyard._bus.topology import ALIASES, RECORDS
from modelyard._domain.record import Alias, Record, utc_now
from modelyard._store.manifest import Manifest
from modelyard_gateway.keys import Keys
from modelyard_gateway.mirror import Impatience
from modelyard_manager.declare import declare
from modelyard_manager.settings import ManagerSettings
from tests.support.yard import open_yard

SAMPLES = Path(__file__).parent / "v1"
STORED = [json.loads(line) for line in (SAMPLES / "streams.jsonl").read_text().splitlines()]
FROM_THE_FUTURE = {"a_later_field": {"with": ["anything"]}}


def stored(prefix):
    return [message for message in STORED if message["subject"].startswith(prefix)]


def holds(whole, part):
    """Whether every stored value is still there. A later release may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_every_event_opens_whole():
    events = [message for message in stored("modelyard.") if message["subject"] != SUBMIT_SUBJECT]
    assert len(events) > 30
    for event in events:
        message = decode(event["subject"], json.dumps(event["body"] | FROM_THE_FUTURE).encode(), 1, utc_now())
        assert holds(json.loads(message.body()), {key: value for key, value in event["body"].items() if key != "time"})


def test_a_record_opens_whole():
    for sample in (message["body"] for message in stored(RECORDS.subject(""))):
        record = Record.model_validate(sample | FROM_THE_FUTURE).model_dump(mode="json")
        assert holds(record, {key: value for key, value in sample.items() if key in Record.model_fields})


def test_a_manifest_opens_whole():
    sample = json.loads((SAMPLES / "manifest.json").read_text())
    assert holds(Manifest.model_validate(sample | FROM_THE_FUTURE).model_dump(mode="json"), sample)


async def test_lost_records_are_rebuilt_from_decisions_with_unknown_fields(nats_server, tmp_path):
    settings = ManagerSettings(nats_url=nats_server.url)
    async with connect("restore", settings) as bus:
        await declare(bus, settings)
        for message in STORED:
            if not message["subject"].startswith(RECORDS.subject("")):
                later = {} if message["subject"] == SUBMIT_SUBJECT else FROM_THE_FUTURE
                # Message ids name positions, which are new here. They would block writes for the duplicate window.
                headers = {name: value for name, value in message["headers"].items() if name != "Nats-Msg-Id"}
                await bus.append(message["subject"], json.dumps(message["body"] | later).encode(), headers=headers)

    async with open_yard(nats_server.url, tmp_path) as yard:
        assert await yard.submit(**stored(SUBMIT_SUBJECT)[0]["body"]) == "tiny_v1"
        assert await yard.submit(model_name="tiny") == "tiny_v2"
        for sample in (message["body"] for message in stored(RECORDS.subject(""))):
            record = (await yard.bus.record(sample["id"])).public().model_dump(mode="json")
            assert holds(record, {key: value for key, value in sample.items() if key in Record.model_fields})
        assert Alias.model_validate_json((await yard.bus.get(ALIASES, "bot")).data).target == "tiny_v1"
        key = await Keys(yard.bus, Impatience(), None).verify((SAMPLES / "sample-key.txt").read_text().strip())
        assert (key.name, key.role) == ("ci", "developer")

        yard.start_workers()
        for submission_id, action in [("tiny_v1", "redeploy"), ("absent_v1", "retry")]:
            assert (await yard.ask(submission_id, action)).code is None
            assert (await yard.settled(submission_id, "deployed")).generation == 2
