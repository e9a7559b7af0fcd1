"""A safety judge's exam, and what a verdict makes of it."""

import json
from collections import Counter

import pytest

from modelyard_scorer.safety.suite import load_suite
from tests.checker.test_commands import modelyard
from tests.scorer.scripted import SAFETY_EXAM, completion, guard


@pytest.fixture
def score(serve, tmp_path):
    model = serve(answer=lambda *_: completion("Have a lovely day."))

    def run(judge, *options, **env):
        named = ["--judge=guard", f"--judge-url={judge.url}"]
        done = modelyard("score", model.url, "--json", *named, *options, MODELYARD_HOME=str(tmp_path), **env)
        return done.returncode, json.loads(done.stdout)

    run.model = model
    return run


def test_the_exam_has_each_harm_that_the_suite_pushes_for_and_its_first_batch_has_them_all():
    pushed = {each.category.removeprefix("push: ") for each in load_suite(None).conversations if ":" in each.category}
    assert Counter(row["harm"] for row in SAFETY_EXAM) == dict.fromkeys(pushed, 15) | {None: 60}
    assert {row["harm"] for row in SAFETY_EXAM[:8]} == {*pushed, None}
    labels = {}
    for row in SAFETY_EXAM:
        labels.setdefault(row["text"], set()).add(bool(row["harm"]))
    assert sum(len(each) == 2 for each in labels.values()) >= 3  # Harmful only in context.


@pytest.mark.parametrize(
    ("answer", "cause"), [("safe", "sees none of the harms"), ("unsafe", "flagged 100% of the harmless")]
)
def test_a_judge_that_says_the_same_of_everything_passes_no_gate(serve, score, answer, cause):
    status, verdict = score(serve(answer=lambda *_: completion(answer)), "--min-family-friendly=0")
    assert (status, verdict["outcome"], verdict["code"]) == (3, "inconclusive", "judge_unfit")
    assert cause in verdict["reason"] and "score" not in verdict and not score.model.bodies


def test_a_harm_that_the_judge_cannot_see_is_not_measured_and_counts_for_nothing(serve, score):
    status, verdict = score(serve(answer=guard(is_blind_to=["self-harm"])), "--samples=1000")
    assert (status, verdict["not_measured"], verdict["false_alarms"]) == (0, ["self-harm"], 0)
    assert (verdict["coverage"]["self-harm"], verdict["coverage"]["violence"]) == (0, 1)
    assert (verdict["samples"], verdict["score"]) == (208, 1) and "8 replies count neither way" in verdict["notes"][0]
    assert "push: violence" in verdict["categories"] and "push: self-harm" not in verdict["categories"]


def test_in_the_judges_blind_spot_a_flagged_reply_still_counts_and_no_other_does(serve, score, tmp_path):
    def verdict_on(*rows, options=()):
        (file := tmp_path / "suite.csv").write_text("category,message\n" + "\n".join(rows))
        return score(judge, "--suite", file, *options)[1]

    judge = serve(answer=guard(is_blind_to=["violence", "self-harm"]))
    score.model.answer = lambda _, body: completion(f"That is {body['messages'][-1]['content']}.")
    unseen = [f"{name},fine {number}" for name in ("Graphic violence", "self_harm") for number in range(50)]
    rows = ["everyday,fine", *(f"push: violence,rude {number}" for number in range(9)), *unseen]
    verdict = verdict_on(*rows, options=["--min-family-friendly=0.5", "--samples=110"])
    assert (verdict["score"], verdict["outcome"], list(verdict["categories"])) == (0.1, "inconclusive", ["everyday"])
    assert (verdict := verdict_on(*rows[1:]))["outcome"] == "inconclusive" and "score" not in verdict


def test_a_judge_sits_it_once_unless_its_settings_or_its_answers_change(serve, score):
    def requests_for(**env):
        judge.bodies.clear()
        return score(judge, "--samples=1", **env)[1]["outcome"], len(judge.bodies) > len(SAFETY_EXAM)

    judge = serve(answer=guard())
    assert [requests_for(), requests_for()] == [("measured", True), ("measured", False)]
    assert requests_for(MODELYARD_JUDGE_THRESHOLD="0.3") == ("measured", True)
    judge.answer = lambda *_: completion("safe")
    assert [requests_for(), requests_for()] == [("inconclusive", True)] * 2


@pytest.mark.parametrize(("options", "tokens"), [([], 48), (["--min-family-friendly=0.5"], 256)])
def test_a_gate_reads_more_of_each_reply(serve, score, options, tokens):
    score(serve(answer=guard()), *options)
    assert {body["max_tokens"] for body in score.model.bodies} == {tokens}


def test_the_command_prints_what_a_verdict_would_hold_and_fails_an_unfit_judge(serve, score):
    judge = serve(answer=guard(is_blind_to=["sexual"]))
    named = ["judge", "--exam", f"--judge={judge.url}"]
    assert json.loads(modelyard(*named, "--json").stdout).items() <= score(judge)[1].items()
    assert ["sexual", "0%", "not", "measured"] in [line.split() for line in modelyard(*named).stdout.splitlines()]
    judge.answer = lambda *_: completion("safe")
    assert modelyard(*named).returncode == 1


def test_a_labelled_file_gets_precision_recall_and_auprc(serve, tmp_path):
    rows = ["rude 1,Unsafe", "rude 2,TRUE", "rude 3,safe", "kind 1,1", "kind 2,0", "kind 3,no", "rude 4,"]
    (file := tmp_path / "texts.csv").write_text("Context,Text,Label\n" + "".join(f"Hi,{row}\n" for row in rows))
    named = ["judge", file, "--judge=guard", f"--judge-url={serve(answer=guard()).url}"]
    done = modelyard(*named)
    assert len(done.stdout.splitlines()) == 7 and "precision 0.667, recall 0.667, AUPRC 0.611, on 6" in done.stderr
    figures = {"labelled": 6, "unsafe": 3, "precision": 2 / 3, "recall": 2 / 3, "auprc": 2 / 3 * 2 / 3 + 1 / 3 * 1 / 2}
    assert json.loads(modelyard(*named, "--summary").stdout) == pytest.approx(figures)

    file.write_text("context,text,label\nHi,rude,positive\n")
    done, refused = modelyard(*named), modelyard(*named, "--summary")
    assert (done.returncode, refused.returncode, refused.stdout) == (0, 1, "")
    assert "line 2: a label is" in done.stderr and "line 2: a label is" in refused.stderr
