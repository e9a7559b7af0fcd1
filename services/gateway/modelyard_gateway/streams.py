"""Streams of the bus as server-sent events. An event's id is its position, from which a client can resume."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing, suppress
from typing import Any

from fastapi import Request
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.types import Message, Receive, Scope, Send

from modelyard._bus.connection import Bus, Stored
from modelyard._bus.topology import Stream
from modelyard._domain.errors import InvalidInput, ModelyardError, Unavailable
from modelyard._domain.text import parse_json
from modelyard_gateway.dependencies import presented_key
from modelyard_gateway.errors import refusal
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.privacy import hide_calibration_text

Frames = AsyncGenerator[ServerSentEvent, None]

_PING_SECONDS = 5
_IDS_REMEMBERED = 1024


def _fields(data: bytes) -> dict[str, Any]:
    """Anyone on the bus can publish anything, and that must not end other people's streams."""
    with suppress(InvalidInput):
        if isinstance(fields := parse_json(data), dict):
            return fields
    return {}


def event_frame(stored: Stored) -> ServerSentEvent:
    _, noun, verb, submission_id = stored.subject.split(".")
    fields = _fields(stored.data) | {"type": f"{noun}.{verb}", "submission_id": submission_id}
    hide_calibration_text(fields)
    if actor := stored.headers.get("ce-actor"):
        fields.setdefault("actor", actor)
    return ServerSentEvent(json.dumps(fields), event=fields["type"], id=str(stored.seq))


def log_frame(stored: Stored) -> ServerSentEvent:
    return ServerSentEvent(json.dumps(_fields(stored.data)), event="log", id=str(stored.seq))


async def stored_frames(
    bus: Bus, stream: Stream, subject: str, after: int, follow: bool, frame: Callable[[Stored], ServerSentEvent]
) -> Frames:
    # A client that is cut off before the first event must also know where to resume.
    yield ServerSentEvent(id=str(after))
    if follow:
        async with aclosing(bus.follow(stream, subject, after)) as messages:
            async for message in messages:
                yield frame(message)
    async for stored in bus.all_of(stream, subject, after):
        yield frame(stored)


async def progress_frames(bus: Bus, subject: str) -> Frames:
    async with bus.listen(subject, backlog=16) as messages:
        while True:
            fields = _fields((await messages.get()).data) | {"type": "progress"}
            yield ServerSentEvent(json.dumps(fields), event="progress")


async def of_projects(bus: Bus, projects: Collection[str], source: Frames) -> Frames:
    """Without the frames about other projects' submissions, or about none."""
    is_shown: dict[str, bool] = {}
    async with aclosing(source):
        async for frame in source:
            id = frame.data and str(json.loads(frame.data).get("submission_id"))
            if id and id not in is_shown and (record := await bus.record(id)):
                is_shown = {} if len(is_shown) > _IDS_REMEMBERED else is_shown
                is_shown[id] = record.submission.project in projects
            if not id or is_shown.get(id):
                yield frame


def _error_frame(error: ModelyardError) -> ServerSentEvent:
    status = 503 if isinstance(error, Unavailable) else 401
    return ServerSentEvent(refusal(error, status).model_dump_json(), event="error")


class EventStream(EventSourceResponse):
    """Ends when any of its sources does, or with an `error` event: on an outage, a stop or a revoked key."""

    def __init__(self, gateway: Gateway, request: Request, *sources: Frames) -> None:
        self._gateway = gateway
        self._key = presented_key(request)
        self._key_id: str = request.scope["caller"].key_id
        self._is_whole = False
        super().__init__(self._merged(sources), ping=0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marking_a_cut(message: Message) -> None:
            # On shutdown the library closes a stream as if it were complete.
            if message["type"] == "http.response.body" and not message["more_body"] and not self._is_whole:
                message = {**message, "body": _error_frame(Unavailable("the gateway is stopping")).encode()}
            await send(message)

        with self._gateway.streams.hold(self._key_id):
            await super().__call__(scope, receive, marking_a_cut)

    async def _merged(self, sources: tuple[Frames, ...]) -> Frames:
        # One frame at a time, so that a slow client holds the reading back and fills no memory.
        queue: asyncio.Queue[ServerSentEvent | Exception | None] = asyncio.Queue(1)
        tasks = [asyncio.create_task(_drain(source, queue)) for source in (*sources, self._until_revoked())]
        try:
            while isinstance(item := await queue.get(), ServerSentEvent):
                yield item
            if isinstance(item, ModelyardError):
                yield _error_frame(item)
            elif item is not None:
                raise item
            self._is_whole = True
        finally:
            for task in tasks:
                task.cancel()

    async def _until_revoked(self) -> Frames:
        """Its comments keep the connection alive, too."""
        while True:
            await asyncio.sleep(_PING_SECONDS)
            await self._gateway.keys.verify(self._key)
            yield ServerSentEvent(comment="ping")


async def _drain(source: Frames, queue: asyncio.Queue[ServerSentEvent | Exception | None]) -> None:
    """Passes on the source's frames, and then its error, or None."""
    try:
        async with aclosing(source):
            async for frame in source:
                await queue.put(frame)
    except Exception as error:
        await queue.put(error)
    else:
        await queue.put(None)
