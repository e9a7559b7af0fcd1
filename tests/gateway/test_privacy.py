"""Calibration text is for its owner and admins alone, and only until teardown."""

import json

import pytest

from modelyard import InvalidInput
from modelyard._bus.topology import BUCKETS, STREAMS
from tests.gateway.site import unique


def submission(text, **fields):
    return {"model_repo": "acme/tiny", "quantization": {"scheme": "w4", "calibration_text": text}, **fields}


def streams_that_hold(site, text):
    async def search():
        streams = [*STREAMS, *(bucket.stream for bucket in BUCKETS)]
        return {
            stream.name
            for stream in streams
            async for stored in site.yard.bus.all_of(stream, ">")
            if text.encode() in stored.data
        }

    return site.call(search)


def test_only_its_owner_and_admins_read_it_and_teardown_removes_it(site, gateway):
    text, project = unique("secret"), unique()
    owner = gateway.client_with(gateway.key("developer"))
    body = submission(text, project=project, request_id="r1", gates={"require": ["mine"]})
    id = owner.submit(body).id
    assert owner.submit(body).id == id
    for reader in (owner, gateway.client):
        [listed] = reader.list(project=project)
        assert {record.submission.quantization.calibration_text for record in (listed, reader.get(id))} == {text}
    for role in ("developer", "evaluator"):
        http = gateway.http_with(gateway.key(role))
        paths = [f"/submissions/{id}", f"/submissions?project={project}", f"/events?submission={id}&follow=false"]
        replies = [http.get(path) for path in paths]
        if role == "evaluator":
            replies.append(http.post(f"/submissions/{id}/verdicts/mine", json={"outcome": "passed"}))
        assert all(id in reply.text and text not in reply.text for reply in replies)
    owner.teardown(id)
    assert owner.wait(id).status == "torndown"
    assert streams_that_hold(site, text) == set()


def test_a_rejected_submission_leaves_none_behind(site, gateway):
    text = unique("secret")
    with pytest.raises(InvalidInput, match="is not defined"):
        gateway.client.submit(submission(text, serving={"class": "none-such"}))
    assert streams_that_hold(site, text) == set()


def test_an_event_of_the_first_release_hides_it_and_goes_at_teardown(site, gateway):
    text = unique("secret")
    id = gateway.deploy(**submission(text))
    accepted = json.dumps({"submission": submission(text)}).encode()
    site.call(site.yard.bus.append, f"modelyard.submission.accepted.{id}", accepted)
    events = gateway.client.events(id, type="submission.accepted", follow=False)
    assert [event.data["submission"]["quantization"]["calibration_text"] for event in events] == [None, None]
    gateway.client.teardown(id)
    gateway.client.wait(id)
    assert streams_that_hold(site, text) == set()
