"""What a model said, read from a chat completion or from a predictor's persona chat."""

import re
from typing import NamedTuple

from pydantic import BaseModel, Field

# A server without a reasoning parser leaves the reasoning in the text.
_INLINE_REASONING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.S)


class Reply(NamedTuple):
    """`text` is the answer alone. `error` says why there is none, for callers that count failures."""

    text: str = ""
    error: str | None = None
    reasoning: str = ""
    finish_reason: str | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason == "length"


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


def read_completion(body: bytes) -> Reply:
    choice = _Completion.model_validate_json(body).choices[0]
    message = choice.message
    text, reasoning = message.content or message.refusal or "", message.reasoning_content or message.reasoning or ""
    if not reasoning and (inline := _INLINE_REASONING.match(text)):
        text, reasoning = text[inline.end() :], inline[0]
    return Reply(text, None, reasoning, choice.finish_reason)


def read_persona_reply(body: bytes) -> Reply:
    reply = _PersonaReply.model_validate_json(body)
    return Reply(reply.model_output, None, reply.reasoning_content or "", reply.finish_reason)
