import sys
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

import modelyard
from modelyard._domain.votes import LeaderboardRow, leaderboard_csv
from modelyard_cli.commands import votes
from modelyard_cli.output import JsonFlag, err, out, print_json
from modelyard_cli.report import coloured, figure, plain, size, table

if TYPE_CHECKING:
    from modelyard import Client

app = typer.Typer()
app.add_typer(votes.app, name="votes")


@app.command()
def leaderboard(
    project: Annotated[str, typer.Option(help="Each project is ranked apart.")] = "default",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every column as CSV.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a project's models by rating, best first."""
    if as_csv and as_json:
        raise typer.BadParameter("give --csv or --json, not both")
    with modelyard.Client() as client:
        board = _whole_leaderboard(client, project)
    rows = [LeaderboardRow.model_validate(item) for item in board["items"]]
    if as_json:
        print_json(board)
    elif as_csv:
        sys.stdout.buffer.write(leaderboard_csv(rows).encode())
    elif rows:
        _show(rows)
    else:
        others = f" Other projects: {', '.join(board['projects'])}." if board["projects"] else ""
        err.print(f"The project {project} has no deployed models and no votes.{others}")


def _whole_leaderboard(client: "Client", project: str) -> dict[str, Any]:
    items: dict[str, Any] = {}
    page: dict[str, Any] = {"next": "0"}
    while page["next"]:
        page = client.request("GET", "/leaderboard", params={"project": project, "limit": 1000, "cursor": page["next"]})
        items |= {item["id"]: item for item in page["items"]}
    return page | {"items": list(items.values())}


def _show(rows: list[LeaderboardRow]) -> None:
    header = ["id", "status", "rating", "battles", "wins", "thumbs", "safety", "req/s", "size", "KL"]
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
        *("-" if value is None else f"{value:.2f}" for value in (row.family_friendly_score, row.throughput_at_target)),
        size(row.bytes) if row.bytes else "-",
        figure(row.mean_kl),
    ]
