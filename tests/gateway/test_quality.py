"""The real quality scorer, manager and gateway, on stand-in models whose answers are known."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web

from modelyard import Conflict, Forbidden, InvalidInput, NotFound
from modelyard._bus.topology import SCORES
from modelyard._domain.events import ActionRequested, AliasRequested
from modelyard.verdicts import QualityVerdict
from tests.gateway import predictors
from tests.gateway.pupils import pupil, suite_text
from tests.gateway.site import OUTSIDE_KEY, unique
from tests.scorer.scripted import fairly, pairwise
from tests.support.waiting import until


@pytest.fixture
def team(site, gateway, tmp_path):
    """A suite of 50 rows, and an alias for a model that knows 40 of them."""
    client, suite, alias = gateway.client, unique("suite"), unique("prod")

    def add(name, text, by=client):
        (tmp_path / "suite.jsonl").write_text(text)
        return by.add_suite(name, tmp_path / "suite.jsonl")

    def submit(knows, by=client, baseline=None, labels=None, suite=suite, project="default", **gates):
        fields = {"labels": {"knows": knows, **(labels or {})}, "quality": {"suite": suite, "baseline": baseline}}
        return by.submit({"model_repo": "acme/tiny", "profile": False, "project": project, "gates": gates, **fields})

    def score(*arguments, **options):
        return client.wait(submit(*arguments, **options).id, until="verdicts", timeout=120)

    def asked(id):
        """Of the team's suite, unless it has been asked nothing of that."""
        requests = [request for request in site.predictors.requests if request[0].startswith(f"/{id}/")]
        return [request for request in requests if "'Say " in str(request[2])] or requests

    version = add(suite, suite_text(50)).version
    prod = score("0:40").id
    client.set_alias(alias, prod)
    return SimpleNamespace(**locals())


def test_with_no_settings_a_sample_of_basics_is_scored_and_only_a_suspect_model_is_held_to_it(team):
    role_player = team.score("0:0", suite="basics", labels={"bits": "1.22"})
    quality = role_player.verdicts["quality"]
    assert (role_player.status, quality.outcome, quality.score, quality.samples) == ("deployed", "measured", 0, 40)
    assert quality.suite.startswith("basics@") and not role_player.verdicts["safety"].get("caveat")
    assert {(body["temperature"], body["best_of"]) for *_, body in team.asked(role_player.id)} == {(0, 1)}

    broken = team.score("0:0", suite="basics", labels={"bits": "2.83"})
    assert (broken.failure.kind, broken.failure.code) == ("gate", "quality_failed")
    assert "deployed" not in [entry.status for entry in broken.history] and "2.83 bits a byte" in broken.reason
    assert team.client.replies(broken.id, worst=1)[0].reply == "Irish. <b>Irish.</b>"

    assert team.score("0:13", labels={"bits": "2.83"}).reason == "passed every gate: fidelity, stress, quality"
    assert team.score("0:12", labels={"bits": "2.83"}).status == "failed"
    allowed = team.score("0:0", labels={"bits": "2.83"}, min_quality=0)
    assert (allowed.status, allowed.verdicts["safety"].caveat) == ("deployed", "meaningless, as the model is broken")


def test_a_candidate_is_compared_row_by_row_and_production_is_asked_only_once(team):
    worse = team.score("0:20", baseline=team.alias, max_regression=0.1)
    verdict = worse.verdicts["quality"]
    assert (worse.failure.code, verdict.outcome, verdict.suite) == ("quality_failed", "failed", team.version)
    assert (verdict.score, verdict.difference, verdict.wins, verdict.losses) == (0.4, -0.4, 0, 20)
    assert verdict.difference_interval[1] < 0 and verdict.categories == {"even": 0.4, "odd": 0.4}
    assert verdict.baseline == {
        "model": team.prod,
        "alias": team.alias,
        "score": 0.8,
        "categories": {"even": 0.8, "odd": 0.8},
    }
    rows = team.client.replies(worse.id)
    assert {row.id for row in rows[:20]} == {f"r{n}" for n in range(20, 40)} and len(rows) == 50
    assert (rows[0].score, rows[0].baseline_score, rows[0].baseline_reply) == (0, 1, f"It is <{rows[0].id[1:]}>.")

    assert team.score("0:35", baseline=team.prod, max_regression=0.1).status == "deployed"
    unclear = team.score("12:46", baseline=team.alias, max_regression=0.1)
    assert (unclear.status, unclear.verdicts["quality"].outcome) == ("failed", "inconclusive")
    assert f"about {unclear.verdicts['quality'].rows_needed} more rows" in unclear.reason
    assert len(team.asked(team.prod)) == 50

    newer = team.add(team.suite, suite_text(51))
    for _ in range(2):
        assert team.score("0:40", baseline=team.alias).verdicts["quality"].suite == newer.version != team.version
    assert len(team.asked(team.prod)) == 101


