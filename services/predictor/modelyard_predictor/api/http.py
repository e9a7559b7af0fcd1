"""Errors and event streams as HTTP responses."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

import structlog
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from modelyard import InvalidInput, Unavailable
from modelyard._domain.usage import USAGE_COMMENT, USAGE_HEADER, UsageReport
from modelyard_predictor.concurrency import together

log = structlog.get_logger()

Json = dict[str, Any]

# It writes only ASCII, which matters because some clients break lines at U+2028.
_ENCODER = json.JSONEncoder(separators=(",", ":"))
# Each write wakes the gateway and the client, which stalls an engine on the same cores. So after one, a stream gathers
# its events for this long, times the number of open streams.
_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.03, 0.1


def refusal(status: int, message: str, code: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    kinds = {401: "authentication_error", 429: "rate_limit_error"}
    kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return JSONResponse({"error": {"message": message, "type": kind, "param": None, "code": code}}, status, headers)


def response_to(error: Exception) -> JSONResponse:
    if isinstance(error, InvalidInput):
        return refusal(413 if error.code == "too_large" else 400, error.message, error.code)
    if isinstance(error, Unavailable):
        log.error("a request failed", cause=error.message)
        return refusal(503, error.message, error.code, {"Retry-After": "1"})
    log.error("a request failed", exc_info=error)
    return refusal(500, f"the predictor failed with {type(error).__name__}; see its log", "internal_error")


class EventStream(Response):
    """Server-sent events from `produce`, which never waits for the client: a slow reader holds no engine slot."""

    _open: ClassVar[set["EventStream"]] = set()

    def __init__(
        self,
        produce: Callable[[Callable[[Json], None]], Awaitable[UsageReport]],
        prompt_tokens: int = 0,
        *,
        is_typed: bool = False,
        is_paced: bool = False,
    ) -> None:
        """Typed events, as /v1/responses has them, are each named after their `type`, and no [DONE] follows them."""
        self._produce = produce
        self._is_typed, self._is_paced = is_typed, is_paced
        self._usage_so_far = UsageReport(prompt_tokens)
        self._frames: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._is_full = asyncio.get_running_loop().create_future()
        self._open.add(self)
        try:
            await together([self._fill(), self._drain(send)])
        finally:
            self._open.remove(self)

    async def _fill(self) -> None:
        try:
            report = await self._produce(self._put)
        except Exception as error:
            if not self._has_begun:  # It can still have a status of its own.
                raise
            self._frames.put_nowait(b"data: %b\n\n" % bytes(response_to(error).body))
        else:
            end = b"" if self._is_typed else b"data: [DONE]\n\n"
            self._frames.put_nowait(b"%b%b\n\n%b" % (USAGE_COMMENT, str(report).encode(), end))
        self._frames.put_nowait(None)
        self._is_full.set_result(None)

    def _put(self, event: Json) -> None:
        self._has_begun = True
        name = f"event: {event['type']}\n" if self._is_typed else ""
        self._frames.put_nowait(f"{name}data: {_ENCODER.encode(event)}\n\n".encode())

    async def _drain(self, send: Send) -> None:
        frames = await self._waiting_frames()
        headers = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"cache-control", b"no-cache")]
        headers.append((USAGE_HEADER.lower().encode(), str(self._usage_so_far).encode()))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while True:
            more = frames[-1] is not None
            await send({"type": "http.response.body", "body": b"".join(filter(None, frames)), "more_body": more})
            if not more:
                return
            if self._is_paced:
                await asyncio.wait(
                    [self._is_full], timeout=min(_PAUSE_SECONDS * len(self._open), _LONGEST_PAUSE_SECONDS)
                )
            frames = await self._waiting_frames()

    async def _waiting_frames(self) -> list[bytes | None]:
        return [await self._frames.get(), *(self._frames.get_nowait() for _ in range(self._frames.qsize()))]
