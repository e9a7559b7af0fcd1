from typing import Annotated, Literal

import typer

import modelyard
from modelyard import Usage
from modelyard_cli.output import JsonFlag, out, print_json
from modelyard_cli.report import table

app = typer.Typer()


@app.command()
def usage(
    by: Annotated[Literal["model", "alias", "key"], typer.Option(help="What each row is.")] = "model",
    since: Annotated[float, typer.Option(help="Seconds before now.")] = 86400,
    as_json: JsonFlag = False,
) -> None:
    """Show the requests to models, with their failures, tokens and latency."""
    with modelyard.Client() as client:
        items = list(client.usage(by=by, since=since))
    if as_json:
        print_json({"items": items, "next": None})
        return
    counts = ["REQUESTS", "FAILED", "REJECTED", "TOKENS IN", "TOKENS OUT"]
    header = [by.upper(), *counts, "LATENCY P50, P99 (S)", "FIRST TOKEN P50, P99 (S)"]
    out.print(table(header, map(_row, items)) if items else f"No requests by {by} in that time.")


def _row(item: Usage) -> list[str]:
    counts = (item.requests, item.failed, item.rejected, item.prompt_tokens, item.completion_tokens)
    times = [f"{each.p50:.3g}, {each.p99:.3g}" if each else "-" for each in (item.latency, item.ttft)]
    return [item.name, *map(str, counts), *times]
