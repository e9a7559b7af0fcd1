"""/v1/completions."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from modelyard_predictor.schemas.base import Tokens
from modelyard_predictor.schemas.options import OpenAIOptions, TopLogprobs

_MAX_BATCH = 256


class CompletionRequest(OpenAIOptions):
    prompt: list[str | Tokens] = Field(min_length=1, max_length=_MAX_BATCH)
    # 0 is for scoring a prompt.
    max_tokens: int | None = Field(None, ge=0)
    echo: bool = False
    logprobs: TopLogprobs | None = None
    add_special_tokens: bool = True

    @property
    def logprobs_to_list(self) -> int | None:
        return self.logprobs

    @field_validator("prompt", mode="before")
    @classmethod
    def _one_or_many_prompts(cls, prompt: Any) -> Any:
        is_tokens = isinstance(prompt, list) and prompt and isinstance(prompt[0], int)
        return [prompt] if isinstance(prompt, str) or is_tokens else prompt

    @field_validator("logprobs", mode="before")
    @classmethod
    def _as_chat_has_it(cls, count: Any) -> Any:
        return {False: None, True: 0}[count] if isinstance(count, bool) else count

    @model_validator(mode="after")
    def _some_work_and_not_too_much(self) -> Self:
        if self.max_tokens == 0 and not self.echo:
            raise ValueError("max_tokens: may be 0 only with echo")
        if len(self.prompt) * self.n > _MAX_BATCH:
            raise ValueError(f"n: times the number of prompts, it may be at most {_MAX_BATCH}")
        return self
