import uuid
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from modelyard._bus.connection import Raced
from modelyard._domain.errors import InvalidInput, NotFound
from modelyard._domain.votes import Ballot, Thumb, digest, never_served, vote_subject
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import AppKey, Context
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.arena.voters import User
from modelyard_gateway.routes.arena.wire import last_cast
from modelyard_gateway.signer import IssuedReply

router = APIRouter()


class Feedback(BaseModel, extra="forbid"):
    reply_id: str | None = Field(None, max_length=200, description="The `id` of a reply that the gateway gave")
    thumbs: Literal["up", "down"]
    user: User | None = None
    index: int = Field(0, ge=0, description="Which of its choices")
    model: str | None = Field(None, description="An id, for a reply from elsewhere. Not with an app's key.")


class FeedbackTaken(BaseModel):
    reply_id: str | None
    thumbs: Literal["up", "down"]
    model: str = Field(description="The id of the model that wrote the reply")
    kept: bool = Field(description="Whether the conversation was kept for export")


@router.post("/feedback")
@keeps_to_projects
async def give_feedback(body: Feedback, caller: AppKey, gateway: Context) -> FeedbackTaken:
    """A user has one thumb on a reply, and may change it. It shows on the leaderboard, but moves no rating."""
    reply = gateway.signer.recognise(body.reply_id or "")
    record = await gateway.directory.record(_author(body, reply, caller))
    caller.require_model(record)
    if not record.has_served:
        raise InvalidInput(never_served(record))
    project, voter = record.submission.project, gateway.signer.voter(body.user)
    named = (reply.id, body.index) if reply else (body.reply_id or uuid.uuid4().hex,)
    subject = vote_subject("feedback", digest(voter or caller.actor, record.id, *named))
    thumb = Thumb(id=record.id, up=body.thumbs == "up")
    ballot = Ballot(
        actor=caller.actor, project=project, digest=body.thumbs, voter=voter, thumbs=[thumb], choice=body.index
    )
    while (last := await last_cast(gateway.bus, subject)) is None or last.ballot.thumbs != [thumb]:
        if last and last.ballot.thumbs:
            ballot.withdrawn_thumbs, ballot.conversation = last.ballot.thumbs, last.ballot.conversation
        else:
            ballot.withdrawn_thumbs = []
            ballot.conversation = reply and await gateway.archive.keep(reply.id, reply.time, project, voter)
        with suppress(Raced):
            await gateway.bus.append(subject, ballot.model_dump_json().encode(), after=last.seq if last else 0)
            return _taken(body, ballot)
    return _taken(body, last.ballot)


def _author(body: Feedback, reply: IssuedReply | None, caller: KeyHolder) -> str:
    if reply and body.model not in (None, reply.model):
        raise InvalidInput(f"model: this reply is from {reply.model}")
    if body.index >= (reply.choices if reply else 1):
        raise InvalidInput("index: the reply has no such choice")
    if reply:
        return reply.model
    if body.model and caller.role != "app":
        return body.model
    if body.reply_id:
        raise NotFound("reply_id: this is not the id of a reply that the gateway gave")
    raise InvalidInput("reply_id: give the id of the reply")


def _taken(body: Feedback, ballot: Ballot) -> FeedbackTaken:
    kept = ballot.conversation is not None
    return FeedbackTaken(reply_id=body.reply_id, thumbs=body.thumbs, model=ballot.thumbs[0].id, kept=kept)
