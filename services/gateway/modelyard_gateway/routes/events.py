from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel, Field
from sse_starlette import EventSourceResponse

from modelyard._bus.topology import EVENTS, LOGS, log_subject, progress_subject
from modelyard._domain.names import EVENT_TYPE_PATTERN
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.streams import EventStream, event_frame, log_frame, of_projects, progress_frames, stored_frames

router = APIRouter(tags=["events"])

_LAST_POSITION = 2**62
_Resume = Annotated[int | None, Header(ge=0, le=_LAST_POSITION, description="Like `after`, and it wins over that")]


class StreamQuery(BaseModel, extra="forbid"):
    after: int | None = Field(None, ge=0, le=_LAST_POSITION, description="Start after this event id")
    follow: bool = Field(True, description="With false, the stream ends after what is stored")


class EventQuery(StreamQuery):
    submission: str | None = Field(None, description="Only this submission's events, from its first")
    type: str = Field("*.*", pattern=EVENT_TYPE_PATTERN, description="Such as `status.changed` or `verdict.*`")
    progress: bool = Field(False, description="Add live `progress` events, which have no id")


@router.get("/events", response_class=EventSourceResponse, status_code=200)
@keeps_to_projects
async def events(
    query: Annotated[EventQuery, Query()],
    request: Request,
    caller: AnyKey,
    gateway: Context,
    last_event_id: _Resume = None,
) -> EventStream:
    """Server-sent events. Without `submission` or a position, a stream that follows starts from now."""
    bus = gateway.bus
    await gateway.directory.require_within(query.submission, caller)
    which = "*" if query.submission is None else (await gateway.directory.record(query.submission)).id
    newest = await bus.last_seq(EVENTS)
    start = query.after if last_event_id is None else last_event_id
    if start is None:
        start = newest if query.submission is None and query.follow else 0
    sources = [stored_frames(bus, EVENTS, f"modelyard.{query.type}.{which}", start, query.follow, event_frame)]
    if query.progress:
        sources.append(progress_frames(bus, progress_subject(which)))
    if caller.projects is not None:
        sources = [of_projects(bus, caller.projects, source) for source in sources]
    return EventStream(gateway, request, *sources)


@router.get("/submissions/{id}/logs", response_class=EventSourceResponse, status_code=200)
async def logs(
    id: str,
    query: Annotated[StreamQuery, Query()],
    request: Request,
    _: AnyKey,
    gateway: Context,
    last_event_id: _Resume = None,
) -> EventStream:
    """What every service logged about the submission, from the first line, as server-sent events."""
    subject = log_subject((await gateway.directory.record(id)).id)
    start = (query.after or 0) if last_event_id is None else last_event_id
    return EventStream(gateway, request, stored_frames(gateway.bus, LOGS, subject, start, query.follow, log_frame))
