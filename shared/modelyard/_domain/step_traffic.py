"""What the two sides of a canary did in one step. Each gateway replica counts its own, and the manager adds them up."""

import math
from typing import Self

from pydantic import BaseModel

# A reply's latency is worked out for each of these lengths, so that models which write more or less can be compared.
# None is the reply as it was.
LENGTHS: tuple[int | None, ...] = (None, *(2**power for power in range(12)))


class Side(BaseModel):
    failed: int = 0
    # Open requests that would count as failed if their clients gave up now.
    overdue: int = 0
    answered: int = 0
    # Of those, the replies whose server did not say how fast it wrote.
    untimed: int = 0
    tokens: int = 0
    # For each of `LENGTHS`. In logarithms, a few stragglers weigh little.
    log_sums: list[float] = [0.0] * len(LENGTHS)
    log_squares: list[float] = [0.0] * len(LENGTHS)

    @property
    def requests(self) -> int:
        return self.answered + self.failed

    def add_reply(self, latency: float, tokens: int, seconds_per_token: float | None) -> None:
        self.answered += 1
        self.untimed += seconds_per_token is None
        self.tokens += tokens
        for index, length in enumerate(LENGTHS):
            more = 0 if length is None else (length - tokens) * (seconds_per_token or 0)
            value = math.log(max(latency + more, 1e-4))
            self.log_sums[index] += value
            self.log_squares[index] += value * value

    def __add__(self, other: Self) -> "Side":
        counts = ("failed", "overdue", "answered", "untimed", "tokens")
        return Side(
            **{name: getattr(self, name) + getattr(other, name) for name in counts},
            log_sums=[a + b for a, b in zip(self.log_sums, other.log_sums, strict=True)],
            log_squares=[a + b for a, b in zip(self.log_squares, other.log_squares, strict=True)],
        )

    def log_latency(self, length: int | None) -> tuple[float, float]:
        """Its mean and variance."""
        index = LENGTHS.index(length)
        mean = self.log_sums[index] / self.answered
        return mean, max(self.log_squares[index] - self.answered * mean**2, 0) / max(self.answered - 1, 1)


class StepTraffic(BaseModel):
    canary: Side = Side()
    baseline: Side = Side()
