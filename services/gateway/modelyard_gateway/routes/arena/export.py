"""Preferences as JSON Lines, in the conversational formats of TRL's trainers."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, Literal

import structlog
from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from modelyard._domain.errors import InvalidInput
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.votes import Ballot, ExportFormat, Source
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.routes.arena.wire import Cast, all_cast, last_cast

log = structlog.get_logger()
router = APIRouter(prefix="/votes")

_JSON_LINES = "application/jsonl"
_Row = dict[str, Any]


class ExportQuery(BaseModel, extra="forbid"):
    project: str | None = Field(None, pattern=NAME_PATTERN, description="Else the key's only project, or `default`")
    format: ExportFormat = "dpo"
    source: Source = Field("people", description="A `judge` is a model, and each of its rows says so")
    only: Literal["battles", "thumbs"] | None = Field(None, description="KTO rows come from both")


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_JSON_LINES: {}}}})
@keeps_to_projects
async def export_votes(query: Annotated[ExportQuery, Query()], caller: Admin, gateway: Context) -> StreamingResponse:
    """Oldest first, without ties, withdrawn votes and those whose text is not kept. A fault cuts the connection."""
    project = caller.project_or_usual(query.project)
    if query.format == "dpo" and query.only == "thumbs":
        raise InvalidInput("only: a thumb makes no pair, so export thumbs as kto")
    await gateway.archive.policies.fresh(project)  # An outage is still a refusal here.
    log.info("votes exported", project=project, format=query.format, source=query.source, actor=caller.actor)

    async def lines() -> AsyncIterator[bytes]:
        async for batch in all_cast(gateway.bus):
            caller.require_valid()
            wanted = [vote for vote in batch if vote.ballot.project == project and _is_wanted(vote.ballot, query)]
            rows = (row for vote in await _with_text(gateway, wanted) for row in _rows(*vote, query.format))
            yield "".join(f"{json.dumps(row)}\n" for row in rows).encode()

    return StreamingResponse(lines(), media_type=_JSON_LINES)


def _is_wanted(ballot: Ballot, query: ExportQuery) -> bool:
    if ballot.source != query.source or not (ballot.conversation or ballot.judged):
        return False
    if ballot.thumbs:  # One that was changed stands where it was first given.
        return query.format == "kto" and query.only != "battles" and not ballot.withdrawn_thumbs
    return query.only != "thumbs" and not any(score.ties for score in (*ballot.scores, *ballot.uncounted))


async def _with_text(gateway: Gateway, votes: list[Cast]) -> list[tuple[Ballot, Transcript]]:
    """Each as it stands now, unless it was withdrawn or its text has gone."""
    latest = await asyncio.gather(*(last_cast(gateway.bus, vote.subject) for vote in votes))
    standing = [
        last.ballot
        for vote, last in zip(votes, latest, strict=True)
        if last
        and (last.seq == vote.seq or (last.ballot.thumbs and last.ballot.conversation == vote.ballot.conversation))
    ]
    kept = iter(await gateway.archive.read([ballot.conversation for ballot in standing if ballot.conversation]))
    texts = [
        Transcript(voter=None, prompt=seen.prompt, replies=[seen.a_reply, seen.b_reply])
        if (seen := ballot.judged)
        else next(kept)
        for ballot in standing
    ]
    return [(ballot, text) for ballot, text in zip(standing, texts, strict=True) if text]


def _rows(ballot: Ballot, text: Transcript, format: ExportFormat) -> Iterator[_Row]:
    replies = [[{"role": "assistant", "content": reply}] for reply in text.replies]
    if ballot.thumbs:
        yield {"prompt": text.prompt, "completion": replies[ballot.choice], "label": ballot.thumbs[0].up}
        return
    [score] = ballot.scores or ballot.uncounted
    chosen, rejected = replies if score.a_wins else reversed(replies)
    label = {"labelled_by": f"the model {ballot.judged.judge}"} if ballot.judged else {}
    if chosen != rejected and format == "dpo":
        yield {"prompt": text.prompt, "chosen": chosen, "rejected": rejected} | label
    elif chosen != rejected:
        yield {"prompt": text.prompt, "completion": chosen, "label": True} | label
        yield {"prompt": text.prompt, "completion": rejected, "label": False} | label
