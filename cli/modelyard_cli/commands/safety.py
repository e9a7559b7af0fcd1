"""`score` and `judge`: the scorer alone, on any OpenAI-compatible server or on a file."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelyard import InvalidInput, Unavailable
from modelyard._domain.submission import GenerationParams
from modelyard._domain.verdicts import SafetyVerdict
from modelyard._inference.context import CheckContext
from modelyard._inference.model import ModelClient
from modelyard_cli import standalone
from modelyard_cli.options import JudgeModel
from modelyard_cli.output import Exit, JsonFlag, err, print_json, printable
from modelyard_cli.standalone import KeyEnv, Model, Url
from modelyard_cli.verdicts import show_exam, show_safety

if TYPE_CHECKING:
    from modelyard_scorer.judges.base import Judge
    from modelyard_scorer.settings import ScorerSettings

app = typer.Typer()

JudgeName = Annotated[
    str | None,
    typer.Option(
        "--judge",
        help="A guard model's id, alias, endpoint or URL; a classifier's hub repo or folder; light; or moderation.",
    ),
]
JudgeUrl = Annotated[str | None, typer.Option(help="The base URL of the guard model or moderation API.")]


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
    from modelyard_cli.references import examiner
    from modelyard_scorer.judges.base import DEFAULT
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
        **_judge_flags(judge_name, judge_url, judge_model),
    )
    conversations = load_suite(settings.safety_suite)

    async def run(work: CheckContext) -> SafetyVerdict:
        timeout = settings.safety_request_timeout
        endpoint = await standalone.discover(url, model, key_env, timeout)
        longest = endpoint.reply_tokens(scoring.reply_length(settings, minimum), GenerationParams())
        work.progress("loading the judge", 0, 1)
        try:
            async with _judge_of(settings) as chosen, ModelClient(endpoint, timeout) as client:
                ask, sitting = openai_chat(client, longest), examiner(settings, work)
                return (await scoring.examine_and_score(ask, chosen, conversations, minimum, settings, sitting))[0]
        except Unavailable as error:  # The model's own outages are failed replies.
            return scoring.without_a_judge(settings.judge or DEFAULT, conversations, error)

    with standalone.workplace() as work:
        verdict = standalone.run_until_signalled(run(work))
    standalone.report(verdict, show_safety, as_json)
    if verdict.outcome not in ("passed", "measured"):
        raise typer.Exit(Exit.FAILURE if minimum is None else Exit.GATE_FAILED)


@app.command()
def judge(
    file: Annotated[
        Path | None, typer.Argument(help="JSON Lines or CSV with `text`; - is standard input.", allow_dash=True)
    ] = None,
    exam: Annotated[bool, typer.Option("--exam", help="Show which harms the judge sees, in place of a file.")] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print only precision, recall and AUPRC against the column `label`.")
    ] = False,
    judge_name: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    as_json: Annotated[bool, typer.Option("--json", help="A file's results are JSON Lines either way.")] = False,
) -> None:
    """Run the scorer's judge alone: a line with `risk` and `flagged` for each text, or its exam."""
    from modelyard_scorer.settings import ScorerSettings

    if exam == (file is not None) or (exam and summary):
        raise typer.BadParameter("give either a FILE, or --exam")
    settings = standalone.settings_with(ScorerSettings, **_judge_flags(judge_name, judge_url, judge_model))
    if file:
        standalone.run_until_signalled(_judge_file(file, settings, summary))
        return
    with standalone.workplace() as work:
        result = standalone.run_until_signalled(_examine(settings, work))
    standalone.report(result, show_exam, as_json)
    if result.outcome == "inconclusive":
        raise typer.Exit(Exit.FAILURE)


def _judge_flags(name: str | None, url: str | None, model: str | None) -> dict[str, str | None]:
    """A URL names a guard model, as any other model reference does."""
    is_url = name is not None and "://" in name and url is None
    return {"judge": "guard" if is_url else name, "judge_url": name if is_url else url, "judge_model": model}


async def _examine(settings: "ScorerSettings", work: CheckContext) -> SafetyVerdict:
    from modelyard_cli.references import examiner
    from modelyard_scorer.safety.exam import examine

    async with _judge_of(settings) as chosen:
        return await examine(chosen, replace(examiner(settings, work), is_afresh=True))


async def _judge_file(file: Path, settings: "ScorerSettings", only_summary: bool) -> None:
    from modelyard_scorer.safety.texts import accuracy, judge_texts, label_fault, read_texts

    texts, judged = read_texts(file), []
    if (fault := label_fault(texts)) and only_summary:
        raise InvalidInput(f"{file}: {fault}", code="invalid_table")
    async with _judge_of(settings) as chosen:
        async for result in judge_texts(texts, chosen):
            judged.append((result["risk"], result["flagged"]))
            if not only_summary:
                print_json(result)
    if only_summary:
        print_json(accuracy(texts, judged))
    elif any(text.label for text in texts):
        figures = f"no precision or recall, because of {fault}" if fault else str(accuracy(texts, judged))
        err.print(printable(figures), soft_wrap=True)


@asynccontextmanager
async def _judge_of(settings: "ScorerSettings") -> AsyncIterator["Judge"]:
    from modelyard_cli.references import Reference
    from modelyard_scorer.judges.choice import JudgeChoice

    async with (
        aclosing(JudgeChoice(settings)) as judges,
        judges.use(lambda name: Reference(name, flag="--judge-").reach(settings)) as chosen,
    ):
        yield chosen
