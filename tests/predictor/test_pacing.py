"""A stream that gathers its events into fewer writes."""

import asyncio

import pytest

from modelyard._domain.usage import UsageReport
from modelyard_predictor.api import http


@pytest.mark.parametrize(("is_paced", "events_in_writes"), [(True, [1, 4]), (False, [1, 1, 1, 1, 1])])
async def test_the_first_event_and_the_end_never_wait_for_the_pause(monkeypatch, is_paced, events_in_writes):
    monkeypatch.setattr(http, "_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(http, "_LONGEST_PAUSE_SECONDS", 3600)
    bodies = []

    async def produce(put):
        for number in range(5):
            put({"number": number})
            await asyncio.sleep(0.001)
            while not bodies:
                await asyncio.sleep(0.001)
        return UsageReport(1)

    async def send(message):
        if "body" in message:
            bodies.append(message["body"])

    await http.EventStream(produce, is_paced=is_paced)({}, None, send)
    assert [count for body in bodies if (count := body.count(b'"number"'))] == events_in_writes
    assert bodies[-1].endswith(b"data: [DONE]\n\n")
