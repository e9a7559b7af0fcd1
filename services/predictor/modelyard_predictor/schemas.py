"""The bodies that the predictor takes. A field that it cannot honour is an error, never ignored."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from modelyard import InvalidInput
from modelyard._domain.errors import reasons_of
from modelyard._domain.formatter import TemplateKwargs
from modelyard._domain.text import parse_json
from modelyard_predictor.prompts.conversation import Conversation, Turn
from modelyard_predictor.prompts.messages import Message

MAX_CHOICES = 16
_MAX_MESSAGES = 4096
_MAX_REASONS = 10

# OpenAI's fields that are not offered here, each with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "parallel_tool_calls": (True, False),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "echo": (False,),
    "suffix": ("",),
    "store": (False,),
    "modalities": (["text"],),
    "service_tier": ("auto", "default"),
}
# These label a request for its sender, and change no reply.
_LABELS = ("model", "user", "metadata", "safety_identifier", "prompt_cache_key")

# The names that servers give to the reasoning of a reply.
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")

_Tokens = Annotated[list[Annotated[int, Field(ge=0, strict=True)]], Field(fail_fast=True)]
_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Count = Annotated[int, Field(ge=1)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Options(_Body):
    """None means the submission's default."""

    max_tokens: _Count | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=-1, le=1_000_000)
    min_p: float | None = Field(None, ge=0, le=1)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    # llama.cpp calls it repeat_penalty.
    repetition_penalty: float | None = Field(
        None, ge=0.1, le=10, validation_alias=AliasChoices("repetition_penalty", "repeat_penalty")
    )
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: list[Annotated[str, Field(min_length=1, max_length=200)]] | None = Field(None, max_length=16)
    best_of: _Count | None = Field(None, le=MAX_CHOICES)

    @field_validator("max_tokens", mode="before")
    @classmethod
    def _minus_one_is_no_length(cls, length: Any) -> Any:
        """As llama.cpp's users send it."""
        return None if length == -1 else length

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop


class OpenAIOptions(Options):
    n: _Count = Field(1, le=MAX_CHOICES)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    ignore_eos: bool = False
    logit_bias: dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=300)
    response_format: dict[str, Any] = {"type": "text"}

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_offered(cls, body: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in body.items() if value is not None and name not in _LABELS}
        for name, harmless in _UNSUPPORTED.items():
            value = given.pop(name, harmless[0])
            if not any(type(value) is type(other) and value == other for other in harmless):
                raise ValueError(f"{name}: not supported")
        if "max_completion_tokens" in given:
            given["max_tokens"] = given.pop("max_completion_tokens")
        return given

    @field_validator("response_format")
    @classmethod
    def _known_format(cls, form: dict[str, Any]) -> dict[str, Any]:
        if form not in ({"type": "text"}, {"type": "json_object"}):
            raise ValueError("only the types text and json_object are supported")
        return form

    @model_validator(mode="after")
    def _enough_candidates(self) -> Self:
        if self.best_of is not None and self.best_of < self.n:
            raise ValueError("best_of: must be at least n")
        return self


class ChatMessage(BaseModel):
    """Clients send back the whole of an earlier reply, so fields that are not known here are let through."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str
    name: _Name | None = None
    reasoning_content: str | None = Field(None, validation_alias=AliasChoices(*_REASONING_FIELDS))
    tool_calls: Any = None
    function_call: Any = None
    audio: Any = None

    @field_validator("content", mode="before")
    @classmethod
    def _text_only(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise ValueError("only text parts are supported")
        return "\n".join(part["text"] for part in content)

    @field_validator("tool_calls", "function_call", "audio")
    @classmethod
    def _nothing_but_text(cls, given: Any) -> None:
        if given:
            raise ValueError("not supported")

    def plain(self) -> Message:
        message = {"role": self.role, "content": self.content} | ({"name": self.name} if self.name else {})
        if self.reasoning_content is not None:  # Under both of the names that transformers gives a template.
            message |= {"reasoning_content": self.reasoning_content, "thinking": self.reasoning_content}
        return message


_Messages = Annotated[list[ChatMessage], Field(min_length=1, max_length=_MAX_MESSAGES)]


class ChatRequest(OpenAIOptions):
    messages: _Messages
    chat_template_kwargs: TemplateKwargs = {}


class CompletionRequest(OpenAIOptions):
    prompt: list[str | _Tokens] = Field(min_length=1, max_length=MAX_CHOICES)

    @field_validator("prompt", mode="before")
    @classmethod
    def _one_or_many_prompts(cls, prompt: Any) -> Any:
        is_tokens = isinstance(prompt, list) and prompt and isinstance(prompt[0], int)
        return [prompt] if isinstance(prompt, str) or is_tokens else prompt

    @model_validator(mode="after")
    def _bounded_work(self) -> Self:
        if len(self.prompt) * self.n > MAX_CHOICES:
            raise ValueError(f"n: times the number of prompts, it may be at most {MAX_CHOICES}")
        return self


class TokenizeRequest(_Body):
    model: str | None = None
    prompt: str | None = None
    messages: _Messages | None = None
    chat_template_kwargs: TemplateKwargs = {}
    add_special_tokens: bool = True

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.prompt is None) == (self.messages is None):
            raise ValueError("give either prompt or messages")
        if self.chat_template_kwargs and self.messages is None:
            raise ValueError("chat_template_kwargs: applies only to messages")
        return self


class HistoryEntry(BaseModel):
    sender: _Name
    message: str


class PersonaRequest(Options):
    memory: str = ""
    prompt: str = ""
    chat_history: list[HistoryEntry] = Field([], max_length=_MAX_MESSAGES)
    bot_name: _Name = "Bot"
    user_name: _Name = "User"
    chat_template_kwargs: TemplateKwargs = {}

    def conversation(self) -> Conversation:
        turns = [self._turn(entry) for entry in self.chat_history]
        return Conversation(turns, self.bot_name, self.user_name, self.memory, self.prompt)

    def _turn(self, entry: HistoryEntry) -> Turn:
        """A name counts before a role, unless both speakers have it."""
        user, bot = Turn(self.user_name, entry.message, False), Turn(self.bot_name, entry.message, True)
        sender = entry.sender.strip().casefold()
        named = [turn for turn in (bot, user) if turn.speaker == entry.sender]
        named = named or [turn for turn in (bot, user) if turn.speaker.strip().casefold() == sender]
        by_role = {"bot": bot, "assistant": bot, "user": user}.get(sender)
        if len(named) == 1:
            return named[0]
        return by_role or next(iter(named), Turn(entry.sender, entry.message, False))


Body = TypeVar("Body", bound=BaseModel)


def parse(kind: type[Body], body: bytes) -> Body:
    data = parse_json(body)
    if not isinstance(data, dict):
        raise InvalidInput("the body must be a JSON object", code="invalid_request")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise InvalidInput(reasons_of(error)[:_MAX_REASONS], code="invalid_request") from None
