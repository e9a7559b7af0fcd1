"""What a model said, read from a chat completion or from a predictor's persona chat."""

import re
from typing import NamedTuple

from pydantic import BaseModel, Field

# A server without a reasoning parser leaves the reasoning in the text.
_INLINE_REASONING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.S)
_REASONING_TOKENS = 1024


class Reply(NamedTuple):
    """`text` is the answer alone. `error` says why there is none, for callers that count failures."""

    text: str = ""
    error: str | None = None
    reasoning: str = ""
    finish_reason: str | None = None

    @property
    def lacked_room_to_reason(self) -> bool:
        return bool(self.reasoning) and self.finish_reason == "length"

    @property
    def is_still_reasoning(self) -> bool:
        return self.lacked_room_to_reason and not self.text.strip()


def with_room_to_reason(answer_tokens: int, context_tokens: int | None) -> int:
    """Reasoning counts toward `max_tokens`. Half of the context stays the prompt's."""
    wanted = answer_tokens + _REASONING_TOKENS
    return max(answer_tokens, min(wanted, context_tokens // 2)) if context_tokens else wanted


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _PersonaReply(BaseModel):
    model_output: str
    reasoning_content: str | None = None
    finish_reason: str | None = None


class _Piece(_Message):
    """Of a chat completion, with a `delta`, or of a persona chat."""

    index: int = 0
    delta: _Message = _Message()
    model_output: str = ""
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_Piece]


def read_chunk(body: bytes | str, index: int = 0) -> Reply:
    """What one event of a predictor's stream adds to that choice."""
    piece = next((each for each in _Chunk.model_validate_json(body).choices if each.index == index), _Piece())
    reasoning = piece.delta.reasoning_content or piece.reasoning_content or ""
    return Reply(piece.delta.content or piece.model_output, None, reasoning, piece.finish_reason)


def read_completion(body: bytes | str) -> Reply:
    choice = _Completion.model_validate_json(body).choices[0]
    message = choice.message
    text, reasoning = message.content or message.refusal or "", message.reasoning_content or message.reasoning or ""
    if not reasoning and (inline := _INLINE_REASONING.match(text)):
        text, reasoning = text[inline.end() :], inline[0]
    return Reply(text, None, reasoning, choice.finish_reason)


def read_persona_reply(body: bytes | str) -> Reply:
    reply = _PersonaReply.model_validate_json(body)
    return Reply(reply.model_output, None, reply.reasoning_content or "", reply.finish_reason)
