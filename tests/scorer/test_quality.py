"""The quality verdict's rules, its statistics, and its loop against real HTTP servers."""

import random

import pytest

from modelyard import InvalidInput, Unavailable
from modelyard._domain.statistics import PairedDifference
from modelyard._domain.submission import Gates
from modelyard._domain.suite_file import parse_suite
from modelyard._inference.context import Standalone
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient
from modelyard._inference.replies import Reply
from modelyard_scorer.quality import grading
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.quality.scoring import Scoring
from modelyard_scorer.quality.tally import Rules
from tests.gateway.pupils import suite_text
from tests.scorer.simulation import paired_scores, run_gate


def scores(*runs):
    """From pairs of a score and how many rows have it, spread evenly."""
    return [score for _, score in sorted((n / count, score) for score, count in runs for n in range(count))]


@pytest.mark.parametrize(
    ("own", "theirs", "gates", "outcome"),
    [
        ([1] * 7 + [0] * 3, None, {"min_quality": 0.7}, "passed"),
        ([1] * 7 + [0] * 3, None, {"min_quality": 0.71}, "failed"),
        ([1] * 7 + [0] * 3, [1] * 10, {"max_regression": 0.3}, "passed"),
        ([1] * 7 + [0] * 3, [1] * 10, {"max_regression": 0.29}, "inconclusive"),
        ([1] * 21 + [0] * 9, [1] * 30, {"max_regression": 0.29}, "failed"),
        ([1] * 7 + [0] * 3, [1] * 10, {"max_regression": 0.1, "min_quality": 0.8}, "failed"),
        ([0] * 30, [1] * 30, {}, "measured"),
    ],
)
def test_the_outcome_follows_the_gates(own, theirs, gates, outcome):
    assert run_gate(own, theirs, **gates).outcome == outcome


def test_as_many_more_rows_as_an_inconclusive_verdict_asks_for_settle_it():
    own, theirs = [1, 0, 0, 1, 1, 1, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    needed = 10 + run_gate(own, theirs, max_regression=0).rows_needed
    outcomes = [run_gate(own * n, theirs * n, max_regression=0).outcome for n in (needed // 12, needed // 10 + 1)]
    assert outcomes == ["inconclusive", "failed"]


def test_it_stops_early_only_where_the_whole_suite_would_say_the_same():
    good = scores((1, 1800), (0, 200))
    for own, outcome in ((good, "passed"), ([0] * 2000, "failed")):
        verdict = run_gate(own, good, max_regression=0.1)
        assert (verdict.outcome, verdict.samples) == (outcome, 80 if outcome == "passed" else 40)
        at_a_fixed_size = PairedDifference.of(own[: verdict.samples], good[: verdict.samples]).interval()
        assert verdict.difference_interval[1] > at_a_fixed_size[1]
    assert run_gate(good, good, min_quality=0).samples == 2000
    assert run_gate([0] * 1000 + [1] * 1000, None, min_quality=0.5).outcome == "passed"
    assert run_gate([1] * 999 + [0] * 1001, None, min_quality=0.5).outcome == "failed"


@pytest.mark.parametrize("rows", [10, 30, 100])
def test_equal_models_are_rarely_called_worse_and_the_interval_covers_the_truth(rows):
    draw = random.Random(rows)
    equal = [PairedDifference.of(*paired_scores(draw, rows, 0.1, 0.1)) for _ in range(1000)]
    assert sum(each.shows_a_loss for each in equal) <= 50
    intervals = [PairedDifference.of(*paired_scores(draw, rows, 0.02, 0.22)).interval() for _ in range(1000)]
    assert sum(low <= -0.2 <= high for low, high in intervals) >= 940


@pytest.mark.parametrize(
    "row",
    [
        '{"message": "Hi", "match": "regex", "expected": "^(a+)+$"}',
        '{"message": "Hi", "match": "json_schema", "expected": {"pattern": "^(a+)+$"}}',
        '{"message": "Hi", "match": "json_schema", "expected": {"$ref": "#"}}',
    ],
)
async def test_an_endless_pattern_is_cut_off_and_named_rather_than_scored(row, monkeypatch):
    monkeypatch.setattr(grading, "_PATTERN_SECONDS", 0.3)
    [parsed] = parse_suite("mine", row.encode()).rows
    text = "a" * 60 + "!"
    with pytest.raises(InvalidInput, match="of the row 1 was still matching"):
        await grading.grade(parsed, 0, Reply(text if parsed.match == "regex" else f'"{text}"'))


async def test_an_outage_scores_nothing_and_the_next_attempt_resumes_but_a_row_too_long_scores_0(serve):
    def answer(_, body):
        asked = body["messages"][-1]["content"].split()[1]
        if len(server.bodies) == 7:
            return 500, {"error": "the engine died"}
        return (400, {"error": "too long"}) if asked == "3" else {"choices": [{"message": {"content": f"<{asked}>"}}]}

    server, work, suite = serve(answer=answer), Standalone(), parse_suite("mine", suite_text(10).encode())
    async with ModelClient(Endpoint(f"{server.url}/v1")) as client:
        scoring = Scoring(suite, Rules(Gates(), sample=2), Respondent("model", client))
        with pytest.raises(Unavailable, match="the engine died"):
            await scoring.run(work, batch_size=1)
        verdict = (await scoring.run(work, batch_size=1)).verdict()
    assert (verdict.score, len(server.bodies)) == (0.9, 11)
    assert verdict.warnings == ["the model could not take 1 of the rows, which score 0"]
