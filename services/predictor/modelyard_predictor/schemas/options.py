"""How a request wants its replies sampled."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, field_validator, model_validator

from modelyard_predictor.schemas.base import Body, Token, without_nulls
from modelyard_predictor.structured.schema import ANY_OBJECT, enforceable

MAX_CHOICES = 16
TopLogprobs = Annotated[int, Field(ge=0, le=20, strict=True)]
Truncation = Literal["auto", "disabled"]
_Count = Annotated[int, Field(ge=1)]

# Fields of OpenAI's and vLLM's that a route may lack, each with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "parallel_tool_calls": (True, False),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "top_logprobs": (0,),
    "echo": (False,),
    "truncation": ("disabled",),
    "suffix": ("",),
    "store": (False,),
    "modalities": (["text"],),
    "verbosity": ("medium",),
    "skip_special_tokens": (True,),
    "include_stop_str_in_output": (False,),
}
# These label a request for its sender, or ask for speed, and change no reply.
_WITHOUT_EFFECT = (
    *("model", "user", "metadata", "safety_identifier"),
    *("service_tier", "prediction", "prompt_cache_key", "prompt_cache_retention"),
)


def without_harmless(body: dict[str, Any], unsupported: dict[str, tuple[object, ...]]) -> dict[str, Any]:
    """Raises for a field of `unsupported` that asks for something."""
    given = {name: value for name, value in without_nulls(body).items() if name not in _WITHOUT_EFFECT}
    for name, harmless in unsupported.items():
        if name in given and (type(value := given.pop(name)), value) not in [(type(each), each) for each in harmless]:
            raise ValueError(f"{name}: not supported")
    return given


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class NamedSchema(Body):
    name: str | None = None
    description: str | None = None
    strict: bool | None = None
    content: dict[str, Any] = Field(alias="schema")


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _schema_where_named(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError("json_schema goes with the type json_schema, and only with that")
        return self

    def enforced(self) -> str | None:
        """It blocks."""
        if self.json_schema:
            return enforceable({"response_format": self.json_schema.content})[0]
        return ANY_OBJECT if self.type == "json_object" else None


class Options(Body):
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
        """vLLM's users send an empty word for none."""
        return ([stop] if stop else []) if isinstance(stop, str) else stop


class ChoiceOptions(Options):
    n: _Count = Field(1, le=MAX_CHOICES)
    stream: bool = False

    @model_validator(mode="after")
    def _enough_candidates(self) -> Self:
        if self.best_of is not None and self.best_of < self.n:
            raise ValueError("best_of: must be at least n")
        return self


class OpenAIOptions(ChoiceOptions):
    stream_options: StreamOptions = StreamOptions()
    ignore_eos: bool = False
    min_tokens: int = Field(0, ge=0)
    stop_token_ids: list[Token] = Field([], max_length=64)
    logit_bias: dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=300)
    response_format: ResponseFormat = ResponseFormat()

    @property
    def logprobs_to_list(self) -> int | None:
        """How many of the likeliest tokens. None is for no log probabilities at all."""
        raise NotImplementedError

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_offered(cls, body: dict[str, Any]) -> dict[str, Any]:
        given = without_harmless(
            body, {name: each for name, each in _UNSUPPORTED.items() if name not in cls.model_fields}
        )
        if "max_completion_tokens" in given:
            given["max_tokens"] = given.pop("max_completion_tokens")
        return given

    @model_validator(mode="after")
    def _only_a_schema_ends_its_reply(self) -> Self:
        if self.response_format.type != "text":
            self.refuse_beside("a response_format", "ignore_eos", "min_tokens", "stop_token_ids")
        return self

    def refuse_beside(self, what: str, *fields: str) -> None:
        if given := next((name for name in fields if getattr(self, name)), None):
            raise ValueError(f"{given} cannot go with {what}")