def test_a_baseline_that_cannot_answer_is_inconclusive_unless_its_replies_are_stored(team, site):
    stopped = team.score("0:40").id
    team.client.wait(team.client.deactivate(stopped).id)
    assert team.score("0:40", baseline=stopped, max_regression=0).status == "deployed"

    team.add(team.suite, suite_text(10))
    verdict = team.score("0:40", baseline=stopped, max_regression=0.5).verdicts["quality"]
    assert (verdict.outcome, verdict.score, verdict.baseline["score"]) == ("inconclusive", 1, None)
    assert verdict.reason == f"the baseline {stopped} cannot answer: it is inactive"

    def refusing(status, rows):
        async def answer(request):
            is_refused = (await request.json())["messages"][-1]["content"] in [f"Say {n}" for n in range(rows)]
            return (
                web.json_response({"error": "not today"}, status=status) if is_refused else await pupil("0:40")(request)
            )

        site.predictors.interceptors[team.prod] = answer
        return team.score("0:9", baseline=team.alias, max_regression=0.5)

    assert "not today" in refusing(500, 1).verdicts["quality"].reason
    refused = refusing(400, 2)
    assert (refused.verdicts["quality"].outcome, "not today" in refused.model_dump_json()) == ("inconclusive", False)
    assert "(no reply: HTTP 400: not today)" in [row.baseline_reply for row in team.client.replies(refused.id)]
    verdict = refusing(400, 1).verdicts["quality"]
    assert (verdict.outcome, verdict.wins, verdict.difference) == ("passed", 0, -1 / 9)


def test_an_outside_endpoint_gets_its_own_key_and_plain_chats_and_is_asked_once(team, site, monkeypatch):
    site.predictors.interceptors["outside"] = pupil("0:50")
    team.add(team.suite, '{"memory": "A parrot", "bot_name": "Pip", "message": "Say 1", "expected": "<1>"}')
    assert OUTSIDE_KEY in team.score("0:9", baseline="outside").verdicts["quality"].reason
    monkeypatch.setenv(OUTSIDE_KEY, "theirs")
    records = [team.score("0:9", baseline="outside") for _ in range(2)]
    assert [record.verdicts["quality"].baseline["score"] for record in records] == [1, 1]
    [(path, headers, body)] = team.asked("outside")
    assert (path, headers["Authorization"], "best_of" in body) == (
        "/outside/v1/chat/completions",
        "Bearer theirs",
        False,
    )
    [(path, headers, body)] = team.asked(records[0].id)
    assert (path, body["bot_name"]) == (f"/{records[0].id}/chat", "Pip")
    assert headers["Authorization"] == f"Bearer {predictors.KEY}"


def test_an_alias_does_not_move_to_a_worse_model_unless_forced_and_a_rollback_is_never_held_up(team, site):
    client, worse, same = team.client, team.score("0:20").id, team.score("2:41").id
    with pytest.raises(Conflict, match="20 got worse and 0 better") as refused:
        client.set_alias(team.alias, worse)
    assert refused.value.code == site.call(site.yard.ask, worse, AliasRequested(name=team.alias)).code
    assert (client.alias(team.alias).target, client.get(worse).holds) == (team.prod, [])
    evidence = client.comparison(worse, team.alias, worst=3)
    assert (evidence.is_worse, evidence.losses, len(evidence.worse)) == (True, 20, 3)

    for start in (partial(client.set_canary, percent=5), client.start_rollout):
        with pytest.raises(Conflict, match="20 got worse and 0 better"):
            start(team.alias, worse)
    assert client.set_canary(team.alias, worse, 5, force=True).rollout.evidence.startswith("forced: on 50 rows")

    assert client.set_alias(team.alias, worse, force=True).evidence.startswith("forced: on 50 rows")
    assert "2 got worse and 21 better" in client.set_alias(team.alias, same).evidence
    assert client.rollback_alias(team.alias).target == worse
    unscored = team.score("0:0", labels={"quality": "fail"}).id
    with pytest.raises(Conflict, match="has no quality score"):
        client.set_alias(team.alias, unscored)
    assert "rows of basics@" in client.set_alias(team.alias, team.score("0:0", suite="basics").id).evidence


