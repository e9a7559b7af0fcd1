import asyncio
import csv
import io
from contextlib import asynccontextmanager

import pytest

from modelyard._inference.context import Standalone
from modelyard._inference.endpoint import Endpoint
from modelyard_checker.export import as_csv
from modelyard_checker.levels import throughput_at_target
from modelyard_checker.page import as_html
from modelyard_checker.plan import make_plan
from modelyard_checker.profile import Profile
from modelyard_checker.settings import CheckerSettings
from tests.checker.server import count_tokens

SMALL = {"concurrency": "1,2", "shapes": "12:4", "requests": 2}


def settings_of(**profile):
    return CheckerSettings(**{f"profile_{name}": value for name, value in profile.items()})


async def prepare(server, work=None, sensor=None, **profile):
    endpoint = await Endpoint(server.url).discover(60)
    return Profile(endpoint, settings_of(**SMALL | profile), work or Standalone(), sensor)


async def measure(server, work=None, sensor=None, **profile):
    sweep = await prepare(server, work, sensor, **profile)
    await sweep.run()
    return sweep.verdict()


def plan_for(context=None, input_limit=None, **profile):
    return make_plan(settings_of(**profile), Endpoint("http://127.0.0.1/v1", None, "m", context, input_limit))


def level(latency, failed=0, **figures):
    return {"latency": {"mean": latency}, "failed": failed, **figures}


async def test_each_shape_is_measured_at_each_concurrency_and_rate_with_its_repeats(serve):
    server = serve(ttft=0.01)
    verdict = await measure(server, shapes="12:4,30:2", rates="200", repeats=2, warmup=3)
    assert verdict.outcome == "passed"
    assert [
        (each["shape"], each.get("concurrency"), each.get("rate"), each["requests"]) for each in verdict.levels
    ] == [(shape, *load, 4) for shape in ("12:4", "30:2") for load in ((1, None), (2, None), (None, 200))]
    assert len(server.bodies) == 1 + 2 * (3 + 3 * 4)  # The probe, then each shape's warm-up and levels.
    for each in verdict.levels:
        assert 0.01 <= each["ttft"]["p50"] <= each["ttft"]["p99"] <= each["latency"]["p99"]
        assert each["throughput"] == pytest.approx(4 / each["seconds"])
    assert any("no GPU telemetry" in note for note in verdict.notes)


@pytest.mark.parametrize("missing", [(), ("/tokenize",), ("/v1/completions",), ("/tokenize", "/v1/completions")])
async def test_prompts_have_the_exact_shape_and_never_repeat_even_across_runs(serve, missing):
    server = serve(missing_routes=missing)
    for _ in range(2):
        verdict = await measure(server, shapes="40:5")
        assert [(each["input_tokens"], each["output_tokens"]) for each in verdict.levels] == [(40, 5)] * 2
    measured = [body for body in server.bodies if body["max_tokens"] == 5]
    assert {(count_tokens(body), body["ignore_eos"]) for body in measured} == {(40, True)}
    assert len({str(body) for body in measured}) == len(measured) == 10


async def test_a_server_that_refuses_ignore_eos_and_reports_no_usage_is_measured_with_a_warning(serve):
    server = serve(usage=False, fault=lambda number: 400 if number < 2 else "stop")
    verdict = await measure(server)
    assert verdict.outcome == "passed"
    assert "ignore_eos" not in server.bodies[-1]
    assert any("each chunk was counted as one token" in warning for warning in verdict.warnings)


async def test_a_sweep_ends_at_the_first_level_where_nothing_is_answered(serve):
    verdict = await measure(serve(fault=lambda number: 429 if number >= 4 else None), concurrency="1,2,4")
    assert [each["failed"] for each in verdict.levels] == [0, 2]
    assert (verdict.outcome, verdict.levels[1]["latency"]["mean"]) == ("inconclusive", None)
    assert "concurrency 2 (12:4): HTTP 429" in verdict.reason


@pytest.mark.parametrize("fault", [500, "hang"])
async def test_a_server_that_answers_nothing_is_inconclusive(serve, fault):
    verdict = await measure(serve(fault=lambda _: fault), request_timeout=0.2)
    assert (verdict.outcome, verdict.levels) == ("inconclusive", [])
    assert "the server answered no request" in verdict.reason


async def test_each_level_takes_its_own_exclusive_turn_and_an_interrupted_profile_resumes(serve):
    turns = []

    class Interrupting(Standalone):
        @asynccontextmanager
        async def turn(self, *, exclusive):
            turns.append(exclusive)
            if len(turns) == 2:
                raise asyncio.CancelledError
            yield

    server, work = serve(), Interrupting()
    sweep = await prepare(server, work)
    with pytest.raises(asyncio.CancelledError):
        await sweep.run()
    partial = sweep.verdict()
    assert (partial.outcome, partial.reason) == ("inconclusive", "1 of 2 levels were measured: interrupted")
    whole = await measure(server, work)
    assert (whole.outcome, whole.levels[:1], turns) == ("passed", partial.levels, [True] * 3)
    assert [each["shape"] for each in (await measure(server, work, shapes="9:3")).levels] == ["9:3"] * 2


def test_the_gpu_preset_has_nine_shapes_and_twenty_seconds_of_arrivals_at_eight_rates():
    plan = plan_for(preset="gpu")
    assert len(set(plan.shapes)) == 9
    assert [(each.rate, each.requests) for each in plan.levels] == [(step / 2, step * 10) for step in range(1, 9)]


def test_shapes_that_do_not_fit_are_skipped_or_shrunk_and_named():
    plan = plan_for(context=2048, preset="gpu")
    assert len(plan.shapes) == 6
    assert plan.notes == ["skipped as too long for max_model_len 2048: 8170:5, 8170:256, 8170:600"]
    assert plan_for(context=32, shapes="64:32").shapes == [(20, 10)]
    assert plan_for(context=2048, input_limit=16, shapes="64:32").notes[0].endswith("16:32 was measured instead")


def test_too_few_requests_are_raised_to_reach_the_concurrency():
    plan = plan_for(concurrency="8,1", requests=3)
    assert [(each.concurrency, each.requests) for each in plan.levels] == [(1, 3), (8, 8)]
    assert plan.notes


def test_throughput_at_the_target_is_interpolated_and_never_extrapolated():
    sweep = [level(1.0, concurrency=1), level(2.7, concurrency=4), level(4.7, concurrency=8)]
    assert throughput_at_target(sweep, 3.7) == pytest.approx(6 / 3.7)
    assert throughput_at_target(sweep, 0.5) is throughput_at_target(sweep, 5) is None
    assert throughput_at_target([*sweep[:2], level(4.7, failed=1, concurrency=8)], 3.7) is None
    assert throughput_at_target([level(1, rate=1, throughput=1), level(3, rate=4, throughput=3)], 2) == 2


async def test_the_csv_and_the_page_hold_the_levels_and_keep_the_servers_text_as_text(serve):
    verdict = await measure(serve(models=[{"id": "<script>alert(1)</script>"}]), rates="200")
    verdict.levels[0]["errors"] = ["=1+1"]
    rows = list(csv.DictReader(io.StringIO(as_csv(verdict))))
    assert [(row["concurrency"], row["rate"]) for row in rows] == [("1", ""), ("2", ""), ("", "200.0")]
    assert (float(rows[1]["ttft_p90"]), rows[0]["errors"]) == (verdict.levels[1]["ttft"]["p90"], "'=1+1")
    page = as_html(verdict)
    assert page.count("<svg") == 8
    assert not any(part in page for part in ("<script", "src=", "href=", "url("))
