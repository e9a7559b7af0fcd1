"""Stands before every route: counts requests, and lets no body in without a key or beyond the limits."""

import asyncio
import json
import sys
from contextlib import ExitStack

from fastapi import Request
from prometheus_client import Counter
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modelyard._domain.errors import InvalidInput, ModelyardError, TimedOut
from modelyard._domain.submission import MAX_SUBMISSION_BYTES
from modelyard._domain.suite import LARGEST_SUITE
from modelyard._domain.text import parse_json
from modelyard._domain.uploads import PART_BYTES
from modelyard._runtime.bodies import read_pieces, replaying
from modelyard_gateway.dependencies import authenticate
from modelyard_gateway.errors import refuse
from modelyard_gateway.limits import Slots
from modelyard_gateway.settings import GatewaySettings

_BYTES_OF_ROUTE = {"/submissions": MAX_SUBMISSION_BYTES}
# Parsing and validation hold up every open stream, for a time that goes by the number of values and not of bytes.
_MOST_VALUES = 25_000
# Room for a prompt of 128k token ids, for 20,000 votes, and for the parts of the largest checkpoint.
_VALUES_OF_ROUTE = {"/v1/completions": 150_000, "/detokenize": 150_000, "/votes": 150_000, "/uploads": 150_000}
# A body up to this size takes no more than its connection does, so large ones can never crowd it out.
_SMALL_BODY_BYTES = 64 * 1024
# A body that keeps trickling in may take this many times `gateway_stall_seconds`.
_STALLS_FOR_A_BODY = 10
_REQUESTS = Counter("modelyard_gateway_requests", "Requests answered", ["route", "status"])


class Intake:
    """Plain ASGI, because Starlette's own middleware class costs a queue and a task switch for each token."""

    def __init__(self, app: ASGIApp, settings: GatewaySettings) -> None:
        self._app = app
        self._max_body_bytes = settings.gateway_max_body_bytes
        self._stall_seconds = settings.gateway_stall_seconds
        self._buffers = Slots("body bytes", max(settings.gateway_max_buffered_bytes, self._max_body_bytes))
        # Apart, because a few uploads would else keep long conversations out for as long as they last.
        self._part_buffers = Slots("upload bytes", max(settings.gateway_max_buffered_bytes, PART_BYTES))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                _count(scope, message["status"])
            await send(message)

        try:
            with ExitStack() as held:
                await self._admit(scope, receive, counting, held)
        except ClientDisconnect:
            pass
        except Exception:
            _count(scope, 500)  # Starlette answers these further out.
            raise

    async def _admit(self, scope: Scope, receive: Receive, send: Send, held: ExitStack) -> None:
        if scope.get("method") in ("POST", "PUT", "PATCH", "DELETE"):
            request = Request(scope, receive)
            try:
                caller = await authenticate(request)
                receive = replaying(await self._body(request, caller.key_id, held), receive)
            except ModelyardError as error:
                await refuse(request, error)(scope, receive, send)
                return
            # Every body but a file is JSON, whatever `curl -d` calls it.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        await self._app(scope, receive, send)

    async def _body(self, request: Request, key_id: str, held: ExitStack) -> bytes:
        """Its size counts toward the shared bound until `held` closes."""
        path = request.scope["path"]
        is_a_part = request.method == "PUT" and path.startswith("/uploads/")
        is_a_file = is_a_part or (request.method == "PUT" and path.startswith("/suites/"))
        if is_a_file:
            limit = PART_BYTES if is_a_part else LARGEST_SUITE
        else:
            limit = min(self._max_body_bytes, _BYTES_OF_ROUTE.get(path, sys.maxsize))
        buffers = self._part_buffers if is_a_part else self._buffers
        room = [buffers.hold(key_id, int(request.headers.get("content-length", 0)) or limit)]
        now = asyncio.get_running_loop().time
        latest = now() + _STALLS_FOR_A_BODY * self._stall_seconds

        def on_piece(received: int) -> None:
            if room and received > _SMALL_BODY_BYTES:
                held.enter_context(room.pop())
            deadline.reschedule(min(now() + self._stall_seconds, latest))

        try:
            async with asyncio.timeout(self._stall_seconds) as deadline:
                pieces = await read_pieces(request, limit, on_piece)
        except TimeoutError:
            raise TimedOut("the request's body came too slowly", code="request_timeout") from None
        if is_a_part:  # Its route takes the pieces as they are, as every copy slows an upload.
            request.state.part = pieces
            return b""
        body = b"".join(pieces)
        if body and not is_a_file:
            _check_values(body, _VALUES_OF_ROUTE.get(path, _MOST_VALUES))
            parse_json(body)
        return body


def _count(scope: Scope, status: int) -> None:
    _REQUESTS.labels(getattr(scope.get("route"), "path", "unrouted"), status).inc()


def _check_values(body: bytes, limit: int) -> None:
    """Counts without parsing: a value comes after each comma and opening bracket that is outside the strings."""
    if sum(map(body.count, b",[{")) <= limit:
        return
    unescaped = body.decode(json.detect_encoding(body), "replace").replace("\\\\", "").replace('\\"', "")
    outside_strings = "".join(unescaped.split('"')[::2])
    if sum(map(outside_strings.count, ",[{")) > limit:
        raise InvalidInput(f"the body is over the limit of {limit} JSON values", code="too_large")
