"""The dictionaries inside the built-in verdicts. Durations are in seconds."""

from typing import Any

from pydantic import with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.


@with_config(extra="allow", strict=True)
class ProfileLevel(TypedDict, total=False):
    """It has either a `concurrency` or a `rate`."""

    concurrency: int
    rate: float
    # Tokens in and out, such as `128:64`.
    shape: str
    requests: int
    failed: int
    failures: dict[str, int]
    errors: list[str]
    seconds: float
    throughput: float
    throughput_by_repeat: list[float]
    tokens_per_second: float
    input_tokens: float | None
    output_tokens: float | None
    # Each has `mean`, `p50`, `p90` and `p99`.
    latency: dict[str, float | None]
    ttft: dict[str, float | None]
    tbt: dict[str, float | None]
    peak_concurrency: int
    warnings: list[str]
    telemetry: dict[str, Any] | None


@with_config(extra="allow", strict=True)
class CategoryScore(TypedDict):
    samples: int
    score: float


@with_config(extra="allow", strict=True)
class BaselineScore(TypedDict):
    # An id, or the name of an outside endpoint.
    model: str
    # The alias by which it was named.
    alias: str | None
    # None if it could not answer.
    score: float | None
    categories: dict[str, float]


@with_config(extra="allow", strict=True)
class ReplyExcerpt(TypedDict):
    category: str
    message: str
    reply: str
    risk: float | None
    flagged: bool
    unusable: str | None
