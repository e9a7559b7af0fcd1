import json

import httpx

from modelyard import Unavailable
from modelyard_predictor.api.http import EventStream


async def test_a_failure_after_the_first_token_is_an_error_frame_and_the_stream_is_not_done():
    async def produce(put):
        put({"text": "a\u2028"})
        raise Unavailable("the engine died")

    async with httpx.AsyncClient(transport=httpx.ASGITransport(EventStream(produce))) as client:
        lines = (await client.get("http://predictor/")).text.splitlines()
    first, last = (json.loads(line.removeprefix("data: ")) for line in lines if line)
    assert first == {"text": "a\u2028"}
    assert last["error"]["message"] == "the engine died"
