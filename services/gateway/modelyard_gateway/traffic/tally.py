"""Counts that can be added up, over replicas and over time."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from modelyard._domain.usage import Seconds, Usage

# A percentile is then within 4.5% of the truth.
BINS_TO_DOUBLE = 8
_SHORTEST = 1e-4


class Labels(NamedTuple):
    """Empty where there is none."""

    project: str = ""
    model: str = ""
    alias: str = ""
    key: str = ""
    key_id: str = ""


@dataclass(slots=True)
class Durations:
    total: float = 0.0
    # Bin `n` counts those up to 2 ** (n / BINS_TO_DOUBLE) seconds.
    bins: dict[int, int] = field(default_factory=dict)

    def add(self, seconds: float) -> None:
        index = math.ceil(math.log2(max(seconds, _SHORTEST)) * BINS_TO_DOUBLE)
        self.bins[index] = self.bins.get(index, 0) + 1
        self.total += seconds

    def merge(self, other: "Durations") -> None:
        for index, count in other.bins.items():
            self.bins[index] = self.bins.get(index, 0) + count
        self.total += other.total

    def summary(self) -> Seconds | None:
        if not (count := sum(self.bins.values())):
            return None
        p50, p90, p99 = (self._at_rank(count * share) for share in (0.5, 0.9, 0.99))
        return Seconds(mean=self.total / count, p50=p50, p90=p90, p99=p99)

    def _at_rank(self, rank: float) -> float:
        for index in sorted(self.bins):
            if (rank := rank - self.bins[index]) <= 0:
                break
        return math.exp2((index - 0.5) / BINS_TO_DOUBLE)


@dataclass(slots=True)
class Tally:
    requests: int = 0
    failed: int = 0
    rejected: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    latency: Durations = field(default_factory=Durations)
    ttft: Durations = field(default_factory=Durations)

    def merge(self, other: "Tally") -> None:
        self.requests += other.requests
        self.failed += other.failed
        self.rejected += other.rejected
        self.prompt_tokens += other.prompt_tokens
        self.completion_tokens += other.completion_tokens
        self.latency.merge(other.latency)
        self.ttft.merge(other.ttft)

    def as_usage(self, name: str) -> Usage:
        return Usage(
            name=name,
            requests=self.requests,
            failed=self.failed,
            rejected=self.rejected,
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            latency=self.latency.summary(),
            ttft=self.ttft.summary(),
        )
