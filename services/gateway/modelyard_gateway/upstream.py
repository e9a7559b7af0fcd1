"""A predictor's reply on its way through the gateway."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from starlette.types import Send

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard._domain.usage import USAGE_COMMENT, USAGE_HEADER, UsageReport
from modelyard._inference.endpoint import error_message
from modelyard_gateway.traffic.trace import Outcome, Trace

STREAM_HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}
# Inside a reply's text, the quotation marks would be escaped.
_ERROR_EVENT = b'data: {"error":'


def is_stream(response: aiohttp.ClientResponse) -> bool:
    return response.content_type == "text/event-stream"


@dataclass(frozen=True)
class Upstream:
    submission_id: str
    id: str
    response: aiohttp.ClientResponse
    # The first piece of a stream, or the whole of any other reply.
    start: bytes

    @property
    def is_stream(self) -> bool:
        return is_stream(self.response)

    @property
    def outcome(self) -> Outcome:
        """As far as its start tells."""
        status = self.response.status
        if status == 200 and self.start and not self.start.startswith(_ERROR_EVENT):
            return "answered"
        return "rejected" if 400 <= status < 500 and status != 429 else "failed"

    def headers(self) -> list[tuple[bytes, bytes]]:
        headers = {
            name: value for name in ("content-type", "retry-after") if (value := self.response.headers.get(name))
        }
        headers |= {"modelyard-model": self.submission_id, REPLY_ID_HEADER.lower(): self.id}
        headers |= STREAM_HEADERS if self.is_stream else {"content-length": str(len(self.start))}
        return [(name.encode(), value.encode()) for name, value in headers.items()]

    def note_start(self, trace: Trace) -> None:
        trace.report = UsageReport.parse(self.response.headers.get(USAGE_HEADER, ""))
        if self.is_stream:
            trace.first_byte = time.monotonic()
        else:
            trace.outcome = self.outcome

    async def pump(self, trace: Trace, send: Send) -> bytes:
        """Sends whole frames, and returns the rest. Half of one would fail in a client's parser, before an error."""
        piece, rest = self.start, b""
        try:
            while piece:
                frames, end, rest = (rest + piece).rpartition(b"\n\n")
                trace.silent_since = None
                await send({"type": "http.response.body", "body": _noted(frames + end, trace), "more_body": True})
                trace.silent_since = time.monotonic()
                piece = await self.response.content.readany()
        except aiohttp.ClientError:
            message = f"the server of {self.submission_id} stopped in mid-reply"
            raise Unavailable(message, code="model_unavailable") from None
        if trace.outcome == "abandoned":  # It ended, but without a report.
            trace.outcome, trace.report = self.outcome, None
        return rest


def _noted(frames: bytes, trace: Trace) -> bytes:
    """Without the usage report. The outcome is noted here, because a client may leave as soon as it has the end."""
    events, comment, after = frames.partition(USAGE_COMMENT)
    trace.events += events.count(b"\n\n")
    if not comment:
        if _ERROR_EVENT in frames:
            trace.outcome = "failed"
        return frames
    report, _, end = after.partition(b"\n\n")
    trace.outcome, trace.report = "answered", UsageReport.parse(report)
    return events + end


def refusal_in(body: bytes, status: int) -> InvalidInput | Unavailable:
    answer: Any = body.decode(errors="replace")
    code = None
    with suppress(ValueError, LookupError, TypeError):
        answer = json.loads(answer)
        code = answer["error"]["code"]
    if status in (400, 413, 422):
        return InvalidInput(error_message(answer), code=code)
    return Unavailable(error_message(answer), code="overloaded" if status == 429 else "model_unavailable")
