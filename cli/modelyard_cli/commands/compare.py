from typing import Annotated, Literal

import typer

import modelyard
from modelyard._domain.comparison import Comparison
from modelyard_cli import comparison
from modelyard_cli.evidence import EXCERPT, reply_cells, show_comparison
from modelyard_cli.output import JsonFlag, out, print_json, printable
from modelyard_cli.report import table

app = typer.Typer()


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="An id or an alias: the baseline.")],
    b: Annotated[str, typer.Argument(help="An id or an alias: the candidate.")],
    format: Annotated[Literal["table", "json", "markdown"], typer.Option(help="How to print it.")] = "table",
    as_json: JsonFlag = False,
) -> None:
    """Show two models' verdicts, sizes, ratings and differing settings side by side, and the rows that got worse."""
    with modelyard.Client() as client:
        compared = comparison.compare(client, a, b)
    header, *rows = comparison.cells(compared)
    quality: Comparison | None = compared["quality"]
    if as_json or format == "json":
        print_json(compared)
    elif format == "markdown":
        print(comparison.markdown([header, *rows]))
        if quality:
            print(_quality_as_markdown(quality))
    else:
        if quality:
            out.print(printable(_conclusion(quality)), style="bold red" if quality.is_worse else "bold", soft_wrap=True)
        out.print(table(header, rows))
        if quality:
            show_comparison(quality)


def _conclusion(quality: Comparison) -> str:
    return f"{quality.model} is {'worse' if quality.is_worse else 'not shown to be worse'}: {quality.summary}"


def _quality_as_markdown(quality: Comparison) -> str:
    scores = [
        [name, f"{quality.baseline_categories[name]:.2f}", f"{own:.2f}"] for name, own in quality.categories.items()
    ]
    worse = [reply_cells(row, EXCERPT) for row in quality.worse]
    tables = [[["category", quality.baseline, quality.model], *scores]]
    tables += [[list(worse[0]), *(list(cells.values()) for cells in worse)]] if worse else []
    return "\n\n".join([f"\n{comparison.escaped(_conclusion(quality))}", *map(comparison.markdown, tables)])
