"""What a sample says: of a rate of successes, and of the difference between two models on the same rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def effective_counts(groups: Sequence[tuple[int, int]]) -> tuple[float, float]:
    """From each group's successes and trials, the totals of independent trials that would say as much.

    They are divided by the design effect: the variance of the rate between groups, over the binomial one. It is 1 for
    groups of one trial, and the groups' size where the trials within each always agree.
    """
    successes, trials = sum(won for won, _ in groups), sum(size for _, size in groups)
    if successes in (0, trials) or trials == len(groups):
        return successes, trials
    rate = successes / trials
    effect = max(sum((won - size * rate) ** 2 for won, size in groups) / (trials * rate * (1 - rate)), 1)
    return successes / effect, trials / effect


def standard_error(successes: float, trials: float) -> float:
    """With all trials alike the usual formula claims no error at all, so half a trial is counted the other way."""
    share = min(max(successes, 0.5), trials - 0.5) / trials
    return math.sqrt(share * (1 - share) / trials)


def interval(successes: float, trials: float) -> tuple[float, float]:
    """A confidence sequence: it holds the true rate at every look at once, with probability `CONFIDENCE`.

    The likelihood under a Jeffreys mixture, over that under the true rate, is a martingale that starts at 1. By Ville's
    inequality it ever reaches 20 with a chance of at most 5%, so the rates where it has done so are ruled out.
    """
    failures = trials - successes
    mixture = math.lgamma(successes + 0.5) + math.lgamma(failures + 0.5) - math.lgamma(trials + 1) - math.log(math.pi)

    def plausible(rate: float) -> bool:
        return mixture - successes * math.log(rate) - failures * math.log1p(-rate) < -math.log(1 - CONFIDENCE)

    observed = successes / trials
    return _edge(plausible, observed, 0.0) if successes else 0.0, _edge(plausible, observed, 1.0) if failures else 1.0


def _edge(plausible: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(30):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
    return outside


@dataclass(frozen=True)
class PairedDifference:
    """The differences between two models' scores, which run from 0 to 1, on the same rows."""

    rows: int
    mean: float
    mean_square: float
    wins: int
    losses: int

    @classmethod
    def of(cls, own: Sequence[float], baseline: Sequence[float]) -> Self:
        differences = [mine - theirs for mine, theirs in zip(own, baseline, strict=True)]
        rows = len(differences)
        return cls(
            rows=rows,
            mean=math.fsum(differences) / rows,
            mean_square=math.fsum(each * each for each in differences) / rows,
            wins=sum(each > 0 for each in differences),
            losses=sum(each < 0 for each in differences),
        )

    def interval(self, z: float = _Z) -> tuple[float, float]:
        """Bonett and Price's: one whole win and one whole loss are added, so that few rows never claim certainty."""
        rows = self.rows + 2
        centre = self.mean * self.rows / rows
        margin = z * math.sqrt(((self.mean_square * self.rows + 2) / rows - centre**2) / rows)
        return max(min(centre - margin, self.mean), -1.0), min(max(centre + margin, self.mean), 1.0)

    @property
    def shows_a_loss(self) -> bool:
        return self.interval()[1] < 0

    def rows_to_show_a_loss(self) -> int:
        """About how many more rows like these it would take. The mean must be below 0."""
        longer = self
        while not longer.shows_a_loss:
            longer = replace(longer, rows=math.ceil(longer.rows * 1.05))
        return longer.rows - self.rows
