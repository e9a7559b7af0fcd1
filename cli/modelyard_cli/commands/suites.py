from pathlib import Path
from typing import Annotated

import typer

import modelyard
from modelyard import Forbidden
from modelyard._domain.suite import SuiteInfo
from modelyard_cli.output import JsonFlag, err, out, print_json, printable
from modelyard_cli.report import figure, table

app = typer.Typer()
suite = typer.Typer(help="Your own prompts and answers, for the quality score.", no_args_is_help=True)
app.add_typer(suite, name="suite")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The suite.")]


@suite.command()
def add(
    name: Name,
    file: Annotated[Path, typer.Argument(help="JSON Lines or CSV; - is standard input.", allow_dash=True)],
    as_json: JsonFlag = False,
) -> None:
    """Store a suite, or a new version of one."""
    with modelyard.Client() as client:
        _say("stored", client.add_suite(name, file), as_json)


@suite.command()
def remove(name: Name, as_json: JsonFlag = False) -> None:
    """Delete every version of a suite."""
    with modelyard.Client() as client:
        _say("removed", client.remove_suite(name), as_json)


@suite.command("list")
def list_suites(as_json: JsonFlag = False) -> None:
    """List the suites."""
    with modelyard.Client() as client:
        suites = list(client.suites())
    if as_json:
        print_json({"items": suites, "next": None})
    else:
        rows = [[each.name, each.version, str(each.size), each.owner or "built in"] for each in suites]
        out.print(table(["SUITE", "VERSION", "ROWS", "OWNER"], rows))


@suite.command()
def show(name: Name, as_json: JsonFlag = False) -> None:
    """Show a suite's version and categories, and its rows if you may read them."""
    with modelyard.Client() as client:
        info, rows = client.suite(name), None
        try:
            rows = list(client.suite_rows(name))
        except Forbidden as error:
            err.print(printable(error.message), style="dim", soft_wrap=True)
    if as_json:
        print_json(dict(info) | {"rows": rows})
        return
    out.print(
        printable(f"{info.version}, {info.size} rows: " + ", ".join(f"{n} {c}" for c, n in info.categories.items()))
    )
    if rows:
        asked = [(row, row.conversation) for row in rows]
        cells = [
            [row.id, chat.category, figure(chat.last_message), row.match, figure(" or ".join(row.expected))]
            for row, chat in asked
        ]
        out.print(table(["ID", "CATEGORY", "PROMPT", "MATCH", "EXPECTED"], cells))


def _say(done: str, info: SuiteInfo, as_json: bool) -> None:
    if as_json:
        print_json(info)
    else:
        print(f"{done} {info.version}, {info.size} rows")
    if info.open_row is not None and done == "stored":
        note = f"note: the row {info.open_row} has no `expected`, so this suite is only for battles"
        err.print(printable(note), style="yellow", soft_wrap=True)
