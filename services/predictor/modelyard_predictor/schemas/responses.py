"""/v1/responses, as the chat request that asks for the same. That checks whatever is only passed on."""

from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from modelyard._domain.persona import MAX_MESSAGES
from modelyard_predictor.schemas.base import Body, validated
from modelyard_predictor.schemas.chat import ChatRequest
from modelyard_predictor.schemas.options import Options, StreamOptions, Truncation, without_harmless

Json = dict[str, Any]

_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "store": (False,),
    "background": (False,),
    "top_logprobs": (0,),
    # The reasoning is given in the clear, and taken back so.
    "include": ([], ["reasoning.encrypted_content"]),
}
_NEED_STORED_STATE = ("previous_response_id", "conversation", "prompt")


class _Part(BaseModel):
    text: str


class _Item(BaseModel):
    """Clients send back the whole of an earlier output, so fields that are not known here are let through."""

    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: str | None = None
    content: Any = None
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""
    output: Any = None


class _Text(Body):
    format: Json = {"type": "text"}
    verbosity: Literal["medium"] | None = None


class _Reasoning(Body):
    effort: str | None = None
    # The whole of the reasoning is given, so there is nothing to sum up.
    summary: str | None = None


class ResponsesRequest(Options):
    input: list[_Item] = Field(min_length=1, max_length=MAX_MESSAGES)
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    tools: list[Json] = []
    tool_choice: str | Json = "auto"
    parallel_tool_calls: bool = True
    text: _Text = _Text()
    reasoning: _Reasoning = _Reasoning()
    chat_template_kwargs: Json = {}
    truncation: Truncation = "disabled"
    stream: bool = False
    stream_options: StreamOptions | None = None
    metadata: Json | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_offered(cls, body: Json) -> Json:
        if stateful := next((name for name in _NEED_STORED_STATE if body.get(name) is not None), None):
            raise ValueError(f"{stateful}: nothing is stored here, so send the whole conversation as input")
        return without_harmless(body, _UNSUPPORTED) | {"metadata": body.get("metadata")}

    @field_validator("input", mode="before")
    @classmethod
    def _text_is_a_users_message(cls, given: Any) -> Any:
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def as_chat(self) -> ChatRequest:
        form = self.text.format
        fields = self.model_dump(include={*Options.model_fields, "parallel_tool_calls", "chat_template_kwargs"}) | {
            "messages": self._messages(),
            "max_tokens": self.max_output_tokens or self.max_tokens,
            "tools": [_nested(tool) for tool in self.tools],
            "tool_choice": _chat_tool_choice(self.tool_choice),
            "response_format": _nested(form) if form.get("type") == "json_schema" else form,
            "reasoning_effort": self.reasoning.effort,
            "truncation": self.truncation,
        }
        return validated(ChatRequest, fields)

    def _messages(self) -> list[Json]:
        """An assistant's reasoning, text and calls are separate items here, and one message in a chat."""
        messages: list[Json] = [{"role": "system", "content": self.instructions}] if self.instructions else []
        for item in self.input:
            last = messages[-1] if messages and messages[-1]["role"] == "assistant" else None
            if item.type == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.output})
            elif item.type == "function_call":
                if last is None:
                    messages.append(last := {"role": "assistant"})
                call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
                last.setdefault("tool_calls", []).append(call)
            elif item.type == "reasoning":
                if thoughts := _text_of(item.content):
                    messages.append({"role": "assistant", "reasoning_content": thoughts})
            elif item.role == "assistant" and last and last.keys() == {"role", "reasoning_content"}:
                last["content"] = item.content
            else:
                messages.append({"role": item.role, "content": item.content})
        return messages


def _text_of(parts: Any) -> str:
    return "\n".join(validated(_Part, part).text for part in parts) if isinstance(parts, list) else ""


def _nested(flat: Any) -> Any:
    """Chat has the fields of a tool, a choice or a format under the name of its type."""
    if not isinstance(flat, dict):
        return flat
    return {"type": flat.get("type"), str(flat.get("type")): {key: each for key, each in flat.items() if key != "type"}}


def _chat_tool_choice(choice: str | Json) -> Any:
    match choice:
        case {"type": "allowed_tools", "tools": list(tools), **others}:
            return _nested({"type": "allowed_tools", **others, "tools": [*map(_nested, tools)]})
    return _nested(choice)
