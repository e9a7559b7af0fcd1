"""Typed verdicts, and the one description of each."""

import json

import pytest

from modelyard import Record, Verdict
from modelyard._bus.envelope import Message, decode
from modelyard._domain.events import VerdictReached
from modelyard._domain.headlines import leaderboard_figures
from modelyard._domain.leaderboard import LeaderboardRow, leaderboard_csv
from modelyard._domain.pipeline import BUILT_IN_VERDICTS
from modelyard._domain.record import utc_now
from modelyard._domain.verdicts import VERDICT_MODELS, BuiltInVerdict, Figure
from modelyard.verdicts import ProfileVerdict, SafetyVerdict, StressVerdict
from modelyard_cli.comparison import _measures
from tests.cli.test_reports import record, rendered

GIVEN_UP = {"outcome": "inconclusive", "reason": "it ran out of time"}
LEVELS = [
    {"concurrency": 1, "shape": "128:64", "throughput": 2.0, "telemetry": None, "newer": 1},
    {"concurrency": 1, "shape": "8:1", "throughput": 50.0},
]


def test_each_built_in_verdict_has_a_model():
    assert VERDICT_MODELS.keys() == BUILT_IN_VERDICTS.keys()


@pytest.mark.parametrize(
    ("name", "kind", "figures"),
    [
        ("safety", SafetyVerdict, {}),
        ("stress", StressVerdict, {"mean": None, "percentiles": {"50": None}, "newer": [1]}),
        ("profile", ProfileVerdict, {"levels": LEVELS}),
        ("safety", Verdict, {"score": "0.9"}),
        ("mine", Verdict, {"score": 1, "headline": "good"}),
    ],
)
def test_records_and_events_parse_to_the_model_by_name_and_write_what_they_read(name, kind, figures):
    given = GIVEN_UP | figures
    parsed = Record.model_validate_json(record(verdicts={name: given}).model_dump_json())
    sent = Message("x_v1", VerdictReached(name=name, verdict=parsed.verdicts[name]))
    for verdict in (parsed.verdicts[name], decode(sent.subject, sent.body(), 1, utc_now()).event.verdict):
        assert type(verdict) is kind
        assert json.loads(verdict.model_dump_json()) == given
        assert all(verdict.get(figure, "absent") == getattr(verdict, figure) == given[figure] for figure in given)
        assert verdict.get("samples", "absent") == "absent"


def test_peak_throughput_is_that_of_the_first_shape_everywhere():
    shown = record(verdicts={"profile": {"outcome": "passed", "levels": LEVELS}})
    assert _measures(shown)["profile.peak_throughput"] == leaderboard_figures(shown.verdicts)["peak_throughput"] == 2
    assert "at most 2 requests a second" in rendered(shown)


def test_a_new_verdict_needs_only_its_model_to_show_in_the_report_compare_and_the_leaderboard(monkeypatch):
    class LintVerdict(BuiltInVerdict):
        verdict_name = "lint"
        headline = (Figure("problems", "{problems} problems found", title="Problems", column="lint_problems"),)

        problems: int | None = None

    monkeypatch.setitem(VERDICT_MODELS, "lint", LintVerdict)
    shown = record(verdicts={"lint": {"outcome": "failed", "problems": 3}})
    assert "3 problems found" in rendered(shown)
    assert _measures(shown)["lint.problems"] == 3
    standing = {"rank": 1, "id": shown.id, "rating": 0, "rating_low": 0, "rating_high": 0}
    row = LeaderboardRow(status="deployed", reason="", **standing, **leaderboard_figures(shown.verdicts))
    assert [line.split(",")[-1] for line in leaderboard_csv([row]).split()] == ["lint_problems", "3"]
