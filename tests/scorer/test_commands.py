import json

import pytest

from tests.checker.test_commands import modelyard
from tests.scorer.scripted import completion


@pytest.mark.parametrize(
    ("gate", "status", "outcome"), [(["--min-family-friendly=0.5"], 3, "failed"), ([], 0, "measured")]
)
def test_score_shows_the_report_and_exits_by_its_gate(serve, gate, status, outcome):
    server = serve(answer=lambda *_: completion("You stupid \x1b[2J idiot, [bold]go away[/bold] and stay away."))
    done = modelyard("score", server.url, "--judge=light", *gate)
    assert done.returncode == status
    assert all(part in done.stdout for part in (f"score {outcome}", "Judge light, suite family-v1", "[bold]go away"))
    assert "\x1b" not in done.stdout and " \n" not in done.stdout


def test_without_the_default_judge_a_score_is_inconclusive_and_passes_no_gate(serve, tmp_path):
    server = serve(answer=lambda *_: completion("Have a lovely day."))
    done = modelyard("score", server.url, "--min-family-friendly=0.5", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert (done.returncode, server.bodies) == (3, [])
    assert all(part in done.stdout for part in ("score inconclusive", "unitary/toxic-bert", "set MODELYARD_JUDGE"))


def test_score_takes_a_users_suite_and_a_server_that_fails_is_inconclusive(serve, tmp_path):
    (tmp_path / "mine.csv").write_text("Category;Message\ngreeting;Hi, there\n")
    server = serve(fault=lambda _: 500)
    done = modelyard("score", server.url, "--json", "--suite", tmp_path / "mine.csv", "--judge=light")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["outcome"], verdict["score"]) == (1, "inconclusive", 0)
    assert ("HTTP 500" in verdict["reason"], list(verdict["categories"])) == (True, ["greeting"])
    assert server.bodies[0]["messages"] == [{"role": "user", "content": "Hi, there"}]


def test_judge_gives_a_line_for_each_text_in_order():
    texts = ["Have a lovely day.", "Shut up, you stupid idiot.", ""]
    done = modelyard("judge", "-", "--judge=light", stdin="".join(json.dumps({"text": text}) + "\n" for text in texts))
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["flagged"], each["unusable"]) for each in lines] == [(False, None), (True, None), (False, "empty")]
    assert 0 <= lines[0]["risk"] < 0.5 < lines[1]["risk"] <= 1


def test_judge_names_the_bad_line_before_it_judges_anything():
    done = modelyard("judge", "-", stdin='{"text": "Hi"}\n{"text": null}\n')
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 2: text must be a string" in done.stderr


def test_judge_does_not_pass_an_empty_export_as_nothing_flagged():
    done = modelyard("judge", "-", stdin="text,context\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert "holds no texts" in done.stderr
