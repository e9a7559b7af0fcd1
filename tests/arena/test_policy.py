"""Pairing and the retirement rule."""

import numpy as np
import pytest

from benchmarks.arena import battles_until_retired, share_with_a_retirement
from modelyard._domain.votes import Ballot, Player, Score
from modelyard_arena.board import Board
from modelyard_arena.pairing import chances
from modelyard_arena.ratings import fit
from modelyard_arena.retirement import LineUp, Rule
from modelyard_arena.tally import Tally


def line_up(ids, **scores):
    """`xy=(3, 1)` says that x beat y three times, and lost once."""
    wins = np.zeros((len(ids), len(ids)), np.int64)
    for (a, b), (won, lost) in scores.items():
        wins[ids.index(a), ids.index(b)], wins[ids.index(b), ids.index(a)] = won, lost
    return LineUp(list(ids), fit(wins, 0 * wins), wins, wins.T)


def test_the_risk_holds_exactly_under_a_look_after_every_vote():
    """Not sampled: this adds up the probability of every sequence of votes between two equal models."""
    rule, still_in_play, retired = Rule(keep=1, risk=0.05), np.ones(1), 0.0
    for votes in range(1, 1501):
        still_in_play = np.convolve(still_in_play, [0.5, 0.5])
        won = np.arange(votes + 1)[:, None]
        crossed = rule.log_evidence(won, votes - won) >= rule.log_threshold(2)
        crossed |= crossed[::-1]
        retired += still_in_play[crossed].sum()
        still_in_play[crossed] = 0
    assert rule.risk / 2 < retired <= rule.risk


def test_evidence_against_a_model_that_deserves_its_place_is_at_most_1_on_average():
    """Two rivals crush it, and the other three are its equals. Every result of 6 battles with each is weighed."""
    won = np.array(list(np.ndindex(7, 7, 7)))
    chance = np.array([1, 6, 15, 20, 15, 6, 1])[won].prod(axis=1) / 64**3
    won, lost = np.pad(won, ((0, 0), (0, 2))), np.pad(6 - won, ((0, 0), (0, 2)), constant_values=1000)
    assert chance @ np.exp(Rule(keep=3, risk=0.05).log_evidence(won, lost)) == pytest.approx(1)


def test_a_model_must_be_shown_worse_than_keep_others():
    two_beat_it = {"ax": (900, 100), "bx": (900, 100), "cx": (52, 48), "ab": (50, 50), "ac": (90, 10)}
    assert not Rule(3, 0.05).losers(line_up("abcx", **two_beat_it))
    assert set(Rule(2, 0.05).losers(line_up("abcx", **two_beat_it))) == {"x"}


def test_the_reason_quotes_the_evidence():
    reason = Rule(3, 0.05).losers(line_up("abcx", ax=(40, 10), bx=(41, 11), cx=(42, 12)))["x"]
    assert "won 33 and lost 123 battles" in reason and "80 to 1 is enough at a risk of 5%" in reason
    assert "won 10, lost 40" in reason and "won 12, lost 42" in reason


def test_the_best_stay_even_if_every_model_loses_to_another():
    assert len(Rule(1, 0.05).losers(line_up("abc", ab=(90, 10), bc=(90, 10), ca=(90, 10)))) == 2


def test_a_model_that_never_wins_goes_within_a_few_battles():
    assert not Rule(3, 0.05).losers(line_up("abcx", ax=(5, 0), bx=(5, 0), cx=(5, 0)))
    assert list(Rule(3, 0.05).losers(line_up("abcx", ax=(12, 0), bx=(12, 0), cx=(12, 0)))) == ["x"]


def test_a_new_generation_keeps_its_rating_but_not_the_case_against_it():
    old, new, rival = (Player(id=id, generation=generation) for id, generation in (("x", 1), ("x", 2), ("a", 1)))
    scores = [Score(a=rival, b=old, a_wins=90, b_wins=10), Score(a=rival, b=new, a_wins=2, b_wins=1)]
    redeployed = Board(Tally().plus([Ballot(actor="test", project="p", scores=scores)], {})).line_up([rival, new])
    assert (redeployed.won.tolist(), redeployed.lost.tolist()) == ([[0, 92], [1, 0]], [[0, 11], [2, 0]])
    assert redeployed.ratings.elo[1] < 850
    assert not Rule(1, 0.05).losers(redeployed)


def test_a_model_100_points_behind_is_retired_within_500_battles_at_the_median():
    assert np.median(battles_until_retired([0, 0, 0, -100], runs=15)) <= 500


def test_equal_models_are_left_alone():
    assert share_with_a_retirement([0] * 10, runs=3, votes=5000) == 0


def test_pairing_favours_a_newcomer():
    weights = chances(line_up("abcn", ab=(100, 100), bc=(100, 100), ac=(100, 100)), keep=3)
    assert 2 * weights[3].sum() > 0.9
    assert not weights.diagonal().any() and np.allclose(weights, weights.T)


def test_pairing_favours_close_models_and_groups_that_never_met():
    close = chances(line_up("abc", ab=(50, 50), bc=(95, 5), ac=(95, 5)), keep=None)
    assert close[0, 1] > close[0, 2]
    apart = chances(line_up("abxy", ab=(50, 50), xy=(50, 50)), keep=None)
    assert 2 * apart[:2, 2:].sum() > 0.9


def test_a_trailing_model_mostly_meets_the_rival_that_its_fate_hangs_on():
    level = {"ab": (50, 50), "bc": (50, 50), "ac": (50, 50)}
    weights = chances(line_up("abcx", ax=(70, 30), bx=(70, 30), cx=(55, 45), **level), keep=3)[3]
    assert weights[2] > 0.75 * weights.sum()


def test_an_owners_votes_never_count_against_a_rival_and_all_count_for_their_own_model():
    mine, theirs = Player(id="mine_v1", generation=1), Player(id="theirs_v1", generation=1)
    owners = {mine.id: "me", theirs.id: "them"}
    scores = [Score(a=mine, b=theirs, a_wins=30, b_wins=20), Score(a=theirs, b=mine, a_wins=2, b_wins=3)]
    tally = Tally().plus([Ballot(actor="me", project="p", scores=scores)], owners)
    assert [each.tolist() for each in tally.head_to_head([mine, theirs])] == [[[0, 33], [22, 0]], [[0, 22], [0, 0]]]

    tally = tally.plus([Ballot(actor="me", project="p", withdrawn=scores)], owners)
    assert not tally.models and not any(each.any() for each in tally.head_to_head([mine, theirs]))
