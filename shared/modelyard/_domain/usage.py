"""Usage: what a predictor reports of one request, and what the gateway tells of many."""

from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

USAGE_HEADER = "Modelyard-Usage"
# A stream's header has only the prompt's tokens. The whole report follows its last event, as a comment. JSON holds no
# line break, so no reply can imitate this.
USAGE_COMMENT = b":\n: usage "

Dimension = Literal["model", "alias", "key"]


class UsageReport(NamedTuple):
    prompt_tokens: int
    completion_tokens: int = 0
    # The longest reply's tokens, and the seconds from its first to its last.
    longest: int = 0
    writing_seconds: float = 0.0

    def __str__(self) -> str:
        return f"{self.prompt_tokens} {self.completion_tokens} {self.longest} {self.writing_seconds:.6f}"

    @classmethod
    def parse(cls, text: str | bytes) -> "UsageReport | None":
        with suppress(ValueError):
            prompt, completion, longest, seconds = text.split()
            return cls(int(prompt), int(completion), int(longest), float(seconds))
        return None

    @property
    def seconds_per_token(self) -> float:
        return self.writing_seconds / (self.longest - 1) if self.longest > 1 else 0.0


class Seconds(BaseModel):
    mean: float
    p50: float
    p90: float
    p99: float


class Usage(BaseModel):
    name: str
    requests: int
    failed: int = Field(description="By a fault or an overload of the model's server")
    rejected: int = Field(description="For the client's own mistake, or a limit of the gateway's")
    prompt_tokens: int
    completion_tokens: int
    latency: Seconds | None = Field(description="Of the replies that were completed")
    ttft: Seconds | None = Field(description="The time to their first token")
