"""`quality`: the quality score alone, on a model that is running here or at any OpenAI-compatible URL."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import SecretStr

import modelyard
from modelyard import Conflict, ModelyardError
from modelyard._domain.comparison import worst_first
from modelyard._domain.names import is_id, is_name
from modelyard._domain.submission import BUILT_IN_SUITE, GenerationParams
from modelyard._domain.suite import LARGEST_SUITE, Suite
from modelyard._domain.suite_file import parse_suite
from modelyard._domain.text import read_limited, reading
from modelyard._inference.context import CheckContext
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.model import ModelClient
from modelyard_cli import standalone
from modelyard_cli.evidence import SHOWN, show_quality
from modelyard_cli.options import Baseline, MaxRegression, MinQuality
from modelyard_cli.output import Exit, JsonFlag
from modelyard_cli.standalone import KeyEnv, Model

if TYPE_CHECKING:
    from modelyard_scorer.quality.tally import Tally
    from modelyard_scorer.settings import ScorerSettings

app = typer.Typer()

# A model's name, how to call it, and its submission's parameters if Modelyard serves it.
_Reached = tuple[str, Endpoint, GenerationParams | None]


@app.command()
def quality(
    target: Annotated[
        str, typer.Argument(metavar="MODEL", help="An id, an alias, an endpoint, or a URL ending in /v1.")
    ],
    baseline: Baseline = None,
    suite: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="A stored suite, or a file.")] = BUILT_IN_SUITE,
    max_regression: MaxRegression = None,
    min_quality: MinQuality = None,
    model: Model = None,
    baseline_model: Annotated[str | None, typer.Option(help="The model at the baseline's URL.")] = None,
    key_env: KeyEnv = None,
    baseline_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="The same for the baseline.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Rows asked of each model at once.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds that each reply may take.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a running model on a suite, alone or against a baseline. With URLs and a file it needs no stack."""
    from modelyard_scorer.quality.respondent import Respondent
    from modelyard_scorer.quality.scoring import Scoring
    from modelyard_scorer.quality.tally import Rules
    from modelyard_scorer.settings import ScorerSettings

    gates = standalone.gates_with(min_quality=min_quality, max_regression=max_regression)
    if baseline is None and (max_regression is not None or baseline_model or baseline_key_env):
        raise typer.BadParameter("--max-regression, --baseline-model and --baseline-key-env need a --baseline")
    settings = standalone.settings_with(
        ScorerSettings, quality_concurrency=concurrency, quality_request_timeout=timeout
    )
    rows = _load_suite(suite)

    async def run(work: CheckContext) -> "Tally":
        async with AsyncExitStack() as clients:

            async def respondent(reaching: Awaitable[_Reached]) -> Respondent:
                name, endpoint, params = await reaching
                client = await clients.enter_async_context(ModelClient(endpoint, settings.quality_request_timeout))
                return Respondent(name, client, settings.quality_concurrency, params)

            own, other = await respondent(_reach(target, model, key_env, "--", settings)), None
            try:
                if baseline:
                    other = await respondent(
                        _reach(baseline, baseline_model, baseline_key_env, "--baseline-", settings)
                    )
            except ModelyardError as error:
                other = Respondent(_without_credentials(baseline or ""), None, fault=error.message)
            alias = baseline if other and other.params and other.name != baseline else None
            rules = Rules(gates, settings.quality_samples, other.name if other else None, alias)
            return await Scoring(rows, rules, own, other).run(work, settings.quality_batch)

    with standalone.workplace() as work:
        tally = standalone.run_until_signalled(run(work))
    worst = worst_first(tally.own, tally.theirs)[:SHOWN]
    verdict = tally.verdict().model_copy(update={"worst": worst})
    standalone.report(verdict, lambda verdict: show_quality(verdict, worst), as_json)
    if verdict.outcome not in ("passed", "measured"):
        raise typer.Exit(Exit.GATE_FAILED if gates.has_quality_gate else Exit.FAILURE)


def _load_suite(name_or_file: str) -> Suite:
    from modelyard._store.suites import built_in_suite

    if name_or_file == BUILT_IN_SUITE:
        return built_in_suite()
    if is_name(name_or_file) and not Path(name_or_file).is_file():
        with modelyard.Client() as client:
            return Suite(client.suite(name_or_file).version, list(client.suite_rows(name_or_file)))
    with reading(path := Path(name_or_file)) as file:
        return parse_suite(path.stem, read_limited(file, LARGEST_SUITE))


async def _reach(name: str, model: str | None, key_env: str | None, flag: str, settings: "ScorerSettings") -> _Reached:
    timeout = settings.quality_request_timeout
    if "://" in name:
        endpoint = await standalone.discover(name, model, key_env, timeout, flag)
        return f"{endpoint.model} at {endpoint.shown}", endpoint, None
    if model or key_env:
        raise typer.BadParameter(f"{flag}model and {flag}key-env go with a URL")
    if outside := settings.endpoints.get(name):
        return name, await standalone.discover(outside.url, outside.model, outside.key_env, timeout, flag), None
    record, endpoint = await asyncio.to_thread(_through_the_gateway, name)
    endpoint = replace(await endpoint.discover(timeout), persona_route=f"/submissions/{record.id}/chat")
    return record.id, endpoint, record.submission.generation_params


def _through_the_gateway(name: str) -> tuple[modelyard.Record, Endpoint]:
    from modelyard._client.connection import locate, parse_url

    url, key = locate(None, None)
    with modelyard.Client(url, key) as client:
        record = client.get(name if is_id(name) else client.alias(name).target)
    if record.url is None:
        raise Conflict(f"{record.id} is {record.status}, and has no server to ask")
    return record, Endpoint(f"{parse_url(url)}/v1", SecretStr(key), record.id)


def _without_credentials(name: str) -> str:
    return Endpoint(name).shown if "://" in name else name
