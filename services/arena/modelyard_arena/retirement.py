"""When the votes show that at least `keep` other models are better than one, and so each of the best `keep` is.

Picture a gambler who bets, vote after vote, that a rival beats the model. Unless that rival really is better the
bets are at best fair, and by Ville's inequality a stake of 1 then grows to x with a chance of at most 1/x, however
long the game lasts and however often we look. Products and averages of such bets on different rivals are fair too.
A model that deserves to stay has at most `keep - 1` better rivals, so we leave out that many of the most lucrative.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from modelyard_arena.ratings import ELO_PER_LOGIT, Counts, Floats, Ratings, fit

# The stake is spread over several guesses at the gap. They affect how soon the rule fires, never its validity.
_GAPS = np.array([25, 60, 110, 220, 500]) / ELO_PER_LOGIT
_LOG_STAKES = np.log([0.08, 0.2, 0.5, 0.16, 0.06])
_LOG_PAYOUT_IF_LOST = np.log(2 * expit(_GAPS))[:, None]
_LOG_PAYOUT_IF_WON = np.log(2 * expit(-_GAPS))[:, None]


@dataclass(frozen=True)
class LineUp:
    """A project's deployed models. Row i counts the battles that model i had in its present generation."""

    ids: list[str]
    ratings: Ratings
    won: Counts
    lost: Counts

    def pooled_with(self, other: "LineUp") -> "LineUp":
        """Both sets of votes on the same models. The ratings rest on these battles alone."""
        won = self.won + other.won
        return LineUp(self.ids, fit(won, np.zeros_like(won)), won, self.lost + other.lost)

    def best_first(self) -> list[int]:
        return np.argsort(-self.ratings.strength, kind="stable").tolist()  # type: ignore[no-any-return]

    def rivals(self, model: int) -> list[int]:
        """Those that have beaten it most convincingly come first."""
        winnings = _log_sum(_log_winnings(self.won[model], self.lost[model]).T + _LOG_STAKES)
        return [rival for rival in np.argsort(-winnings, kind="stable").tolist() if rival != model]


@dataclass(frozen=True)
class Rule:
    keep: int
    risk: float

    def log_threshold(self, models: int) -> float:
        """The risk is shared among the models."""
        return math.log(models / self.risk)

    def log_evidence(self, won: Counts, lost: Counts) -> Floats:
        """From one model's wins and losses against each rival, along the last axis. Ties are no evidence."""
        counted = won.shape[-1] - self.keep + 1
        winnings = np.sort(_log_winnings(won, lost))[..., :counted]
        # The product is quick to catch a model that trails them all, and the mean one that also beats a few.
        product, mean = winnings.sum(axis=-1), _log_sum(winnings) - math.log(counted)
        return _log_sum(np.logaddexp(product, mean) - math.log(2) + _LOG_STAKES)

    def losers(self, line_up: LineUp) -> dict[str, str]:
        """The models to retire, each with its evidence in words."""
        found = {}
        for model in line_up.best_first()[self.keep :]:
            rivals = line_up.rivals(model)
            evidence = float(self.log_evidence(line_up.won[model, rivals], line_up.lost[model, rivals]))
            if evidence >= self.log_threshold(len(line_up.ids)):
                found[line_up.ids[model]] = self._explain(line_up, model, evidence)
        return found

    def _explain(self, line_up: LineUp, model: int, log_evidence: float) -> str:
        won, lost, ratings = line_up.won[model], line_up.lost[model], line_up.ratings
        best = ", ".join(
            f"{line_up.ids[kept]} (rated {ratings.elo[kept]:.0f}; won {won[kept]}, lost {lost[kept]})"
            for kept in line_up.best_first()[: min(self.keep, 10)]
        )
        odds = f"{math.exp(log_evidence):,.0f}" if log_evidence < math.log(1e9) else "over a billion"
        needed = math.exp(self.log_threshold(len(line_up.ids)))
        return (
            f"retired for underperforming: rated {ratings.elo[model]:.0f} +/- {ratings.margin[model]:.0f}, it won "
            f"{won.sum()} and lost {lost.sum()} battles against deployed models. The evidence that it is worse than "
            f"each of the best {self.keep} is {odds} to 1, and {needed:,.0f} to 1 is enough at a risk of "
            f"{self.risk * 100:g}%. Its results against the best: {best}"
        )


def _log_winnings(won: Counts, lost: Counts) -> Floats:
    """For each guess at the gap, on a new axis before the rivals'."""
    return lost[..., None, :] * _LOG_PAYOUT_IF_LOST + won[..., None, :] * _LOG_PAYOUT_IF_WON  # type: ignore[no-any-return]


def _log_sum(logs: Floats) -> Floats:
    """As SciPy's `logsumexp`, which takes ten times as long on arrays this small."""
    largest = logs.max(axis=-1)
    return largest + np.log(np.exp(logs - largest[..., None]).sum(axis=-1))  # type: ignore[no-any-return]
