"""One streamed request, kept as raw timestamps. Every statistic is derived from these afterwards."""

import asyncio
import json
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal

import httpx
from httpx_sse import EventSource

from modelyard._inference.endpoint import describe_error, describe_response, error_message

FailureKind = Literal["timeout", "error", "empty"]

# Reading on past `[DONE]` keeps the connection for the next request.
_DRAIN_SECONDS = 1.0
# The event loop rounds its timers up to this.
_TIMER_STEP = 0.001


class _BadReply(Exception):
    pass


@dataclass
class Exchange:
    """Instants are `perf_counter` seconds."""

    body: dict[str, Any]
    # When an open-loop schedule wanted it sent. The clock starts there, so that a late client hides no delay.
    planned: float | None = None
    sent: float = 0.0
    ended: float = 0.0
    chunks: list[tuple[float, str]] = field(default_factory=list)
    # The chunks hold a reasoning model's thoughts too, as those are tokens. This is only what follows them.
    answer: str = ""
    finish_reason: str | None = None
    input_tokens: int | None = None
    reported_output_tokens: int | None = None
    failure: FailureKind | None = None
    message: str = ""

    @property
    def start(self) -> float:
        return self.sent if self.planned is None else self.planned

    @property
    def latency(self) -> float:
        return self.ended - self.start

    @property
    def ttft(self) -> float:
        return self.chunks[0][0] - self.start

    @property
    def known_output_tokens(self) -> int | None:
        return self.reported_output_tokens or (self.body["max_tokens"] if self.finish_reason == "length" else None)

    @property
    def output_tokens(self) -> int:
        return self.known_output_tokens or len(self.chunks)

    @property
    def is_still_reasoning(self) -> bool:
        has_thoughts = sum(len(text) for _, text in self.chunks) > len(self.answer)
        return has_thoughts and self.finish_reason == "length" and not self.answer.strip()

    def fail(self, kind: FailureKind, message: str) -> None:
        self.failure, self.message = kind, message


async def perform(client: httpx.AsyncClient, exchange: Exchange, timeout: float) -> None:
    """Send the request and fill in what happened. A failure is recorded, never raised."""
    exchange.sent = perf_counter()
    try:
        async with asyncio.timeout(timeout) as limit:
            await _stream(client, exchange, limit)
    except (TimeoutError, httpx.HTTPError, _BadReply) as error:
        if not exchange.ended:
            if isinstance(error, TimeoutError):
                exchange.fail("timeout", "no complete reply within the time limit")
            else:
                exchange.fail("error", describe_error(error))
    exchange.ended = exchange.ended or perf_counter()
    if not exchange.failure and _is_empty(exchange):
        exchange.fail("empty", "the reply was empty")


def _is_empty(exchange: Exchange) -> bool:
    """White space is no answer in a chat, but it is a fair way to continue a raw prompt."""
    if "messages" not in exchange.body:
        return not exchange.chunks
    return not exchange.answer.strip() and not exchange.is_still_reasoning


async def _stream(client: httpx.AsyncClient, exchange: Exchange, limit: asyncio.Timeout) -> None:
    async def on_step(event: str, _: object) -> None:
        if event.endswith("send_request_headers.started") and exchange.planned:
            await _until(exchange.planned)
        elif event.endswith("send_request_body.started"):
            exchange.sent = perf_counter()

    route = "chat/completions" if "messages" in exchange.body else "completions"
    body = exchange.body | {"stream": True, "stream_options": {"include_usage": True}}
    async with client.stream("POST", route, json=body, extensions={"trace": on_step}) as response:
        if not response.is_success or "text/event-stream" not in response.headers.get("content-type", ""):
            await response.aread()
            raise _BadReply(f"{'not a stream: ' if response.is_success else ''}{describe_response(response)}")
        received, now = 0, 0.0
        async for event in EventSource(response).aiter_sse():
            if response.num_bytes_downloaded > received:  # Events that came in one piece came at one time.
                received, now = response.num_bytes_downloaded, perf_counter()
            if event.event == "error":
                raise _BadReply(f"error in the stream: {error_message(event.data)}")
            if event.data.strip() == "[DONE]":
                exchange.ended = now
                limit.reschedule(asyncio.get_running_loop().time() + _DRAIN_SECONDS)
            elif event.data:
                _take_frame(exchange, event.data, now)
    if not exchange.ended and not exchange.finish_reason:
        raise _BadReply("the stream was cut off before the reply ended")


async def _until(instant: float) -> None:
    await asyncio.sleep(instant - perf_counter() - _TIMER_STEP)
    while perf_counter() < instant:
        await asyncio.sleep(0)


def _take_frame(exchange: Exchange, data: str, now: float) -> None:
    try:
        frame = json.loads(data)
        if frame.get("error") or frame.get("object") == "error":
            raise _BadReply(f"error in the stream: {error_message(frame)}")
        if usage := frame.get("usage"):
            exchange.input_tokens = int(usage.get("prompt_tokens") or 0) or None
            exchange.reported_output_tokens = int(usage.get("completion_tokens") or 0) or None
        for choice in frame.get("choices") or ():
            thoughts, answer = _texts_of(choice)
            if thoughts or answer:
                exchange.chunks.append((now, thoughts + answer))
                exchange.answer += answer
            exchange.finish_reason = choice.get("finish_reason") or exchange.finish_reason
    except (ValueError, TypeError, AttributeError):
        raise _BadReply(f"not an OpenAI chunk: {error_message(data)}") from None
    if exchange.finish_reason in ("error", "abort"):
        raise _BadReply(f"the server ended the reply with finish_reason {exchange.finish_reason}")


def _texts_of(choice: dict[str, Any]) -> tuple[str, str]:
    """The reasoning and the answer."""
    delta = choice.get("delta") or {}
    thoughts = delta.get("reasoning_content") or delta.get("reasoning") or ""
    return thoughts, choice.get("text") or delta.get("content") or ""
