"""The graded replies behind a verdict, streamed from the data store."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from modelyard._domain.errors import Forbidden, NotFound
from modelyard._domain.record import Record
from modelyard._domain.replies import GradedReply
from modelyard._domain.verdicts import BuiltInVerdict
from modelyard._store.data import open_data_store
from modelyard._store.replies import read_replies
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.privacy import is_owner_or_admin

router = APIRouter(tags=["submissions"])


class RepliesQuery(BaseModel, extra="forbid"):
    verdict: str | None = Field(None, description="Whose replies; else those of the first verdict that keeps any")
    worst: int | None = Field(None, ge=1, le=10**9, description="Only this many")


@router.get("/submissions/{id}/replies", response_model=Page[GradedReply])
async def replies(
    id: str, query: Annotated[RepliesQuery, Query()], caller: AnyKey, gateway: Context
) -> StreamingResponse:
    """Worst first, and all in one streamed page. For the submission's owner and admins, until teardown."""
    record = await gateway.directory.record(id)
    if not is_owner_or_admin(caller, record):
        raise Forbidden(f"only its owner or an admin may read the replies of {id}")
    name = _verdict_with_replies(record, query.verdict)
    store = await asyncio.to_thread(open_data_store, gateway.settings, await gateway.bus.installation())
    chunks = read_replies(store, id, name, query.worst)
    try:  # Once the stream has begun, a fault can only cut it off.
        first: list[bytes] = await asyncio.to_thread(next, chunks, [])
    except NotFound:
        cause = "they were removed, or the gateway's store is not the scorer's"
        raise NotFound(f"the {name} replies of {id} are not in the store: {cause}") from None
    return StreamingResponse(_as_page(first, chunks), media_type="application/json")


def _verdict_with_replies(record: Record, wanted: str | None) -> str:
    if record.status == "torndown":
        raise NotFound(f"{record.id} is torn down, and its replies went with it")
    for name, verdict in record.verdicts.items():
        if wanted in (None, name) and isinstance(verdict, BuiltInVerdict) and verdict.stored_replies:
            return name
    to_come = "; its checks have not ended yet" if record.awaiting else ""
    raise NotFound(f"{record.id} has no {wanted[:63] + ' ' if wanted else ''}verdict whose replies were kept{to_come}")


def _as_page(first: list[bytes], others: Iterator[list[bytes]]) -> Iterator[bytes]:
    yield b'{"items":[\n' + b",\n".join(first)
    for chunk in others:
        yield b",\n" + b",\n".join(chunk)
    yield b'\n],"next":null}\n'
