import sys
from itertools import accumulate
from typing import Annotated, Any

import typer
from rich.text import Text

import modelyard
from modelyard._domain.leaderboard import Agreement, LeaderboardRow, leaderboard_csv, source_notes
from modelyard._domain.submission import BUILT_IN_SUITE
from modelyard._domain.votes import Source
from modelyard_cli import standalone
from modelyard_cli.commands import votes
from modelyard_cli.options import JudgeKeyEnv, JudgeModel, SuiteOrFile
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json
from modelyard_cli.report import coloured, figure, plain, size, table

app = typer.Typer()
app.add_typer(votes.app, name="votes")
arena = typer.Typer(help="Battles that a model votes on.", no_args_is_help=True)
app.add_typer(arena, name="arena")

Project = Annotated[str, typer.Option(help="Each project is ranked apart.")]


@arena.command()
def run(
    judge: Annotated[
        str, typer.Option(metavar="REF", help="The chat model that votes: an id, alias, endpoint or URL.")
    ],
    project: Project = "default",
    suite: SuiteOrFile = BUILT_IN_SUITE,
    battles: Annotated[
        int | None, typer.Option(min=1, help="How many there are to be in all, earlier runs' too. Else 50 a model.")
    ] = None,
    judge_model: JudgeModel = None,
    judge_key_env: JudgeKeyEnv = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests to the judge at once.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds that each reply may take.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play a suite's prompts between a project's deployed models. Run it again to go on after an interruption."""
    from modelyard_cli.arena_run import run_battles
    from modelyard_cli.references import Reference, load_suite
    from modelyard_scorer.settings import ScorerSettings

    settings = standalone.settings_with(
        ScorerSettings, quality_concurrency=concurrency, quality_request_timeout=timeout
    )
    named, rows = Reference(judge, judge_model, judge_key_env, "--judge-"), load_suite(suite)
    with standalone.workplace(reports_in_lines=True) as work:
        result = standalone.run_until_signalled(run_battles(project, named, rows, battles, settings, work))
    if as_json:
        print_json(result)
    else:
        _show_run(result)
    if result["no_vote"] and not result["votes"]:
        raise typer.Exit(Exit.FAILURE)


def _show_run(result: dict[str, Any]) -> None:
    total = result["earlier"] + result["votes"]
    more = "That is all: use another suite for more." if total == result["possible"] else "Raise --battles for more."
    lines = [
        f"The model {result['judge']} cast {result['votes']:,} votes, of which {result['ties']:,} are ties.",
        *(f"No vote in {count:,}, as {fault}" for fault, count in result["no_vote"].items()),
        f"These models have had {total:,} of {result['possible']:,} possible battles on {result['suite']}. {more}",
        f"See `modelyard leaderboard --project {result['project']} --source judge`.",
    ]
    out.print(plain("\n".join(lines)), soft_wrap=True)


@app.command()
def leaderboard(
    project: Project = "default",
    source: Annotated[Source, typer.Option(help="Whose votes to rank by. A judge is a model.")] = "people",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every column as CSV.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a project's models by rating, best first."""
    if as_csv and as_json:
        raise typer.BadParameter("give --csv or --json, not both")
    with modelyard.Client() as client:
        board = client.leaderboard(project, source=source)
    rows = [LeaderboardRow.model_validate(item) for item in board["items"]]
    if as_json:
        print_json(board)
    elif as_csv:
        sys.stdout.buffer.write(leaderboard_csv(rows).encode())
    elif rows:
        _show(rows)
        for note in source_notes(source, board["judges"], board["agreement"] and Agreement(**board["agreement"])):
            out.print(plain(note), style="dim", soft_wrap=True)
    else:
        others = f" Other projects: {', '.join(board['projects'])}." if board["projects"] else ""
        err.print(f"The project {project} has no deployed models and no votes.{others}")


def _show(rows: list[LeaderboardRow]) -> None:
    header = ["id", "status", "rating", "battles", "wins", "thumbs", "owner", "safety", "req/s", "size", "KL"]
    cells = list(map(_cells, rows))
    # Columns that do not fit are left out, since folded figures cannot be read.
    widths = (max(map(len, column)) + 2 for column in zip(header, *cells, strict=True))
    shown = max(sum(total <= out.width for total in accumulate(widths)), 3)
    out.print(table(header[:shown], (line[:shown] for line in cells)))
    if shown < len(header):
        err.print(f"No room for {', '.join(header[shown:])}: widen the terminal, or use --csv.", style="dim")
    if any((row.group or 1) > 1 for row in rows):
        err.print("* No votes link these to the main group, so their ratings do not compare with its.", style="dim")
    for row in rows:
        if row.retirement:
            out.print(plain(f"{row.id} was {row.retirement}"), style="dim")
        if row.would_retire:
            err.print(plain(f"dry run: {row.id} would be {row.would_retire}"), style="yellow")


def _cells(row: LeaderboardRow) -> list[str | Text]:
    apart = "*" if (row.group or 1) > 1 else ""
    return [
        row.id,
        coloured(row.condition or row.status),
        f"{row.rating:.0f}±{row.rating_high - row.rating:.0f}{apart}" if row.rating and row.rating_high else "unrated",
        str(row.battles),
        *("-" if ratio is None else f"{ratio:.0%}" for ratio in (row.win_ratio, row.thumbs_up_ratio)),
        row.owner,
        *("-" if value is None else f"{value:.2f}" for value in (row.family_friendly_score, row.throughput_at_target)),
        size(row.bytes) if row.bytes else "-",
        figure(row.mean_kl),
    ]
