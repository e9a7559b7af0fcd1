import io

import pytest
from rich.console import Console

from modelyard import Record, Submission
from modelyard_cli.board import Board
from modelyard_cli.comparison import markdown
from modelyard_cli.report import exit_status, report
from modelyard_manager.plan import make_plan

PASSED = {"outcome": "passed"}
CHECKED = {"fidelity": PASSED, "stress": PASSED}


def record(status="deployed", gates=None, **fields) -> Record:
    submission = Submission(model_repo="acme/chat", gates=gates or {})
    made = Record(id="acme-chat_v1", owner="ci", status=status, reason="", submission=submission, **fields)
    return made.model_copy(update={"plan": make_plan(made)})


def failure(kind: str) -> dict:
    return {"kind": kind, "code": "some_code", "stage": "stress", "message": "it went wrong"}


def rendered(shown: Record, view=report) -> str:
    console = Console(file=io.StringIO(), width=120)
    console.print(view(shown))
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (record(verdicts={**CHECKED, "profile": {"outcome": "inconclusive"}}), 0),
        (record("inactive", verdicts=CHECKED), 0),
        (record("torndown", verdicts=CHECKED), 0),
        (record("failed", failure=failure("gate")), 3),
        (record("torndown", failure=failure("gate")), 3),
        (record("failed", failure=failure("input")), 1),
        (record("inactive", failure=failure("infrastructure"), verdicts=CHECKED), 1),
        (record("torndown"), 1),
        (record("torndown").model_copy(update={"plan": []}), 1),
        (record("inactive", gates={"require": ["my-eval"]}, verdicts=CHECKED), 1),
        (record("inactive", gates={"min_family_friendly": 0.0}, verdicts=CHECKED), 1),
    ],
)
def test_only_a_model_that_got_through_its_gates_exits_with_zero(given, status):
    assert exit_status(given) == status


def test_a_report_has_the_stages_the_artifact_and_each_verdicts_figures():
    level = {"concurrency": 4, "requests": 16, "failed": 1, "throughput": 2.5, "latency": {"p50": 1.75}}
    text = rendered(
        record(
            stages=[{"name": "quantize", "seconds": 9.04}],
            artifact={"uri": "file:///a/", "scheme": "w8", "engine": "llama.cpp", "bytes": 145_000_000},
            verdicts={
                "stress": PASSED | {"requests": 5, "failed": 0, "mean": 0.3, "percentiles": {"5": 0.25, "99": 0.5}},
                "profile": PASSED | {"levels": [level], "warnings": ["one failed"], "notes": ["no GPU"]},
            },
            awaiting=["safety"],
        )
    )
    words = " ".join(text.split())
    for part in ("quantize 9.0s", "w8 on llama.cpp, 145.0 MB", "warning: one failed note: no GPU", "safety under way"):
        assert part in words
    assert "passed 5 requests, 0 failed, mean latency 0.3 s p5 p99 0.25 0.50" in words
    assert "4 at once 1/16 2.5 1.75" in words


def test_the_board_has_a_row_for_each_stage_past_present_and_to_come():
    shown = record(
        "pending",
        gates={"require": ["mine"]},
        stage="deploy",
        waiting={"reason": "waiting for capacity", "position": 2},
        stages=[{"name": "quantize", "seconds": 9.04}],
        awaiting=["stress", "mine"],
    )
    rows = [" ".join(line.split()) for line in rendered(shown, Board).splitlines()[1:]]
    assert (rows[0], rows[2:]) == ("✓ quantize 9.0 s", ["· stress", "· evaluate"])
    assert rows[1].endswith("waiting for capacity (number 2 in line)")


def test_the_board_marks_the_stage_that_failed():
    shown = record("failed", failure=failure("gate"), stages=[{"name": "stress", "seconds": 1}])
    assert "✗ stress 1.0 s it went wrong" in " ".join(rendered(shown, Board).split())


def test_users_text_cannot_style_a_report_or_drive_the_terminal():
    text = rendered(record(verdicts={"mine": {"outcome": "failed", "reason": "[/bold]\x1b[2J", "\x1b[1m": "[red]x"}}))
    assert "\x1b" not in text
    assert "[/bold]" in text
    assert "[red]x" in text


def test_users_text_stays_text_in_markdown():
    table = markdown([["", "a_v1"], ["mean_kl", "x|y\n<b> [z](u) _i_"]])
    assert table.splitlines() == ["|  | a_v1 |", "| --- | --- |", r"| mean_kl | x\|y \<b\> \[z\](u) \_i\_ |"]