def test_a_move_waits_for_the_score_and_a_baseline_is_spared_meanwhile(team, site):
    client, release, on_the_bus = team.client, threading.Event(), unique("bus")
    client.set_alias(on_the_bus, team.prod)
    baseline = team.score("0:40").id
    site.slow_quality = release
    try:
        bad, good = (team.submit(knows, baseline=baseline, labels={"slow": "yes"}).id for knows in ("0:10", "0:45"))
        assert [client.wait(id).status for id in (bad, good)] == ["deployed"] * 2
        assert client.get(baseline).holds == sorted([f"baseline:{bad}", f"baseline:{good}"])
        assert (
            site.call(site.yard.ask, baseline, ActionRequested(action="deactivate", automatic=True)).code == "conflict"
        )
        assert site.call(site.yard.ask, good, AliasRequested(name=on_the_bus)).code is None
        client.set_alias(early := unique("early"), good)
        assert site.call(site.yard.ask, baseline, AliasRequested(name=early)).code == "quality_unknown"
        with ThreadPoolExecutor(1) as pool:
            move = pool.submit(client.set_alias, team.alias, bad)
            site.call(asyncio.sleep, 0.3)
            assert (move.done(), client.alias(on_the_bus).target) == (False, team.prod)
            release.set()
            assert move.exception(120).code == "quality_regression"
    finally:
        release.set()
    until(lambda: client.alias(on_the_bus).target == good and not client.get(baseline).holds)


def test_a_policy_applies_to_every_submission_which_may_be_stricter_and_never_looser(team, gateway):
    client, project = team.client, unique()
    policy = {"quality": {"suite": team.suite, "baseline": team.prod}, "gates": {"max_regression": 0.1}}
    assert client.set_project(project, policy) == client.project(project) == {"name": project, **policy}
    assert f"policy:{project}" in client.get(team.prod).holds
    client.remove_alias(team.alias)
    with pytest.raises(Conflict, match=f"baseline or the judge of {project}"):
        client.teardown(team.prod)

    record = team.score("0:10", suite="basics", project=project)
    assert (record.failure.code, record.submission.gates.max_regression) == ("quality_failed", 0.1)
    assert team.score("0:38", project=project).status == "deployed"
    assert team.score("0:30", project=project, max_regression=0.01).submission.gates.max_regression == 0.01
    for looser in ({"max_regression": 0.2}, {"baseline": record.id}, {"require": ["quality"], "suite": "basics"}):
        with pytest.raises(InvalidInput, match="project"):
            team.submit("0:0", project=project, **looser)

    with pytest.raises(Forbidden):
        gateway.client_with(gateway.key("developer")).set_project(project, {})
    with pytest.raises(Conflict, match=project):
        client.remove_suite(team.suite)
    for wrong in ({"quality": {"suite": "none-such"}}, {"quality": {"baseline": "none-such"}}, {"gate": {}}):
        with pytest.raises(InvalidInput):
            client.set_project(project, wrong)
    client.set_project(project, {})
    assert f"policy:{project}" not in client.get(team.prod).holds


