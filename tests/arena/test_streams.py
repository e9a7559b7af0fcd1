"""Battles as an app holds them: streamed, and among models of different sizes."""

import asyncio
import json

import pytest
from aiohttp import web


def streaming(*deltas, then=None):
    """An interceptor. `then` is awaited after the first delta."""

    async def reply(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        for number, delta in enumerate(deltas):
            chunk = {"model": request.match_info["id"], "choices": [{"index": 0, "delta": delta}]}
            await stream.write(f"data: {json.dumps(chunk)}\n\n".encode())
            if then and not number:
                await then(request)
        return stream

    return reply


def events(response):
    return (line.removeprefix("data: ") for line in response.iter_lines() if line)


def test_both_replies_stream_in_step_and_nothing_names_a_model(ring):
    project, [fast, slow] = ring.project(2)
    go_on = asyncio.Event()
    ring.site.predictors.interceptors[fast] = streaming({"content": "a long and quick reply"})
    ring.site.predictors.interceptors[slow] = streaming(
        {"content": "sl"}, {"content": "ow"}, then=lambda _: go_on.wait()
    )
    app = ring.gateway.http_with(ring.gateway.key("app", projects=[project]))
    with app.stream("POST", "/battles", json={"prompt": "hi", "stream": True}) as response:
        frames = events(response)
        first = next(frames)
        ring.site.call(go_on.set)
        *rest, end = frames
    assert end == "[DONE]"
    assert not any(model in f"{first} {rest} {response.headers}" for model in (fast, slow))
    pieces = [json.loads(frame) for frame in (first, *rest)]
    assert {pieces[0]["a"], pieces[0]["b"]} == {"a ", "sl"}
    reveal = app.post(f"/battles/{pieces[0]['id']}/vote", json={"winner": "a"}).json()
    replies = {reveal[side]: "".join(piece[side] for piece in pieces) for side in "ab"}
    assert replies == {fast: "a long and quick reply", slow: "slow"}


def test_a_model_that_dies_in_mid_stream_is_not_named_and_the_battle_takes_no_vote(ring):
    project, [sound, dying] = ring.project(2)
    die = asyncio.Event()

    async def cut_off(request):
        await die.wait()
        request.transport.close()

    ring.site.predictors.interceptors[dying] = streaming({"content": "so"}, then=cut_off)
    with ring.http.stream("POST", "/battles", json={"project": project, "prompt": "hi", "stream": True}) as response:
        frames = events(response)
        id = json.loads(next(frames))["id"]
        ring.site.call(die.set)
        *_, last = frames
    assert json.loads(last)["error"]["code"] == "model_unavailable" and sound not in last and dying not in last
    assert ring.http.post(f"/battles/{id}/vote", json={"winner": "a"}).status_code == 404


def test_a_reasoning_model_streams_only_its_answer_with_room_to_reason(ring):
    project, [model, _] = ring.project(2)
    ring.site.predictors.interceptors[model] = streaming({"reasoning_content": "Hm."}, {"content": "Paris."})
    body = {"project": project, "prompt": "hi", "stream": True, "max_tokens": 9}
    pieces = [json.loads(frame) for frame in list(events(ring.http.post("/battles", json=body)))[:-1]]
    assert {"".join(piece[side] for piece in pieces) for side in "ab"} == {"Paris.", "You said hi"}
    asked = [sent["max_tokens"] for path, _, sent in ring.site.predictors.requests if path.startswith(f"/{model}/")]
    assert asked == [9, 388]


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_with_no_room_for_the_conversation_sits_the_battle_out(ring, stream):
    project, [small, *others] = ring.project(3)

    async def refuse(_):
        return web.json_response({"error": {"message": "too long", "code": "context_length_exceeded"}}, status=400)

    def battle(**fields):
        return ring.http.post("/battles", json={"project": project, "prompt": "hi", "stream": stream, **fields})

    ring.site.predictors.interceptors[small] = refuse
    while not any(path.startswith(f"/{small}/") for path, _, _ in ring.site.predictors.requests):
        answer = battle()
        id = json.loads(next(events(answer)))["id"]
        reveal = ring.http.post(f"/battles/{id}/vote", json={"winner": "a"}).json()
        assert {reveal["a"], reveal["b"]} == set(others)
    assert battle(models=[small, others[0]]).status_code == 422
    ring.site.predictors.interceptors[others[0]] = refuse
    refused = battle()
    assert (refused.status_code, refused.json()["error"]["code"]) == (422, "context_length_exceeded")
