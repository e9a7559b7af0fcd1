"""Passes requests to predictors and their replies back, as bytes: nothing is parsed for each token."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import structlog
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from modelyard._domain.errors import Forbidden, InvalidInput, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.serving import KEY_ID_HEADER, REPLY_ID_HEADER
from modelyard._inference.endpoint import error_message
from modelyard._runtime.event_loop import in_background
from modelyard_gateway.directory import Directory
from modelyard_gateway.errors import error_frame
from modelyard_gateway.hangup import until_hangup
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.limits import Slots
from modelyard_gateway.settings import GatewaySettings
from modelyard_gateway.signer import Signer

log = structlog.get_logger()

# Seconds before each try. A second try covers a moved alias or a closed idle connection; later ones, a replica swap.
_PAUSES = (0, 0, 0.1, 0.4)
_NOT_TAKEN = (502, 503)
_LOOK_SECONDS = 1.0
STREAM_HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}


def predictor_session(settings: GatewaySettings) -> aiohttp.ClientSession:
    key = settings.predictor_key
    return aiohttp.ClientSession(
        # Idle connections are dropped sooner than servers drop them, so that none closes under a request.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=2),
        headers={"Content-Type": "application/json", "Accept-Encoding": "identity"}
        | ({"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class Limits(BaseModel):
    max_model_len: int | None = None
    max_input_tokens: int | None = None


@dataclass
class Call:
    model: str
    caller: KeyHolder
    path: str
    body: bytes
    # The request's `user` and `n`.
    user: str | None = None
    choices: int = 1
    # Where the name last led.
    submission_id: str = ""


@dataclass(frozen=True)
class _Reply:
    submission_id: str
    id: str
    response: aiohttp.ClientResponse
    # The first piece of a stream, or the whole of any other reply.
    start: bytes


def _is_stream(response: aiohttp.ClientResponse) -> bool:
    return response.content_type == "text/event-stream"


class Relay:
    def __init__(self, directory: Directory, session: aiohttp.ClientSession, signer: Signer, most_open: int) -> None:
        self._directory = directory
        self._session = session
        self._signer = signer
        self._slots = Slots("generations", most_open)

    async def read(self, call: Call, on_json: Callable[[bytes], None]) -> None:
        """For routes that read the reply. `on_json` is given the whole of it, or each chunk of a stream."""

        async def parse(message: Message) -> None:
            for frame in message["body"].split(b"\n\n"):
                if (data := frame.removeprefix(b"data: ")).startswith(b'{"error":'):
                    raise _refusal(data, 503)
                if data.startswith(b"{"):
                    on_json(data)

        async with self._replied(call) as reply:
            if not reply.response.ok:
                raise _refusal(reply.start, reply.response.status)
            if _is_stream(reply.response):
                await _pump(reply, parse)
            else:
                on_json(reply.start)

    async def forward(self, call: Call, send: Send) -> None:
        has_begun = False
        try:
            async with self._replied(call) as reply:
                await send({"type": "http.response.start", "status": reply.response.status, "headers": _headers(reply)})
                has_begun = True
                rest = await _pump(reply, send) if _is_stream(reply.response) else reply.start
        except (Forbidden, Unavailable) as error:
            if not has_begun:
                raise
            rest = error_frame(error)
        await send({"type": "http.response.body", "body": rest})

    async def limits(self, record: LiveRecord) -> Limits:
        """Only the predictor knows: its serving class and its memory may allow less than the model does."""
        with suppress(aiohttp.ClientError, TimeoutError, LookupError, TypeError, ValueError):
            async with asyncio.timeout(1), self._session.get(f"{record.url}/v1/models") as response:
                return Limits.model_validate((await response.json())["data"][0])
        return Limits(max_input_tokens=record.submission.generation_params.max_input_tokens)

    @asynccontextmanager
    async def _replied(self, call: Call) -> AsyncIterator[_Reply]:
        """The wait, and then the block, end with an error if the key is revoked or the model goes down."""
        with self._slots.hold(call.caller.key_id):
            async with in_background(self._watch(call)):
                reply = await self._open(call)
                async with reply.response:  # Leaving early closes the connection, which is what stops the generation.
                    yield reply

    async def _watch(self, call: Call) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            call.caller.require_valid()
            if record := self._directory.records.known.get(call.submission_id):
                await self._require_up(record)

    async def _require_up(self, record: LiveRecord) -> None:
        """A server that answers is believed over its record, which is stale while no deployer runs."""
        if record.health != "down":
            return
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS), self._session.get(f"{record.url}/healthz") as response:
                if response.ok:
                    return
        cause = record.health_reason or "it is being restarted"
        raise Unavailable(f"the server of {record.id} is down: {cause}", code="model_unavailable")

    async def _open(self, call: Call) -> _Reply:
        """Until the client has been sent a byte, a request can still go to wherever the name points by now."""
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            record = await self._directory.route(call.model, call.caller)
            await self._require_up(record)
            call.submission_id = record.id
            try:
                return await self._post(record, call)
            except aiohttp.ClientError as error:
                cause = type(error).__name__
        log.warning("a model server did not answer", model=record.id, cause=cause)
        raise Unavailable(f"the server of {record.id} is not answering", code="model_unavailable")

    async def _post(self, record: LiveRecord, call: Call) -> _Reply:
        reply_id = self._signer.issue(record.id, call.choices)
        response = await self._session.post(
            f"{record.url}{call.path}",
            data=call.body,
            headers={KEY_ID_HEADER: call.caller.key_id, REPLY_ID_HEADER: reply_id},
            allow_redirects=False,
        )
        try:
            if response.status in _NOT_TAKEN:
                response.raise_for_status()
            if response.status == 401:  # Passed on, it would blame the caller's key.
                message = f"the server of {record.id} refused the platform's key; check MODELYARD_PREDICTOR_KEY"
                raise Unavailable(message, code="model_unavailable")
            start = await (response.content.readany() if _is_stream(response) else response.read())
        except BaseException:
            response.close()
            raise
        return _Reply(record.id, reply_id, response, start)


def _refusal(body: bytes, status: int) -> InvalidInput | Unavailable:
    answer: Any = body.decode(errors="replace")
    code = None
    with suppress(ValueError, LookupError, TypeError):
        answer = json.loads(answer)
        code = answer["error"]["code"]
    if status in (400, 413, 422):
        return InvalidInput(error_message(answer), code=code)
    return Unavailable(error_message(answer), code="overloaded" if status == 429 else "model_unavailable")


def _headers(reply: _Reply) -> list[tuple[bytes, bytes]]:
    headers = {name: value for name in ("content-type", "retry-after") if (value := reply.response.headers.get(name))}
    headers |= {"modelyard-model": reply.submission_id, REPLY_ID_HEADER.lower(): reply.id}
    if _is_stream(reply.response):
        headers |= STREAM_HEADERS
    else:
        headers["content-length"] = str(len(reply.start))
    return [(name.encode(), value.encode()) for name, value in headers.items()]


async def _pump(reply: _Reply, send: Send) -> bytes:
    """Sends whole frames, and returns the rest. Half of one would fail in the client's JSON parser, before an error."""
    piece, rest = reply.start, b""
    try:
        while piece:
            frames, end, rest = (rest + piece).rpartition(b"\n\n")
            await send({"type": "http.response.body", "body": frames + end, "more_body": True})
            piece = await reply.response.content.readany()
    except aiohttp.ClientError:
        message = f"the server of {reply.submission_id} stopped in mid-reply"
        raise Unavailable(message, code="model_unavailable") from None
    return rest


class RelayedResponse(Response):
    def __init__(self, relay: Relay, call: Call) -> None:
        super().__init__()
        self._relay = relay
        self._call = call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await until_hangup(receive, self._relay.forward(self._call, send))
