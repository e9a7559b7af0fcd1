"""Bradley-Terry ratings on the Elo scale. They are fitted to counts, so the order of the votes cannot matter."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

AVERAGE_RATING = 1000.0
ELO_PER_LOGIT = 400 / math.log(10)
# A normal prior, 400 Elo wide, keeps an unbeaten model finite. A few dozen votes outweigh it.
PRIOR_VARIANCE = (400 / ELO_PER_LOGIT) ** 2
# With fewer battles a model counts for less in the average, so that a newcomer's luck moves nobody else.
ESTABLISHED_BATTLES = 100

_Z95 = 1.959964
_TOLERANCE = 1e-6
_MAX_STEPS = 100
# Ten votes' worth of variance, so that a few ties are not taken for certainty.
_TIE_SMOOTHING = 2.5


@dataclass(frozen=True)
class Ratings:
    """`strength` is in logits from the average of the model's group, and `covariance` says how well that is known."""

    strength: Floats
    covariance: Floats
    # Models that votes link, numbered from 0 by their battles.
    group: Counts

    @property
    def elo(self) -> Floats:
        return AVERAGE_RATING + ELO_PER_LOGIT * self.strength

    @property
    def margin(self) -> Floats:
        """Half of the 95% interval."""
        return _Z95 * ELO_PER_LOGIT * np.sqrt(self.covariance.diagonal())

    def of(self, rows: Counts) -> "Ratings":
        """Those models' ratings. A row of -1 stands for a model without votes."""
        known = np.flatnonzero(rows >= 0)
        strength, covariance = np.zeros(len(rows)), PRIOR_VARIANCE * np.eye(len(rows))
        group = np.full(len(rows), -1)
        strength[known], group[known] = self.strength[rows[known]], self.group[rows[known]]
        covariance[np.ix_(known, known)] = self.covariance[np.ix_(rows[known], rows[known])]
        return Ratings(strength, covariance, group)


def design_effect(repeats: int, votes: int) -> float:
    """How many votes say as much as one independent vote, where `repeats` pairs of them share a model's reply.

    Two comparisons with one reply in common have a correlation of a third, or less where the judge is noisy.
    """
    return 1 + max(repeats, 0) / max(3 * votes, 1)


def fit(wins: Counts, ties: Counts, votes_for_one: float = 1.0) -> Ratings:
    """`wins[i, j]` is how often i beat j. `ties` is symmetric, and each counts as half a win for both."""
    if not len(wins):
        return Ratings(np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64))
    battles = (wins + wins.T + ties).astype(np.float64)
    strength, chance = _most_likely(battles, wins.sum(axis=1) + ties.sum(axis=1) / 2)
    variance = battles * chance * chance.T
    # A tie lands nearer the expected score than a win or a loss does, so votes with ties are less noisy.
    dispersion = max(1 - ties.sum() / 4 / (variance.sum() + 2 * _TIE_SMOOTHING), 0.1) * votes_for_one
    covariance = cho_solve(_factor(variance / dispersion), np.eye(len(wins)), check_finite=False)
    return _centred(strength, covariance, battles)


def _factor(variance: Floats) -> tuple[Floats, bool]:
    information = np.diag(variance.sum(axis=1) + 1 / PRIOR_VARIANCE) - variance
    return cho_factor(information, overwrite_a=True, check_finite=False)  # type: ignore[no-any-return]


def _most_likely(battles: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Newton's method, halving a step that overshoots. Gives the strengths, and the chance that i beats j."""

    def slope_at(strength: Floats) -> tuple[Floats, Floats]:
        chance = expit(strength[:, None] - strength)
        return points - (battles * chance).sum(axis=1) - strength / PRIOR_VARIANCE, chance

    strength = np.zeros(len(points))
    slope, chance = slope_at(strength)
    for _ in range(_MAX_STEPS):
        step = cho_solve(_factor(battles * chance * chance.T), slope, check_finite=False)
        while (size := np.abs(step).max()) > _TOLERANCE:
            next_slope, next_chance = slope_at(strength + step)
            if next_slope @ next_slope < slope @ slope:
                strength, slope, chance = strength + step, next_slope, next_chance
                break
            step /= 2
        if size <= _TOLERANCE:
            break
    return strength, chance


def _centred(strength: Floats, covariance: Floats, battles: Floats) -> Ratings:
    """Votes fix only differences, so each group is measured from its own average."""
    played = battles.sum(axis=1)
    _, labels = connected_components(csr_array(battles), directed=False)
    group = np.argsort(np.argsort(-np.bincount(labels, played), kind="stable"))[labels]
    weight = np.clip(played, 1, ESTABLISHED_BATTLES)
    weight /= np.bincount(group, weight)[group]
    with_average = covariance @ weight
    of_average = np.bincount(group, weight * with_average)[group]
    # No vote says where the other groups stand against the first, and their intervals must show it.
    of_average += np.where((group > 0) | (played == 0), PRIOR_VARIANCE / np.bincount(group)[group], 0)
    covariance += (group[:, None] == group) * (of_average - with_average - with_average[:, None])
    return Ratings(strength - np.bincount(group, weight * strength)[group], covariance, group)
