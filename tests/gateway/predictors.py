"""Stands in for predictors, to show faults on cue, which a real one cannot. A request's prompt is its cue."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard._domain.usage import USAGE_COMMENT, USAGE_HEADER, UsageReport

KEY = "the-platforms-own-key"
REPORT = UsageReport(prompt_tokens=7, completion_tokens=3, longest=3)


class Predictors:
    """One server for every model, each under the path `/<id>`."""

    def __init__(self):
        self.generating = 0
        self.requests = []
        # By id: awaited when a request arrives, and may return the response.
        self.interceptors = {}
        self.frozen = set()

    @asynccontextmanager
    async def serving(self):
        app = web.Application(client_max_size=2**24)
        app.add_routes([web.get("/{id}/v1/models", self._models), web.post("/{id}/{path:.*}", self._generate)])
        app.add_routes([web.get("/{id}/healthz", self._health)])
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _health(self, request):
        if request.match_info["id"] in self.frozen:
            await asyncio.Event().wait()
        return web.json_response({})

    async def _models(self, request):
        return web.json_response(
            {"data": [{"id": request.match_info["id"], "max_model_len": 777, "max_input_tokens": 776}]}
        )

    async def _generate(self, request):
        id, body = request.match_info["id"], await request.json()
        self.requests.append((request.path, dict(request.headers), body))
        if id in self.interceptors and (response := await self.interceptors[id](request)) is not None:
            return response
        self.generating += 1
        try:
            return await _reply(request, id, body)
        finally:
            self.generating -= 1


async def _reply(request, id, body):
    cue = body["messages"][-1]["content"] if "messages" in body else body.get("prompt")
    head = {"id": f"chatcmpl-{request.headers.get(REPLY_ID_HEADER)}", "model": id}
    if not body.get("stream"):
        if cue == "never end":
            await asyncio.Event().wait()
        choices = [{"index": 0, "message": {"content": f"You said {cue}"}}]
        return web.json_response(head | {"choices": choices}, headers={USAGE_HEADER: str(REPORT)})
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", USAGE_HEADER: str(UsageReport(7))})
    await stream.prepare(request)
    for text in ("You said ", cue):
        chunk = head | {"choices": [{"index": 0, "delta": {"content": text}}]}
        await stream.write(f"data: {json.dumps(chunk)}\n\n".encode())
    if cue == "never end":
        await asyncio.Event().wait()
    while cue == "flood":
        await stream.write(b"data: %b\n\n" % bytes(2**16))
    if cue == "die":
        await stream.write(b'data: {"model": ')
        request.transport.close()
    elif cue == "break":
        await stream.write(b'data: {"error":{"message":"the engine broke"}}\n\n')
    else:
        await stream.write(USAGE_COMMENT + f"{REPORT}\n\ndata: [DONE]\n\n".encode())
    return stream
