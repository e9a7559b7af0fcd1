"""Chat messages. Clients send back the whole of an earlier reply, so fields that are not known here are let through."""

from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, field_validator, model_validator

from modelyard import InvalidInput
from modelyard._domain.persona import Name
from modelyard._domain.text import join_text_parts, parse_json
from modelyard_predictor.prompts.messages import Message

# The names that servers give to the reasoning of a reply.
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


class _CalledFunction(BaseModel):
    name: Name
    arguments: dict[str, Any] = {}

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_templates_take_them(cls, arguments: Any) -> Any:
        try:
            return parse_json(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        except InvalidInput as error:
            raise ValueError(error.message) from None


class _ToolCall(BaseModel):
    id: str = ""
    type: Literal["function"] = "function"
    function: _CalledFunction


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | None = None
    name: Name | None = None
    reasoning_content: str | None = Field(None, validation_alias=AliasChoices(*_REASONING_FIELDS))
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: Any = None
    audio: Any = None

    _text_only = field_validator("content", mode="before")(join_text_parts)

    @field_validator("function_call", "audio")
    @classmethod
    def _not_offered(cls, given: Any) -> None:
        if given:
            raise ValueError("not supported")

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.role != "assistant" and self.tool_calls:
            raise ValueError("tool_calls: only an assistant's message has them")
        if self.role != "assistant" and self.content is None:
            raise ValueError("content: required")
        return self

    def plain(self) -> Message:
        message: Message = {"role": self.role, "content": self.content or ""}
        if self.name:
            message["name"] = self.name
        if self.reasoning_content is not None:  # Under both of the names that transformers gives a template.
            message |= {"reasoning_content": self.reasoning_content, "thinking": self.reasoning_content}
        if self.tool_calls:
            message["tool_calls"] = [call.model_dump() for call in self.tool_calls]
        if self.role == "tool":
            message["tool_call_id"] = self.tool_call_id or ""
        return message
