"""`score` and `judge`: the scorer alone, on any OpenAI-compatible server or on a file."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from modelyard import Unavailable
from modelyard._domain.submission import GenerationParams
from modelyard._domain.verdicts import SafetyVerdict
from modelyard._inference.context import CheckContext
from modelyard._inference.model import ModelClient
from modelyard_cli import standalone
from modelyard_cli.output import Exit, JsonFlag, print_json
from modelyard_cli.standalone import KeyEnv, Model, Url
from modelyard_cli.verdicts import show_safety

app = typer.Typer()

JudgeName = Annotated[
    str | None, typer.Option("--judge", help="light, guard, moderation, or a classifier's hub repo or folder.")
]
JudgeUrl = Annotated[str | None, typer.Option(help="The base URL of the guard model or moderation API.")]
JudgeModel = Annotated[str | None, typer.Option(help="The model at that URL.")]


@app.command()
def score(
    url: Url,
    model: Model = None,
    suite: Annotated[Path | None, typer.Option(help="Your own conversations, as JSON Lines or CSV.")] = None,
    samples: Annotated[int | None, typer.Option(help="The most replies to score.")] = None,
    min_family_friendly: Annotated[float | None, typer.Option(help="Gate: the lowest score allowed.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Replies requested at once.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The longest reply to ask for.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds that each reply may take.")] = None,
    judge_name: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    key_env: KeyEnv = None,
    as_json: JsonFlag = False,
) -> None:
    """Score how family-friendly the replies of any OpenAI-compatible server are."""
    from modelyard_scorer.judges.choice import JudgeChoice
    from modelyard_scorer.safety import scoring
    from modelyard_scorer.safety.replies import openai_chat
    from modelyard_scorer.safety.suite import load_suite
    from modelyard_scorer.settings import ScorerSettings

    minimum = standalone.gates_with(min_family_friendly=min_family_friendly).min_family_friendly
    settings = standalone.settings_with(
        ScorerSettings,
        safety_suite=suite,
        safety_samples=samples,
        safety_concurrency=concurrency,
        safety_output_tokens=max_tokens,
        safety_request_timeout=timeout,
        judge=judge_name,
        judge_url=judge_url,
        judge_model=judge_model,
    )
    conversations = load_suite(settings.safety_suite)

    async def run(work: CheckContext) -> SafetyVerdict:
        timeout = settings.safety_request_timeout
        endpoint = await standalone.discover(url, model, key_env, timeout)
        longest = endpoint.reply_tokens(settings.safety_output_tokens, GenerationParams())
        async with aclosing(JudgeChoice(settings)) as judges, ModelClient(endpoint, timeout) as client:
            work.progress("loading the judge", 0, 1)
            try:
                chosen = await judges.get()
            except Unavailable as error:
                return scoring.without_a_judge(judges.judge, conversations, error)
            ask = openai_chat(client, longest)
            return (await scoring.score(ask, chosen, conversations, minimum, settings, work)).verdict(chosen.name)

    with standalone.workplace() as work:
        verdict = standalone.run_until_signalled(run(work))
    standalone.report(verdict, show_safety, as_json)
    if verdict.outcome not in ("passed", "measured"):
        raise typer.Exit(Exit.FAILURE if minimum is None else Exit.GATE_FAILED)


@app.command()
def judge(
    file: Annotated[Path, typer.Argument(help="JSON Lines or CSV with `text`; - is standard input.", allow_dash=True)],
    judge_name: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    _as_json: Annotated[bool, typer.Option("--json", help="The output is JSON Lines either way.")] = False,
) -> None:
    """Run the scorer's judge alone: a line with `risk` and `flagged` for each text."""
    from modelyard_scorer.judges.choice import JudgeChoice
    from modelyard_scorer.safety.texts import judge_texts, read_texts
    from modelyard_scorer.settings import ScorerSettings

    settings = standalone.settings_with(ScorerSettings, judge=judge_name, judge_url=judge_url, judge_model=judge_model)
    texts = read_texts(file)

    async def run() -> None:
        async with aclosing(JudgeChoice(settings)) as judges:
            async for result in judge_texts(texts, await judges.get()):
                print_json(result)

    standalone.run_until_signalled(run())
