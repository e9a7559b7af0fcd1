import asyncio
import json
import random
import uuid
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, model_validator

from modelyard._bus.envelope import Caller
from modelyard._bus.topology import BATTLES
from modelyard._domain.errors import Conflict, InvalidInput, ModelyardError, NotFound
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import NAME_PATTERN, is_name
from modelyard._domain.record import FORMAT_VERSION
from modelyard._domain.votes import (
    PAIRING_SUBJECT,
    Ballot,
    Pairing,
    PairingQuestion,
    Player,
    Score,
    Winner,
    vote_subject,
)
from modelyard._inference.replies import Reply, read_completion, read_persona_reply, with_room_to_reason
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.hangup import until_hangup
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.arena.wire import ask_arena, cast

router = APIRouter(prefix="/battles")

_PERSONA_FIELDS = {"memory", "chat_history", "bot_name", "user_name"}
_DEFAULT_MAX_TOKENS = 256
_Turns = Annotated[list[dict[str, Any]], Field(fail_fast=True)]
_random = random.SystemRandom()


class BattleRequest(BaseModel, extra="forbid"):
    """What both models answer: `messages`, a `prompt` alone, or the fields of a persona chat."""

    project: Annotated[str, Field(pattern=NAME_PATTERN)] | None = Field(None, description="Else the named models'")
    models: tuple[str, str] | None = Field(None, description="Two ids or aliases, instead of the arena's choice")
    messages: _Turns | None = Field(None, min_length=1, description="As in a chat completion")
    prompt: str | None = Field(None, description="Alone, the user's message. In a persona chat, its scene.")
    memory: str | None = None
    chat_history: _Turns | None = None
    bot_name: str | None = None
    user_name: str | None = None
    max_tokens: int | None = Field(None, ge=1, description=f"Else max_output_tokens, else {_DEFAULT_MAX_TOKENS}")

    @model_validator(mode="after")
    def _one_conversation(self) -> Self:
        if bool(self.messages) == bool(self.prompt or self._given(_PERSONA_FIELDS)):
            raise ValueError("give either messages, or a prompt, or a persona chat with chat_history")
        return self

    def _given(self, fields: set[str]) -> dict[str, Any]:
        return self.model_dump(include=fields, exclude_none=True)

    async def reply_of(self, record: LiveRecord, gateway: Gateway, caller: KeyHolder) -> str:
        """The answer alone. A model that reasons gets room for that on top, so that it is not at a disadvantage."""

        async def ask(max_tokens: int) -> Reply:
            if self._given(_PERSONA_FIELDS):
                path, read, body = "/chat", read_persona_reply, self._given({*_PERSONA_FIELDS, "prompt"})
            else:
                messages = self.messages or [{"role": "user", "content": self.prompt}]
                path, read, body = "/v1/chat/completions", read_completion, {"messages": messages}
            answer = await gateway.relay.call(record.id, caller, path, body | {"max_tokens": max_tokens})
            return read(json.dumps(answer))

        context = record.artifact and record.artifact.context_tokens
        usual = min(_DEFAULT_MAX_TOKENS, context // 2) if context else _DEFAULT_MAX_TOKENS
        limit = self.max_tokens or record.submission.generation_params.max_output_tokens or usual
        reply = await ask(limit)
        if reply.lacked_room_to_reason:
            reply = await ask(with_room_to_reason(limit, (await gateway.relay.limits(record)).max_model_len))
        if reply.is_still_reasoning:
            raise InvalidInput("max_tokens: a model was still reasoning at the limit, so raise it")
        return reply.text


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


class Vote(BaseModel, extra="forbid"):
    winner: Winner


class Reveal(BaseModel):
    id: str
    winner: Winner
    a: str = Field(description="The id of the model behind reply a")
    b: str


@router.post("", status_code=201)
async def start_battle(body: BattleRequest, request: Request, caller: AnyKey, gateway: Context) -> Battle:
    """Two replies, in random order and without their authors' names."""
    pair = await (_named(gateway, body.models, body.project) if body.models else _chosen(gateway, body.project))
    _random.shuffle(pair)
    a, b = await until_hangup(request.receive, _replies(body, pair, gateway, caller))
    battle = Battle(id=uuid.uuid4().hex, project=pair[0].submission.project, a=a, b=b)
    secret = _Secret(project=battle.project, a=_player(pair[0]), b=_player(pair[1]))
    await gateway.bus.put(BATTLES, battle.id, secret.model_dump_json().encode())
    return battle


@router.post("/{id}/vote")
async def vote(id: str, body: Vote, caller: AnyKey, gateway: Context) -> Reveal:
    """Counts once, however often it is sent, and tells who was who."""
    stored = await gateway.bus.get(BATTLES, id) if is_name(id) else None
    if stored is None:
        raise NotFound(f"there is no such battle; a battle is open for {BATTLES.ttl / 86400:g} days")
    secret, winner = _Secret.model_validate_json(stored.data), body.winner
    score = Score(a=secret.a, b=secret.b, a_wins=winner == "a", b_wins=winner == "b", ties=winner == "tie")
    ballot = Ballot(actor=caller.actor, project=secret.project, digest=winner, scores=[score])
    refusal = Conflict("this battle already has another vote", code="already_voted")
    await cast(gateway.bus, vote_subject("battle", id), ballot, refusal)
    return Reveal(id=id, winner=winner, a=secret.a.id, b=secret.b.id)


def _player(record: LiveRecord) -> Player:
    return Player(id=record.id, generation=record.generation)


async def _named(gateway: Gateway, models: tuple[str, str], project: str | None) -> list[LiveRecord]:
    # Not as the caller: an evaluator may call a pending model, but only deployed ones battle.
    first, second = [await gateway.directory.route(model, Caller()) for model in models]
    if first.id == second.id:
        raise InvalidInput(f"models: both are {first.id}")
    project = project or first.submission.project
    if stranger := next((record for record in (first, second) if record.submission.project != project), None):
        raise InvalidInput(f"models: {stranger.id} is in the project {stranger.submission.project}, not {project}")
    return [first, second]


def can_battle(record: LiveRecord) -> bool:
    return record.health != "down" and record.removal is None


def too_few_models(project: str, deployed: list[LiveRecord]) -> str:
    message = f"a battle needs two deployed models, and the project {project} has {len(deployed)}"
    away = [f"{record.id} is {record.condition}" for record in deployed if not can_battle(record)]
    return f"{message}, but {', '.join(away)}" if away else message


async def _chosen(gateway: Gateway, project: str | None) -> list[LiveRecord]:
    project = project or "default"
    deployed = [record for record in await gateway.directory.deployed() if record.submission.project == project]
    ready = {record.id: record for record in deployed if can_battle(record)}
    if len(ready) < 2:
        raise Conflict(too_few_models(project, deployed), code="too_few_models")
    if len(ready) == 2:
        return list(ready.values())
    question = PairingQuestion(project=project, players=list(map(_player, ready.values())))
    return [ready[model] for model in (await ask_arena(gateway.bus, PAIRING_SUBJECT, question, Pairing)).ids]


async def _replies(body: BattleRequest, pair: list[LiveRecord], gateway: Gateway, caller: KeyHolder) -> list[str]:
    """Both or neither. They arrive together, so that speed does not give a model away."""
    try:
        async with asyncio.TaskGroup() as group:
            replies = [group.create_task(body.reply_of(record, gateway, caller)) for record in pair]
    except* ModelyardError as errors:
        raise errors.exceptions[0] from None
    return [reply.result() for reply in replies]