def test_what_a_submission_names_must_exist_but_a_resend_stands(team):
    for fields, cause in [
        ({"suite": "none-such"}, "no suite"),
        ({"baseline": "none-such_v1"}, "no id, alias or endpoint"),
        ({"max_regression": 0.1}, "needs a quality.baseline"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            team.submit("0:0", **fields)
    body = {"model_repo": "acme/tiny", "request_id": unique(), "quality": {"suite": team.suite}}
    first = team.client.submit(body).id
    team.client.remove_suite(team.suite)
    assert team.client.submit(body).id == first
    with pytest.raises(NotFound):
        team.client.suite(team.suite)
    assert not (team.site.folder / "data/suites" / team.suite).exists()
    assert not list((team.site.folder / "data/submissions" / team.prod).rglob(f"{team.suite}*"))
    team.client.wait(team.client.teardown(team.prod, force=True).id)
    until(
        lambda: not [key for key in team.site.call(team.site.yard.bus.keys, SCORES) if key.startswith(f"{team.prod}.")]
    )


def test_suites_and_replies_are_private_to_those_whose_submissions_they_score(team, gateway):
    ann, bob = (gateway.client_with(gateway.key("developer")) for _ in range(2))
    own = team.add(unique("suite"), suite_text(3), by=ann).name
    assert len(list(ann.suite_rows(own))) == bob.suite(own).size == 3
    for attempt in (
        lambda: bob.suite_rows(own),
        lambda: bob.suite_rows(team.suite),
        lambda: team.submit("0:0", by=bob, suite=own),
        lambda: team.add(own, suite_text(1), by=bob),
        lambda: team.add(team.suite, suite_text(1), by=bob),
        lambda: bob.remove_suite(own),
        lambda: gateway.client_with(gateway.key("evaluator")).suites(),
    ):
        with pytest.raises(Forbidden):
            attempt()
    assert not team.add(own, suite_text(4)).shared
    theirs = team.score("0:20", by=bob, baseline=team.alias).id
    assert len(list(bob.suite_rows(team.suite))) == 50
    assert len(bob.comparison(theirs, team.prod).worse) == 10
    another = team.score("0:50").id
    hidden = [ann.comparison(theirs, team.prod), bob.comparison(theirs, another)]
    assert [(each.is_worse, each.worse) for each in hidden] == [(True, [])] * 2


def test_a_large_suite_is_stored_and_stops_early_and_a_bad_row_is_refused_with_its_line(team):
    assert team.add(team.suite, suite_text(10_000)).size == 10_000
    verdict = team.score("0:0", min_quality=0.999).verdicts["quality"]
    assert (verdict.outcome, verdict.samples, verdict.suite_size) == ("failed", 40, 10_000)
    with pytest.raises(InvalidInput, match=r"suite\.jsonl: line 3: expected: this is not a regular expression"):
        team.add(team.suite, suite_text(2) + '{"message": "Hi", "expected": "(", "match": "regex"}')
    with pytest.raises(Conflict, match="built in"):
        team.add("basics", suite_text(1))
    assert team.client.suite(team.suite).size == 10_000


def test_a_submission_that_requires_quality_keeps_its_own_evaluator(team, gateway):
    evaluator = gateway.client_with(gateway.key("evaluator"))
    id = team.submit("0:0", suite="basics", require=["quality"]).id
    until(lambda: team.client.get(id).stage == "evaluate")
    evaluator.post_verdict(id, "quality", "passed", score=0.9, suite="mine")
    record = team.client.wait(id, until="verdicts")
    assert (record.status, record.verdicts["quality"].score, team.asked(id)) == ("deployed", 0.9, [])
    assert not isinstance(record.verdicts["quality"], QualityVerdict)
    with pytest.raises(Forbidden):
        team.client.post_verdict(team.prod, "quality", "passed")


def test_a_judge_is_held_while_it_scores_and_only_its_own_scores_are_compared(team, site, gateway):
    def as_good(first, second):
        return (
            fairly(first, second)
            if "<" not in first + second
            else "tie"
            if "Irish" not in first + second
            else "AB"["Irish" in first]
        )

    async def judging(request):
        return web.json_response(pairwise(as_good)(request.path, await request.json()))

    def submit(knows, labels=None, **quality):
        fields = {"quality": {"suite": suite, **quality}, "labels": {"knows": knows, **(labels or {})}}
        return team.client.submit({"model_repo": "acme/tiny", "profile": False, **fields}).id

    judge, other, suite = gateway.deploy(), gateway.deploy(), unique("suite")
    site.predictors.interceptors |= {judge: judging, other: judging}
    assert team.add(suite, suite_text(10).replace('"expected"', '"match": "judge", "expected"')).judged_rows == 10
    with pytest.raises(InvalidInput, match=r"10 of the rows of .* have match: judge"):
        submit("0:10")
    with pytest.raises(InvalidInput, match=r"quality.judge: there is no id, alias or endpoint nobody"):
        submit("0:10", judge="nobody")

    site.slow_quality.clear()
    candidate = submit("0:7", {"slow": "1"}, judge=judge, baseline=team.prod)
    assert team.client.get(judge).holds == [f"judge:{candidate}"]
    with pytest.raises(Conflict, match="in use as a judge"):
        team.client.deactivate(judge)
    site.slow_quality.set()
    verdict = team.client.wait(candidate, until="verdicts", timeout=120).verdicts["quality"]
    assert (verdict.judge, verdict.score, verdict.baseline["score"]) == (judge, 0.7, 1)
    until(lambda: not team.client.get(judge).holds)

    rival = team.client.wait(submit("0:7", judge=other), until="verdicts", timeout=120).id
    assert team.client.comparison(candidate, team.prod).suite == verdict.graded_as != verdict.suite
    assert team.client.comparison(rival, candidate).suite.startswith("basics@")

    team.client.set_project(project := unique(), {"gates": {"min_quality": 0.5}})
    with pytest.raises(InvalidInput, match=r"quality.judge: the policy .* sets none"):
        team.client.submit({"model_repo": "acme/tiny", "project": project, "quality": {"judge": judge}})
    team.client.set_project(project, {"quality": {"suite": suite, "judge": other}})
    assert f"policy:{project}" in team.client.get(other).holds

    assert team.add(suite, "message\nHello\n").open_row == "1"
    with pytest.raises(InvalidInput, match="only for battles"):
        submit("0:10", judge=judge)
