"""Getting a battle's two replies."""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from modelyard._domain.errors import InvalidInput
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import NAME_PATTERN
from modelyard._inference.replies import read_chunk, read_completion, read_persona_reply, with_room_to_reason
from modelyard._runtime.event_loop import in_background
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.relay import Call
from modelyard_gateway.routes.arena.pairs import chosen_pair, named_pair
from modelyard_gateway.routes.arena.voters import User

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
    truncation: Literal["auto", "disabled"] | None = Field(None, description="For `messages`, as in a chat completion")
    stream: bool = False
    user: User | None = None

    @model_validator(mode="after")
    def _one_conversation(self) -> Self:
        if bool(self.messages) == bool(self.prompt or self._given(_PERSONA_FIELDS)):
            raise ValueError("give either messages, or a prompt, or a persona chat with chat_history")
        if self.is_persona_chat and self.truncation == "disabled":
            raise ValueError("truncation: a persona chat always drops the history that does not fit")
        return self

    def _given(self, fields: set[str]) -> dict[str, Any]:
        return self.model_dump(include=fields, exclude_none=True)

    @property
    def is_persona_chat(self) -> bool:
        return bool(self._given(_PERSONA_FIELDS))

    def for_a_model(self) -> dict[str, Any]:
        if self.is_persona_chat:
            return self._given({*_PERSONA_FIELDS, "prompt"})
        return {"messages": self.messages or [{"role": "user", "content": self.prompt}]} | self._given({"truncation"})


@dataclass
class Side:
    record: LiveRecord
    text: str = ""
    # How many of the oldest messages it did not read. None until it answers.
    dropped: int | None = None
    is_done: bool = False
    is_too_small: bool = False


class _NeedsRoomToReason(Exception):
    pass


class Bout:
    def __init__(self, request: BattleRequest, gateway: Gateway, caller: KeyHolder) -> None:
        self._request = request
        self._gateway = gateway
        self._caller = caller
        self._changed = asyncio.Event()
        self.sides: list[Side] = []

    async def play(self, show: Callable[[str, str], Awaitable[None]]) -> None:
        """Both replies or neither. A model that has no room for the conversation sits out, unless it was named."""
        request, too_small = self._request, set[str]()
        while True:
            if request.models:
                pair = await named_pair(self._gateway, self._caller, request.models, request.project)
            else:
                pair = await chosen_pair(self._gateway, self._caller, request.project, too_small)
            self.sides = [Side(record) for record in _random.sample(pair, 2)]
            try:
                async with in_background(*map(self._write, self.sides)):
                    return await self._show_in_step(show)
            except InvalidInput:
                refusing = {side.record.id for side in self.sides if side.is_too_small}
                if request.models or not refusing:
                    raise
                too_small |= refusing

    async def _show_in_step(self, show: Callable[[str, str], Awaitable[None]]) -> None:
        """Neither reply runs ahead of the other, so that speed does not give a model away, or win it votes."""
        (a, b), shown, is_over = self.sides, 0, False
        while not is_over:
            await self._changed.wait()
            self._changed.clear()
            is_over = a.is_done and b.is_done
            written = [len(side.text) for side in (a, b) if not side.is_done]
            if (reached := min(written, default=max(len(a.text), len(b.text)))) > shown:
                await show(a.text[shown:reached], b.text[shown:reached])
                shown = reached

    async def _write(self, side: Side) -> None:
        """The answer alone. A model that reasons gets room for that on top, so that it is not at a disadvantage."""
        record = side.record
        context = record.artifact and record.artifact.usable_context_tokens
        usual = min(_DEFAULT_MAX_TOKENS, context // 2) if context else _DEFAULT_MAX_TOKENS
        limit = self._request.max_tokens or record.submission.generation_params.max_output_tokens or usual
        try:
            await self._ask(side, limit, has_room_to_reason=False)
        except _NeedsRoomToReason:
            context = (await self._gateway.relay.limits(record)).max_model_len
            await self._ask(side, with_room_to_reason(limit, context), has_room_to_reason=True)
        side.is_done = True
        self._changed.set()

    async def _ask(self, side: Side, max_tokens: int, *, has_room_to_reason: bool) -> None:
        request, has_reasoned = self._request, False
        path, read = (
            ("/chat", read_persona_reply) if request.is_persona_chat else ("/v1/chat/completions", read_completion)
        )

        def add(data: bytes) -> None:
            nonlocal has_reasoned
            piece = read_chunk(data) if request.stream else read(data)
            # What a stream has shown cannot be taken back, so it does not wait to see whether the room is enough.
            is_cramped = bool(piece.reasoning) if request.stream else piece.lacked_room_to_reason
            if is_cramped and not (has_room_to_reason or side.text):
                raise _NeedsRoomToReason
            has_reasoned = has_reasoned or bool(piece.reasoning)
            side.text += piece.text
            if side.dropped is None:
                side.dropped = json.loads(data).get("truncated_messages", 0)
            if has_reasoned and piece.finish_reason == "length" and not side.text.strip():
                raise InvalidInput("max_tokens: a model was still reasoning at the limit, so raise it")
            self._changed.set()

        body = request.for_a_model() | {"max_tokens": max_tokens} | ({"stream": True} if request.stream else {})
        try:
            await self._gateway.relay.read(Call(side.record.id, self._caller, path, json.dumps(body).encode()), add)
        except InvalidInput as error:
            side.is_too_small = error.code == "context_length_exceeded"
            raise
