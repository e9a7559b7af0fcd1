import asyncio
import secrets
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from modelyard._bus.topology import BATTLES
from modelyard._domain.errors import Conflict, Forbidden, ModelyardError, NotFound, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_name
from modelyard._domain.record import FORMAT_VERSION, utc_now
from modelyard._domain.votes import Ballot, Player, Score, Winner, vote_subject
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.dependencies import AppKey, Context
from modelyard_gateway.errors import error_frame
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.hangup import until_hangup
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.arena.bout import BattleRequest, Bout
from modelyard_gateway.routes.arena.voters import User, has_had_their_say_on, is_within_share
from modelyard_gateway.routes.arena.wire import cast, last_cast
from modelyard_gateway.upstream import STREAM_HEADERS

router = APIRouter(prefix="/battles")

# The first half of a battle's id. The rest is stored nowhere, as it unseals the conversation.
_STORED_DIGITS = 32


class Battle(BaseModel):
    id: str
    project: str
    a: str = Field(description="One reply")
    b: str = Field(description="The other")


class _Secret(BaseModel):
    """Who stands on which side."""

    format_version: int = FORMAT_VERSION
    project: str
    a: Player
    b: Player
    time: datetime = Field(default_factory=utc_now)
    voter: str | None = None
    by_entrant: bool = False


class Vote(BaseModel, extra="forbid"):
    winner: Winner
    user: User | None = Field(None, description="Unless the battle named its user")


class Reveal(BaseModel):
    id: str
    winner: Winner
    a: str = Field(description="The id of the model behind reply a")
    b: str
    counted: bool = Field(description="False for an entrant's vote on their own model, and one beyond its user's share")
    kept: bool = Field(description="Whether the conversation was kept for export")


_Show = Callable[[Battle], Awaitable[None]]


@router.post("", status_code=201, response_model=Battle, responses={200: {"content": {"text/event-stream": {}}}})
@keeps_to_projects
async def start_battle(body: BattleRequest, request: Request, caller: AppKey, gateway: Context) -> Battle | Response:
    """Two replies, in random order and without their authors' names. A stream's events each hold more of both."""
    if body.stream:
        return _BattleStream(body, gateway, caller)
    return await until_hangup(request.receive, _play(body, gateway, caller))


async def _play(body: BattleRequest, gateway: Gateway, caller: KeyHolder, show: _Show | None = None) -> Battle:
    id, bout = secrets.token_hex(_STORED_DIGITS), Bout(body, gateway, caller)

    def battle(a: str, b: str) -> Battle:
        return Battle(id=id, project=bout.sides[0].record.submission.project, a=a, b=b)

    async def show_more(a: str, b: str) -> None:
        if show:
            await show(battle(a, b))

    await bout.play(show_more)
    a, b = bout.sides
    whole = battle(a.text, b.text)
    secret = _Secret(project=whole.project, a=Player.of(a.record), b=Player.of(b.record))
    secret.voter, secret.by_entrant = gateway.signer.voter(body.user), _is_entrant(caller, [a.record, b.record])
    if gateway.archive.days(whole.project):
        dropped = min(a.dropped or 0, b.dropped or 0)
        transcribe = partial(Transcript.of, body.for_a_model(), [a.text, b.text], dropped, secret.voter)
        await gateway.archive.hold(id, secret.time, whole.project, transcribe)
    await gateway.bus.put(BATTLES, id[:_STORED_DIGITS], secret.model_dump_json().encode())
    await show_more("", "")  # Or a battle of two empty replies would never tell its id.
    return whole


class _BattleStream(Response):
    """It begins with the first text, so that a refusal before that has its own status."""

    def __init__(self, body: BattleRequest, gateway: Gateway, caller: KeyHolder) -> None:
        super().__init__()
        self._request = (body, gateway, caller)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def show(more: Battle) -> None:
            nonlocal has_begun
            if not has_begun:
                headers = {"content-type": "text/event-stream; charset=utf-8"} | STREAM_HEADERS
                raw = [(name.encode(), value.encode()) for name, value in headers.items()]
                await send({"type": "http.response.start", "status": 200, "headers": raw})
                has_begun = True
            frame = f"data: {more.model_dump_json(ensure_ascii=True)}\n\n"
            await send({"type": "http.response.body", "body": frame.encode(), "more_body": True})

        try:
            await until_hangup(receive, _play(*self._request, show))
            end = b"data: [DONE]\n\n"
        except ModelyardError as error:
            if not has_begun:
                raise
            # A model's failure is worded with its id.
            nameless = Unavailable("a model failed in mid-reply, so this battle takes no vote", code=error.code)
            end = error_frame(error if isinstance(error, Forbidden) or error.code == "bus_unavailable" else nameless)
        await send({"type": "http.response.body", "body": end})


@router.post("/{id}/vote")
@keeps_to_projects
async def vote(id: str, body: Vote, caller: AppKey, gateway: Context) -> Reveal:
    """Counts once, however often it is sent, and tells who was who."""
    name = id[:_STORED_DIGITS]
    stored = await gateway.bus.get(BATTLES, name) if is_name(name) else None
    if stored is None:
        raise NotFound(f"there is no such battle; one is open from its last word on, for {BATTLES.ttl / 86400:g} days")
    secret, subject = _Secret.model_validate_json(stored.data), vote_subject("battle", name)
    caller.require_project(secret.project)
    voter = gateway.signer.voter(body.user) or secret.voter
    if secret.voter not in (None, voter):
        raise Forbidden("user: this is another user's battle")
    refusal = Conflict("this battle already has another vote", code="already_voted")
    if earlier := await last_cast(gateway.bus, subject):
        if (ballot := earlier.ballot).digest != body.winner:
            raise refusal
    else:
        ballot = Ballot(actor=caller.actor, project=secret.project, digest=body.winner, voter=voter)
        await _weigh(ballot, id, secret, Score.of_battle(secret.a, secret.b, body.winner), caller, gateway)
        await cast(gateway.bus, subject, ballot, refusal)
    counted, kept = bool(ballot.scores), ballot.conversation is not None
    return Reveal(id=id, winner=body.winner, a=secret.a.id, b=secret.b.id, counted=counted, kept=kept)


async def _weigh(ballot: Ballot, id: str, secret: _Secret, score: Score, caller: KeyHolder, gateway: Gateway) -> None:
    """Fills in how the vote counts, and where its conversation is kept."""
    name, voter = id[:_STORED_DIGITS], ballot.voter
    records = await asyncio.gather(*map(gateway.directory.record, (score.a.id, score.b.id)))
    if secret.by_entrant or _is_entrant(caller, records):
        ballot.uncounted = [score]
        return
    if voter and not await is_within_share(gateway.bus, voter, name, score):
        ballot.uncounted = [score]
    else:
        ballot.scores = [score]
        ballot.no_evidence_on = await has_had_their_say_on(gateway.bus, voter, name, score) if voter else []
    if not score.ties:
        ballot.conversation = await gateway.archive.keep(id, secret.time, secret.project, voter)


def _is_entrant(caller: KeyHolder, records: list[LiveRecord]) -> bool:
    """An admin runs the project, and in a small team owns all of its models."""
    return caller.role != "admin" and any(record.owner == caller.actor for record in records)
