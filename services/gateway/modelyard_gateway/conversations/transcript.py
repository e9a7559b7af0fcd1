"""A request and its replies, as the plain messages that a trainer takes."""

import json
from collections import defaultdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ValidationError

from modelyard._domain.persona import Persona, persona_messages
from modelyard._domain.record import FORMAT_VERSION
from modelyard._domain.text import join_text_parts
from modelyard._domain.votes import ChatMessage

Json = dict[str, Any]


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, BeforeValidator(join_text_parts)]
    tool_calls: None = None


class Transcript(BaseModel):
    format_version: int = FORMAT_VERSION
    # The keyed hash of the request's `user`.
    voter: str | None
    prompt: list[ChatMessage]
    replies: list[str]

    @classmethod
    def of(cls, request: Json, replies: list[str], dropped: int, voter: str | None) -> Self | None:
        """Without the oldest messages that were `dropped`. None for what plain messages cannot hold, such as tools."""
        if request.get("tools") or request.get("continue_final_message"):
            return None
        try:
            messages = _messages(request)
        except ValidationError:
            return None
        unread = set([place for place, each in enumerate(messages) if each["role"] != "system"][:dropped])
        prompt = [each for place, each in enumerate(messages) if place not in unread]
        return cls(voter=voter, prompt=prompt, replies=replies)

    @classmethod
    def of_exchange(cls, request: bytes, response: bytes, voter: str | None) -> Self | None:
        """`response` is a predictor's, whole or streamed."""
        frames = [line[6:] for line in response.splitlines() if line.startswith(b"data: {")]
        objects = [json.loads(frame) for frame in ([response] if response.startswith(b"{") else frames)]
        last = objects[-1].get("response", objects[-1])
        if "output" in last:
            parts = (part for item in last["output"] if item["type"] == "message" for part in item["content"])
            replies = ["".join(part["text"] for part in parts)]
        else:
            replies = _choices(objects)
        return cls.of(json.loads(request), replies, last.get("truncated_messages", 0), voter)


def _messages(request: Json) -> list[dict[str, str]]:
    if isinstance(given := request.get("messages") or request.get("input"), str):
        given = [{"role": "user", "content": given}]
    if given is None:
        persona = Persona.model_validate({name: each for name, each in request.items() if each is not None})
        return persona_messages(persona.turns(), persona.bot_name, persona.user_name, persona.memory, persona.prompt)
    instructions = [{"role": "system", "content": request["instructions"]}] if request.get("instructions") else []
    spoken = (
        each | {"tool_calls": each.get("tool_calls") or None} for each in given if each.get("type") != "reasoning"
    )
    messages = map(_Message.model_validate, (*instructions, *spoken))
    return [{"role": "system" if each.role == "developer" else each.role, "content": each.content} for each in messages]


def _choices(objects: list[Json]) -> list[str]:
    texts: dict[int, str] = defaultdict(str)
    for choice in (choice for each in objects for choice in each["choices"]):
        part = choice.get("message") or choice.get("delta") or choice
        texts[choice["index"]] += part.get("content") or part.get("model_output") or ""
    return [texts[index] for index in sorted(texts)]
