import json
import re
from itertools import islice

import pytest
from httpx_sse import connect_sse

from modelyard import InvalidInput
from modelyard._bus.topology import log_subject, progress_subject
from tests.support.waiting import until


def frames(gateway, path, **headers):
    with connect_sse(gateway.http, "GET", path, headers=headers) as source:
        yield from source.iter_sse()


def test_a_submissions_events_start_at_its_first_and_go_on_live(gateway):
    id = gateway.deploy()
    statuses = (event.data["status"] for event in gateway.client.events(id, type="status.changed"))
    assert list(islice(statuses, 2)) == ["pending", "deployed"]
    gateway.client.teardown(id)
    assert next(statuses) == "torndown"


def test_everyones_events_start_from_now_and_say_where_that_is(gateway, deployed):
    stream = frames(gateway, "/events?type=submission.*")
    start = next(stream)
    id = gateway.deploy()
    first = next(frame for frame in stream if frame.data)
    assert (first.event, first.json()["submission_id"]) == ("submission.accepted", id)
    assert 0 < int(start.id) < int(first.id)


def test_a_stream_resumes_right_after_the_last_event_id(gateway, deployed):
    path = f"/events?submission={deployed}&follow=false&after=0"
    whole = [frame.id for frame in frames(gateway, path) if frame.data]
    rest = [frame.id for frame in frames(gateway, path, **{"Last-Event-ID": whole[2]}) if frame.data]
    assert rest == whole[3:] != []


def test_progress_is_shown_live_to_those_who_ask(site, gateway):
    id = gateway.deploy()
    events = gateway.client.events(id, type="status.changed", progress=True)
    next(events)
    site.call(site.yard.bus.tell, progress_subject(id), json.dumps({"submission_id": id, "done": 3}).encode())
    assert next(event for event in events if event.type == "progress").data["done"] == 3


def test_junk_on_the_bus_does_not_break_a_stream(site, gateway):
    id = gateway.deploy()
    site.call(site.yard.bus.append, f"modelyard.some.junk.{id}", b"\n\nevent: forged\ndata: \xff")
    assert [event.data for event in gateway.client.events(id, type="some.*", follow=False)] == [
        {"type": "some.junk", "submission_id": id}
    ]


def test_logs_end_after_what_is_stored_unless_followed(site, gateway):
    id = gateway.deploy()

    def log(text):
        site.call(site.yard.bus.append, log_subject(id), json.dumps({"event": text}).encode())

    log("one\ntwo")
    assert list(gateway.client.logs(id)) == [{"event": "one\ntwo"}]
    followed = gateway.client.logs(id, follow=True)
    next(followed)
    log("three")
    assert next(followed) == {"event": "three"}


def test_an_event_type_cannot_reach_other_subjects(gateway):
    with pytest.raises(InvalidInput, match="type"):
        next(gateway.client.events(type="submission.>"))


def test_a_misspelt_filter_is_refused_by_name(gateway):
    with pytest.raises(InvalidInput, match="submision: unknown key"):
        gateway.client.request("GET", "/events", params={"submision": "x_v1", "follow": False})


def test_streams_that_were_left_free_their_places(gateway, deployed):
    def open_streams():
        return float(re.search(r'gateway_open\{kind="streams"\} (\S+)', gateway.http.get("/metrics").text)[1])

    streams = [gateway.client.events(deployed, progress=True) for _ in range(3)]
    for stream in streams:
        next(stream)
    assert open_streams() >= 3
    for stream in streams:
        stream.close()
    until(lambda: open_streams() == 0)
    assert "Traceback" not in gateway.log.read_text()


def test_the_api_docs_load_nothing_from_outside(gateway):
    nobody = gateway.http_with(None)
    page = nobody.get("/docs").text
    assert "://" not in page
    assert '"validatorUrl": null' in page
    assert [nobody.get(link).status_code for link in re.findall(r'(?:src|href)="([^"]+)"', page)] == [200] * 3
