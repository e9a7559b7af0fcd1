"""/v1/chat/completions, and the routes that only tokenize."""

from typing import Literal, Self

from pydantic import Field, model_validator

from modelyard._domain.formatter import TemplateKwargs
from modelyard._domain.persona import MAX_MESSAGES
from modelyard_predictor.prompts.messages import Chat
from modelyard_predictor.schemas.base import Body, Tokens, without_nulls
from modelyard_predictor.schemas.messages import ChatMessage
from modelyard_predictor.schemas.options import OpenAIOptions, TopLogprobs, Truncation
from modelyard_predictor.schemas.tools import ToolOptions


class _ChatFields(ToolOptions):
    """All that goes into the prompt."""

    messages: list[ChatMessage] = Field([], min_length=1, max_length=MAX_MESSAGES)
    chat_template_kwargs: TemplateKwargs = {}
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    continue_final_message: bool = False
    add_generation_prompt: bool | None = None

    @model_validator(mode="after")
    def _continues_or_begins(self) -> Self:
        if self.continue_final_message and self.add_generation_prompt:
            raise ValueError("continue_final_message cannot go with add_generation_prompt")
        if self.continue_final_message and any(last.tool_calls or last.role == "tool" for last in self.messages[-1:]):
            raise ValueError("continue_final_message: the final message is a tool's call or result")
        return self

    def chat(self) -> Chat:
        kwargs = dict(self.chat_template_kwargs)
        if self.add_generation_prompt is False and not self.continue_final_message:
            kwargs["add_generation_prompt"] = False
        messages = [message.plain() for message in self.messages]
        return Chat(messages, kwargs, self.shown_tools(), self.reasoning_effort, self.continue_final_message)


class ChatRequest(OpenAIOptions, _ChatFields):
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    logprobs: bool = False
    top_logprobs: TopLogprobs = 0
    truncation: Truncation = "disabled"

    @property
    def logprobs_to_list(self) -> int | None:
        return self.top_logprobs if self.logprobs else None

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs: needs logprobs to be true")
        if self.requires_call:
            self.refuse_beside(
                "a required call", "ignore_eos", "min_tokens", "stop_token_ids", "continue_final_message"
            )
        if self.response_format.type != "text":
            self.refuse_beside("a response_format", "continue_final_message")
        return self


class TokenizeRequest(_ChatFields):
    model: str | None = None
    prompt: str | None = None
    add_special_tokens: bool = True

    _null_is_unset = model_validator(mode="before")(without_nulls)

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.prompt is None) == (not self.messages):
            raise ValueError("give either prompt or messages")
        if self.prompt is not None and (unused := self.model_fields_set & _ChatFields.model_fields.keys()):
            raise ValueError(f"{min(unused)}: applies only to messages")
        return self


class DetokenizeRequest(Body):
    model: str | None = None
    tokens: Tokens
