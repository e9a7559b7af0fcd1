import random

import choix
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit

from benchmarks.arena import coverage
from modelyard._domain.leaderboard import RankingQuestion
from modelyard._domain.votes import Ballot, Player, Score
from modelyard_arena.board import Board
from modelyard_arena.ratings import ELO_PER_LOGIT, PRIOR_VARIANCE, fit
from modelyard_arena.tally import Tally


def ballot(a, b, a_wins=0, b_wins=0, ties=0):
    first, second = Player(id=a, generation=1), Player(id=b, generation=1)
    return Ballot(actor="test", project="p", scores=[Score(a=first, b=second, a_wins=a_wins, b_wins=b_wins, ties=ties)])


def standings(*ballots, tally=None, deployed=()):
    board = Board((tally or Tally()).plus(ballots, {}))
    return {row.id: row for row in board.rank(RankingQuestion(project="p", deployed=deployed, limit=100))[0]}


def width(row):
    return row.rating_high - row.rating_low


def test_ratings_agree_with_an_independent_fit():
    rng = np.random.default_rng(1)
    strength = rng.normal(size=12)
    wins = rng.binomial(rng.integers(20, 120, (12, 12)), expit(strength[:, None] - strength)) * (
        1 - np.eye(12, dtype=int)
    )
    ties = np.triu(rng.integers(0, 10, (12, 12)), 1)
    ties += ties.T

    ours = fit(wins, ties).elo
    plain = ELO_PER_LOGIT * choix.ilsr_pairwise_dense(wins + ties / 2)
    assert ours - ours.mean() == pytest.approx(plain - plain.mean(), abs=1.5)

    games = [pair for pair in np.ndindex(12, 12) for _ in range(wins[pair] // 10)]
    with_our_prior = ELO_PER_LOGIT * choix.opt_pairwise(12, games, alpha=1 / (2 * PRIOR_VARIANCE), tol=1e-8)
    ours = fit(wins // 10, 0 * ties).elo
    assert ours - ours.mean() == pytest.approx(with_our_prior - with_our_prior.mean(), abs=0.01)


def test_winning_64_percent_is_100_points_around_an_average_of_1000():
    rows = standings(ballot("x", "y", 6400, 3600))
    assert (rows["x"].rating, rows["y"].rating) == pytest.approx((1050, 950), abs=0.1)
    standard_error = ELO_PER_LOGIT / np.sqrt(10_000 * 0.64 * 0.36) / 2
    assert width(rows["x"]) == pytest.approx(2 * 1.96 * standard_error, abs=0.02)


def test_the_order_and_batching_of_votes_change_nothing():
    rng = random.Random(2)
    votes = [ballot(*rng.sample("uvwxyz", 2), **{rng.choice(["a_wins", "b_wins", "ties"]): 1}) for _ in range(300)]
    expected = standings(*votes)
    rng.shuffle(votes)
    assert standings(*votes[5:], tally=Tally().plus(votes[:2], {}).plus(votes[2:5], {})) == expected


def test_a_tie_is_half_a_win_each_and_is_less_noisy():
    tied, split = standings(ballot("x", "y", 30, 10, 60)), standings(ballot("x", "y", 60, 40))
    assert tied["x"].rating == split["x"].rating
    assert (tied["x"].battles, tied["x"].wins, tied["x"].ties, tied["x"].win_ratio) == (100, 30, 60, 0.6)
    assert 0 < width(tied["x"]) < width(split["x"])
    assert width(standings(ballot("x", "y", ties=1))["x"]) > 300


def test_an_unbeaten_model_leads_with_a_finite_rating_that_grows_with_its_run():
    short, long = (standings(ballot("x", "y", wins), ballot("y", "z", 50, 50)) for wins in (5, 500))
    assert next(iter(short)) == next(iter(long)) == "x"
    assert short["x"].rating < long["x"].rating < long["x"].rating_high < 3000


def test_a_newcomer_is_uncertain_and_leaves_the_others_alone():
    field = [ballot("x", "y", 300, 200), ballot("y", "z", 300, 200)]
    before = standings(*field, deployed=["new"])
    after = standings(*field, ballot("new", "x", 1))
    assert (before["new"].rating, before["new"].battles, before["new"].win_ratio) == (None, 0, None)
    assert before["new"].rank == len(before)
    assert width(after["new"]) > 10 * width(after["x"])
    for model in "xyz":
        assert after[model].rating == pytest.approx(before[model].rating, abs=2)
        assert width(after[model]) == pytest.approx(width(before[model]), abs=2)


def test_groups_that_never_met_are_marked_and_not_claimed_to_be_comparable():
    main = ballot("x", "y", 3000, 2000)
    rows = standings(main, ballot("a", "b", 900, 100))
    assert {model: row.group for model, row in rows.items()} == {"x": 1, "y": 1, "a": 2, "b": 2}
    assert rows["a"].rating_low < rows["y"].rating_low and rows["b"].rating_high > rows["x"].rating_high
    alone = standings(main)["x"]
    assert (rows["x"].rating, width(rows["x"])) == pytest.approx((alone.rating, width(alone)), abs=0.02)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(arrays(np.int64, (2, 6, 6), elements=st.sampled_from([0, 0, 0, 1, 3, 1000, 10**7])))
def test_the_fit_converges_on_any_counts(counts):
    wins, ties = counts * (1 - np.eye(6, dtype=int))
    ties = ties + ties.T
    ratings = fit(wins, ties)
    assert np.isfinite(ratings.elo).all() and (ratings.margin > 0).all()
    # At the optimum, expected points equal real ones but for the prior's pull.
    expected = ((wins + wins.T + ties) * expit(ratings.strength[:, None] - ratings.strength)).sum(axis=1)
    assert expected == pytest.approx(wins.sum(axis=1) + ties.sum(axis=1) / 2, abs=15, rel=1e-5)


@pytest.mark.parametrize("tie_rate", [0, 0.4])
def test_intervals_cover_the_true_rating_95_times_in_100(tie_rate):
    assert 0.93 <= coverage(np.linspace(-200, 200, 10), 100, 1000, tie_rate=tie_rate, uniform=True) <= 0.97
