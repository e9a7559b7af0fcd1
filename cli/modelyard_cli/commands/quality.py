"""`quality`: the quality score alone, on a model that is running here or at any OpenAI-compatible URL."""

from typing import TYPE_CHECKING, Annotated

import typer

from modelyard import ModelyardError
from modelyard._domain.comparison import worst_first
from modelyard._domain.submission import BUILT_IN_SUITE
from modelyard._inference.context import CheckContext
from modelyard_cli import standalone
from modelyard_cli.evidence import SHOWN, show_quality
from modelyard_cli.options import Baseline, Judge, JudgeKeyEnv, JudgeModel, MaxRegression, MinQuality, SuiteOrFile
from modelyard_cli.output import Exit, JsonFlag
from modelyard_cli.standalone import KeyEnv, Model

if TYPE_CHECKING:
    from modelyard_scorer.quality.tally import Tally

app = typer.Typer()


@app.command()
def quality(
    target: Annotated[
        str, typer.Argument(metavar="MODEL", help="An id, an alias, an endpoint, or a URL ending in /v1.")
    ],
    baseline: Baseline = None,
    suite: SuiteOrFile = BUILT_IN_SUITE,
    judge: Judge = None,
    max_regression: MaxRegression = None,
    min_quality: MinQuality = None,
    model: Model = None,
    baseline_model: Annotated[str | None, typer.Option(help="The model at the baseline's URL.")] = None,
    key_env: KeyEnv = None,
    baseline_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="The same for the baseline.")] = None,
    judge_model: JudgeModel = None,
    judge_key_env: JudgeKeyEnv = None,
    concurrency: Annotated[int | None, typer.Option(help="Rows asked of each model at once.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds that each reply may take.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a running model on a suite, alone or against a baseline. With URLs and a file it needs no stack."""
    from modelyard_cli.references import Models, Reference, examiner, load_suite
    from modelyard_scorer.judges.pairwise_exam import FOR_ROWS, require_fit
    from modelyard_scorer.quality.respondent import Respondent
    from modelyard_scorer.quality.scoring import Scoring
    from modelyard_scorer.quality.tally import Rules
    from modelyard_scorer.settings import ScorerSettings

    gates = standalone.gates_with(min_quality=min_quality, max_regression=max_regression)
    if baseline is None and (max_regression is not None or baseline_model or baseline_key_env):
        raise typer.BadParameter("--max-regression, --baseline-model and --baseline-key-env need a --baseline")
    if judge is None and (judge_model or judge_key_env):
        raise typer.BadParameter("--judge-model and --judge-key-env need a --judge")
    settings = standalone.settings_with(
        ScorerSettings, quality_concurrency=concurrency, quality_request_timeout=timeout
    )
    rows = load_suite(suite)
    rows.info().require_scorable(has_judge=judge is not None)
    if judge and not any(row.is_for_a_judge for row in rows.rows):
        raise typer.BadParameter(f"no row of {suite} has match: judge", param_hint="--judge")

    async def run(work: CheckContext) -> "Tally":
        async with Models(settings) as models:
            own, other, grader = await models.respondent(Reference(target, model, key_env)), None, None
            if baseline:
                reference = Reference(baseline, baseline_model, baseline_key_env, "--baseline-")
                try:
                    other = await models.respondent(reference)
                except ModelyardError as error:
                    other = Respondent(reference.shown, None, fault=error.message)
            if judge:
                grader = await models.judge(
                    await Reference(judge, judge_model, judge_key_env, "--judge-").reach(settings)
                )
                await require_fit(grader, examiner(settings, work), FOR_ROWS)
            alias = baseline if other and other.params and other.name != baseline else None
            rules = Rules(
                gates,
                settings.quality_samples,
                other.name if other else None,
                alias,
                judge=grader.name if grader else None,
            )
            return await Scoring(rows, rules, own, other, grader).run(work, settings.quality_batch)

    with standalone.workplace() as work:
        tally = standalone.run_until_signalled(run(work))
    worst = worst_first(tally.own, tally.theirs)[:SHOWN]
    verdict = tally.verdict().model_copy(update={"worst": worst})
    standalone.report(verdict, lambda verdict: show_quality(verdict, worst), as_json)
    if verdict.outcome not in ("passed", "measured"):
        raise typer.Exit(Exit.GATE_FAILED if gates.has_quality_gate else Exit.FAILURE)
