"""`modelyard arena run` against the real gateway, arena and manager, with stand-in models and a scripted judge."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from aiohttp import web

from modelyard import Conflict, Forbidden
from modelyard_arena.ratings import fit
from tests.arena.ring import results
from tests.checker.test_commands import modelyard
from tests.gateway.site import ADMIN_KEY
from tests.scorer.scripted import completion, fairly, pairwise
from tests.support.waiting import until


@pytest.fixture
def contest(ring, tmp_path):
    """Models whose replies are worth 0, 1 and so on, and in the same project a judge."""

    def stand_in(model, answer):
        async def intercept(request):
            return web.json_response(answer(request.path, await request.json()))

        ring.site.predictors.interceptors[model] = intercept

    def open_contest(models, choose=fairly):
        project, [*ids, judge] = ring.project(models + 1)
        for worth, model in enumerate(ids):
            stand_in(model, lambda _, body, n=worth: completion(f"{body['messages'][-1]['content']}: worth {n}"))
        stand_in(judge, pairwise(choose))

        def run(prompts, *options):
            (file := tmp_path / "prompts.csv").write_text("message\n" + "".join(f"{each}\n" for each in prompts))
            access = {"GATEWAY_URL": ring.gateway.url, "API_KEY": ADMIN_KEY, "HOME": str(tmp_path)}
            named = ["--project", project, "--judge", judge, "--suite", file, "--json"]
            return modelyard("arena", "run", *named, *options, **{f"MODELYARD_{k}": v for k, v in access.items()})

        return SimpleNamespace(project=project, ids=ids, judge=judge, run=run)

    return open_contest


def prompts(count):
    return [f"Prompt {number}" for number in range(count)]


def test_a_judge_ranks_the_models_apart_from_people_and_a_prompt_counts_once_for_a_pair(ring, contest):
    it = contest(3)
    worst, middle, best = it.ids
    first = it.run(prompts(5), "--battles=6", "--concurrency=1")
    assert json.loads(first.stdout).items() >= {"votes": 6, "earlier": 0, "possible": 15, "judge": it.judge}.items()
    assert "judged battles: 4 of 6" in first.stderr
    assert json.loads(it.run(prompts(5), "--battles=6").stdout)["votes"] == 0
    assert (
        json.loads(it.run([*prompts(5), "Prompt  0"], "--concurrency=1").stdout).items()
        >= {"votes": 9, "earlier": 6}.items()
    )

    judged = ring.board(it.project, votes=15, source="judge")
    assert [(id, row["wins"], row["source"]) for id, row in judged.items()][:3] == [
        (best, 10, "judge"),
        (middle, 5, "judge"),
        (worst, 0, "judge"),
    ]
    # Each reply battled twice, so four of these votes say as much as three on prompts of their own.
    unshared = fit(np.tril(np.full((3, 3), 5), -1), np.zeros((3, 3), int), votes_for_one=4 / 3)
    assert judged[middle]["rating_high"] - judged[middle]["rating"] == pytest.approx(unshared.margin[1], abs=0.02)
    assert all(row["rating"] is None for row in ring.board(it.project, votes=0).values())
    ring.vote(results(best, worst, 2, 1) + results(worst, middle, 1) + results(best, middle, 1, 1))
    ring.board(it.project, votes=6)
    board = ring.client.leaderboard(it.project)
    assert (board["source"], board["judges"], board["agreement"]) == (
        "people",
        {it.judge: 15},
        {"pairs": 2, "agreed": 1},
    )

    votes = list(ring.client.votes(it.project))
    assert [vote.source for vote in votes] == ["judge"] * 15 + ["people"] * 3
    seen, prompt = votes[0].judged, votes[0].judged.prompt[0]["content"]
    assert (seen.judge, seen.a_reply) == (it.judge, f"{prompt}: worth {it.ids.index(votes[0].a)}") and seen.reason
    again = seen.model_dump() | {"a": votes[0].b, "b": votes[0].a, "winner": "tie", "judge": "another"}
    assert ring.client.request("POST", "/arena/votes", json=again) == {"counted": False}
    developer = ring.gateway.client_with(ring.gateway.key("developer"))
    for forbidden in (lambda: list(developer.votes()), lambda: developer.request("POST", "/arena/votes", json=again)):
        with pytest.raises(Forbidden):
            forbidden()


def test_a_run_holds_its_judge_and_goes_on_after_the_judge_has_failed_midway(ring, contest):
    holds, outage = [], [True]

    def choose(first, second):
        if "Prompt 3" in first and outage:
            raise web.HTTPInternalServerError
        return "No idea." if "Prompt 1" in first else fairly(first, second)

    it = contest(2, choose)
    judge = ring.site.predictors.interceptors[it.judge]

    async def watched(request):
        holds.append((await ring.site.yard.bus.record(it.judge)).holds)
        return await judge(request)

    ring.site.predictors.interceptors[it.judge] = watched
    failed = it.run(prompts(8), "--concurrency=1")
    assert failed.returncode == 1 and f"the judge {it.judge} failed: HTTP 500" in failed.stderr
    assert all(each == ["judge:arena"] for each in holds) and ring.client.get(it.judge).holds == []
    outage.clear()
    before, result = len(list(ring.client.votes(it.project))), json.loads(it.run(prompts(8)).stdout)
    assert (result["earlier"], result["votes"]) == (before, 7 - before)
    assert result["no_vote"] == {"the judge's answer was no judgement": 1}


def test_a_judge_that_fails_its_exam_casts_no_vote(ring, contest):
    it = contest(2, lambda *_: "A")
    done = it.run(prompts(2))
    assert (done.returncode, list(ring.client.votes(it.project))) == (1, [])
    assert "no better than chance" in done.stderr


def test_the_judge_sits_the_battles_out(ring):
    project, [_, judge] = ring.project(2)
    with pytest.raises(Conflict, match="has 1 beside the judge"):
        ring.client.request("POST", "/arena/runs", json={"project": project, "judge": judge})


def test_a_judges_votes_retire_a_model_only_where_the_policy_says_so(ring):
    project, [loser, *others] = ring.project(4)
    for other in others:
        for prompt in (f"{each} for {other}" for each in prompts(15)):
            seen = {"judge": "j", "prompt": [{"role": "user", "content": prompt}], "a_reply": "", "b_reply": "!"}
            ring.client.request(
                "POST", "/arena/votes", json=seen | {"a": loser, "b": other, "winner": "b", "reason": ""}
            )
    ring.board(project, votes=45, source="judge")
    # Once people's votes have retired a model elsewhere, the review has seen this project's votes too.
    _, [control, *rest] = ring.project(4)
    ring.vote([vote for winner in rest for vote in results(winner, control, 15)])
    ring.retired(control)
    assert ring.retirement_requests(loser) == []
    assert ring.client.set_project(project, {"retire_by_judge": True})["retire_by_judge"]
    assert "include the votes of a judge model" in ring.retired(loser).reason
    assert until(lambda: project in [each["name"] for each in ring.client.request("GET", "/projects")["items"]])
