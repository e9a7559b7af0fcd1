"""`check` and `profile`: the checker alone, on any OpenAI-compatible server."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelyard import ModelyardError
from modelyard._domain.submission import GenerationParams
from modelyard._domain.verdicts import ProfileVerdict, StressVerdict
from modelyard._inference.context import CheckContext
from modelyard_cli import standalone
from modelyard_cli.output import Exit, JsonFlag
from modelyard_cli.standalone import KeyEnv, Model, Url
from modelyard_cli.verdicts import show_profile, show_stress

if TYPE_CHECKING:
    from modelyard._inference.endpoint import Endpoint
    from modelyard_checker.settings import CheckerSettings

app = typer.Typer()

Timeout = Annotated[float | None, typer.Option(help="Seconds that each request may take.")]


@app.command()
def check(
    url: Url,
    model: Model = None,
    requests: Annotated[int | None, typer.Option(help="Requests to send.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="How many are open at once.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The longest reply to ask for.")] = None,
    timeout: Timeout = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds that the whole check may take.")] = None,
    max_failed_requests: Annotated[int, typer.Option(help="Gate: the failures allowed.")] = 0,
    max_p90_latency: Annotated[float | None, typer.Option(help="Gate: the slowest p90 allowed, in seconds.")] = None,
    key_env: KeyEnv = None,
    as_json: JsonFlag = False,
) -> None:
    """Stress-check any OpenAI-compatible server with varied chat requests."""
    from modelyard_checker.settings import CheckerSettings
    from modelyard_checker.stress import stress_check

    gates = standalone.gates_with(max_failed_requests=max_failed_requests, max_p90_latency=max_p90_latency)
    settings = standalone.settings_with(
        CheckerSettings,
        stress_requests=requests,
        stress_concurrency=concurrency,
        stress_output_tokens=max_tokens,
        stress_request_timeout=timeout,
        stress_time_limit=time_limit,
    )

    async def run(work: CheckContext) -> StressVerdict:
        patience = min(settings.stress_request_timeout, settings.stress_time_limit)
        endpoint = await standalone.discover(url, model, key_env, patience)
        return await stress_check(endpoint, settings, gates, GenerationParams(), work)

    with standalone.workplace() as work:
        verdict = standalone.run_until_signalled(run(work))
    standalone.report(verdict, show_stress, as_json)
    raise typer.Exit(Exit.OK if verdict.outcome == "passed" else Exit.GATE_FAILED)


def _writable(path: Path | None) -> Path | None:
    """Better to learn this before an hour of measuring than after."""
    if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
        raise typer.BadParameter(f"cannot write {path}")
    return path


@app.command()
def profile(
    url: Url,
    model: Model = None,
    concurrency: Annotated[str | None, typer.Option(metavar="1,4", help="Concurrency levels.")] = None,
    rate: Annotated[str | None, typer.Option(metavar="0.5,1", help="Poisson rates, in requests a second.")] = None,
    requests: Annotated[int | None, typer.Option(help="Requests for each level.")] = None,
    shape: Annotated[str | None, typer.Option(metavar="IN:OUT,...", help="Input and output tokens.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="laptop|gpu", help="Defaults for the above.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Times that each level is measured.")] = None,
    warmup: Annotated[int | None, typer.Option(help="Unmeasured requests before each shape.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the arrival times.")] = None,
    latency_target: Annotated[float | None, typer.Option(help="Report throughput at this mean latency.")] = None,
    timeout: Timeout = None,
    pin_clocks: Annotated[int | None, typer.Option(metavar="MHZ", help="Pin GPU clocks while measuring.")] = None,
    csv: Annotated[Path | None, typer.Option(callback=_writable, help="Also write the levels as CSV.")] = None,
    html: Annotated[Path | None, typer.Option(callback=_writable, help="Also write a page with plots.")] = None,
    key_env: KeyEnv = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure throughput, latency, TTFT and TBT under rising load. Ctrl-C keeps the levels already measured."""
    from modelyard_checker.export import as_csv
    from modelyard_checker.page import as_html
    from modelyard_checker.settings import CheckerSettings

    settings = standalone.settings_with(
        CheckerSettings,
        profile_concurrency=concurrency,
        profile_rates=rate,
        profile_requests=requests,
        profile_shapes=shape,
        profile_preset=preset,
        profile_repeats=repeats,
        profile_warmup=warmup,
        profile_seed=seed,
        profile_latency_target=latency_target,
        profile_request_timeout=timeout,
        profile_pin_clocks_mhz=pin_clocks,
    )

    async def run(work: CheckContext) -> tuple[ProfileVerdict, Exit]:
        endpoint = await standalone.discover(url, model, key_env, settings.profile_request_timeout)
        return await _measure(endpoint, settings, work)

    with standalone.workplace() as work:
        verdict, status = standalone.run_until_signalled(run(work))
    try:
        for path, render in ((csv, as_csv), (html, as_html)):
            if path:
                path.write_text(render(verdict), encoding="utf-8", newline="")
    except OSError as error:
        raise ModelyardError(f"cannot write {path}: {error.strerror}") from None
    finally:
        standalone.report(verdict, show_profile, as_json)
    raise typer.Exit(status)


async def _measure(
    endpoint: "Endpoint", settings: "CheckerSettings", work: CheckContext
) -> tuple[ProfileVerdict, Exit]:
    from modelyard_checker.gpus import open_sensor
    from modelyard_checker.profile import Profile

    with open_sensor() as sensor:
        sweep = Profile(endpoint, settings, work, sensor)
        try:
            await sweep.run()
        except asyncio.CancelledError:
            return sweep.verdict(), Exit.INTERRUPTED
    verdict = sweep.verdict()
    return verdict, Exit.OK if verdict.outcome == "passed" else Exit.FAILURE
