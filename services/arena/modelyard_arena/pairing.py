"""Which two models should meet next."""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from modelyard_arena.ratings import Counts, Floats
from modelyard_arena.retirement import LineUp

_SETTLED_DISCOUNT = 0.1


def chances(line_up: LineUp, keep: int | None) -> Floats:
    """The chance of drawing each ordered pair. `keep` is None where nothing is retired."""
    strength, covariance = line_up.ratings.strength, line_up.ratings.covariance
    win_chance = expit(strength[:, None] - strength)
    gap_variance = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
    # The information that a vote is expected to give: most where the gap is unsure and the result is open.
    gain: Floats = np.log1p(win_chance * win_chance.T * np.maximum(gap_variance, 0))
    if keep is not None:
        # The retirement rule leaves out a trailing model's worst results, so more of those would settle nothing.
        for model in line_up.best_first()[keep:]:
            for rival in line_up.rivals(model)[: keep - 1]:
                if line_up.lost[model, rival] > line_up.won[model, rival]:
                    gain[[model, rival], [rival, model]] *= _SETTLED_DISCOUNT
    return gain / gain.sum()  # type: ignore[no-any-return]


def draw(
    line_up: LineUp,
    keep: int | None,
    random: np.random.Generator,
    count: int = 1,
    without: Iterable[tuple[str, str]] = (),
) -> tuple[Counts, Counts]:
    """Drawn rather than always the best pair, so that battles begun at the same moment spread out."""
    weights = chances(line_up, keep)
    for pair in without:
        a, b = map(line_up.ids.index, pair)
        weights[[a, b], [b, a]] = 0
    return np.divmod(random.choice(weights.size, count, p=weights.ravel() / weights.sum()), len(weights))
