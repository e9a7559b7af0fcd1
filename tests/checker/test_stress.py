import json
from pathlib import Path

import pytest

from modelyard._domain.submission import Gates, GenerationParams
from modelyard._inference.context import Standalone
from modelyard._inference.endpoint import Endpoint
from modelyard_checker.exchange import Exchange
from modelyard_checker.load import Run
from modelyard_checker.settings import CheckerSettings
from modelyard_checker.stress import stress_check, stress_verdict
from tests.checker.server import count_tokens

REPORTS = json.loads(Path(__file__).with_name("stress-reports.json").read_text())


def run_of(*latencies, timeouts=0):
    late = [Exchange({}, ended=99, failure="timeout", message="too late")] * timeouts
    return Run([Exchange({}, ended=latency) for latency in latencies] + late)


def verdict_of(run, gates):
    return stress_verdict(run, run.exchanges, gates)


async def check(server, params=None, **settings):
    endpoint = await Endpoint(server.url).discover(60)
    return await stress_check(
        endpoint, CheckerSettings(**settings), Gates(), params or GenerationParams(), Standalone()
    )


@pytest.mark.parametrize("report", REPORTS)
def test_the_statistics_reproduce_production_reports(report):
    verdict = verdict_of(run_of(*report["latencies"]), Gates())
    assert verdict.percentiles == pytest.approx(report["percentiles"], rel=1e-12)
    assert verdict.mean == pytest.approx(report["mean"], rel=1e-12)


def test_failures_stay_out_of_the_percentiles():
    verdict = verdict_of(run_of(1, 3, timeouts=2), Gates(max_failed_requests=2))
    assert (verdict.outcome, verdict.requests, verdict.failed, verdict.mean) == ("passed", 4, 2, 2)
    assert verdict.percentiles["99"] == pytest.approx(2.98)


@pytest.mark.parametrize(
    ("run", "gates", "reason"),
    [
        (run_of(1, 2), Gates(max_p90_latency=1.9), None),
        (run_of(1, 2), Gates(max_p90_latency=1.8), "the p90 latency is 1.9 s"),
        (run_of(1, timeouts=2), Gates(max_failed_requests=1), "2 of 3 requests failed"),
        (run_of(timeouts=2), Gates(max_failed_requests=100), "all 2 requests failed: too late"),
    ],
)
def test_the_gates_decide(run, gates, reason):
    verdict = verdict_of(run, gates)
    assert verdict.outcome == ("failed" if reason else "passed")
    assert (verdict.reason or "").startswith(reason or "")


async def test_failures_are_counted_by_kind(serve):
    faults = {0: 503, 1: "error frame", **dict.fromkeys([2, 10, 11, 12], "empty")}
    verdict = await check(serve(fault=faults.get), stress_requests=10)
    assert (verdict.outcome, verdict.requests, verdict.failed) == ("failed", 10, 3)
    assert verdict.failures == {"timeout": 0, "error": 2, "empty": 1}


async def test_a_reply_that_is_empty_by_chance_is_asked_for_again_with_another_seed(serve):
    server = serve(fault={2: "empty", 8: "blank"}.get)
    verdict = await check(server)
    assert (verdict.outcome, verdict.requests, verdict.failed) == ("passed", 8, 0)
    assert verdict.notes == ["empty replies that were asked for again with another seed: 2"]
    assert server.bodies[2]["messages"] == server.bodies[9]["messages"]
    assert len({body["seed"] for body in server.bodies}) == 10


async def test_a_server_whose_replies_are_always_empty_fails(serve):
    verdict = await check(serve(fault=lambda _: "empty"))
    assert (verdict.outcome, verdict.reason) == ("failed", "all 8 requests failed: the reply was empty")


async def test_a_hung_service_fails_at_the_time_limit_however_many_requests_are_left(serve):
    verdict = await check(serve(fault=lambda _: "hang"), stress_requests=100, stress_time_limit=0.2)
    assert (verdict.outcome, verdict.failures["timeout"], verdict.mean) == ("failed", 100, None)


async def test_no_two_requests_are_alike(serve):
    server = serve()
    await check(server, stress_requests=50)
    assert len({json.dumps(body["messages"]) for body in server.bodies}) == 50


@pytest.mark.parametrize(("context", "input_limit"), [(24, None), (4096, 9), (4096, 3), (8, None)])
async def test_requests_are_cut_to_the_models_limits(serve, context, input_limit):
    server = serve(models=[{"id": "tiny", "max_model_len": context, "max_input_tokens": input_limit}])
    assert (await check(server, stress_requests=16)).outcome == "passed"
    for body in server.bodies:
        assert count_tokens(body) <= min(input_limit or context, context - body["max_tokens"])


async def test_the_submissions_reply_limit_holds_and_its_stopping_words_cannot_empty_a_reply(serve):
    server = serve()
    await check(server, GenerationParams(max_output_tokens=3, stopping_words=["\n"]), stress_requests=1)
    assert [(body["max_tokens"], body["stop"]) for body in server.bodies] == [(3, [])]


async def test_a_reasoning_model_is_timed_on_its_reasoning_and_asked_once_with_room_to_answer(serve):
    server = serve(reasoning=100)
    verdict = await check(server)
    assert (verdict.outcome, verdict.requests, verdict.failed) == ("passed", 8, 0)
    assert [body["max_tokens"] for body in server.bodies] == [16] * 8 + [1040]
    assert verdict.notes[0].endswith("was answered")


@pytest.mark.parametrize("reasoning", [4, 100])
async def test_reasoning_that_no_answer_follows_is_an_empty_reply(serve, reasoning):
    server = serve(reasoning=reasoning, fault=lambda number: "no answer" if number >= 8 or reasoning < 16 else None)
    verdict = await check(server)
    assert verdict.outcome == "failed" and "the reply was empty" in verdict.reason
