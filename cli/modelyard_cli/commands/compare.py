from typing import Annotated, Literal

import typer

import modelyard
from modelyard._domain.comparison import Comparison
from modelyard._domain.steps import by_step
from modelyard_cli import comparison, steps
from modelyard_cli.evidence import EXCERPT, reply_cells, show_comparison
from modelyard_cli.output import JsonFlag, out, print_json, printable
from modelyard_cli.report import table

app = typer.Typer()


@app.command()
def compare(
    a: Annotated[str | None, typer.Argument(help="An id or an alias: the baseline. Alone, a label NAME=VALUE.")] = None,
    b: Annotated[str | None, typer.Argument(help="An id or an alias: the candidate.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, or NAME for any. May be repeated.")] = None,
    project: Annotated[str | None, typer.Option(help="With a label, only this project's.")] = None,
    format: Annotated[Literal["table", "json", "markdown"], typer.Option(help="How to print it.")] = "table",
    as_json: JsonFlag = False,
) -> None:
    """Show two models' verdicts, sizes, ratings and differing settings side by side, and the rows that got worse.

    With a label in place of the models, plot the quality of all that have it against their training step.
    """
    format = "json" if as_json else format
    if a and b and not (label or project):
        _compare_two(a, b, format)
    elif not b and ("=" in a if a else label):
        _compare_steps([*([a] if a else []), *(label or ())], project, format)
    else:
        raise typer.BadParameter("give either two models, or a label and perhaps a project")


def _compare_two(a: str, b: str, format: str) -> None:
    with modelyard.Client() as client:
        compared = comparison.compare(client, a, b)
    header, *rows = comparison.cells(compared)
    quality: Comparison | None = compared["quality"]
    if format == "json":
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


def _compare_steps(labels: list[str], project: str | None, format: str) -> None:
    wanted = {name: value if sign else None for name, sign, value in (label.partition("=") for label in labels)}
    with modelyard.Client() as client:
        found = by_step(client.list(project=project, labels=wanted))
    if not found:
        raise modelyard.NotFound(f"no submission has the label {' and '.join(labels)}")
    header, *rows = steps.cells(found)
    if format == "json":
        print_json({"items": found, "next": None})
    elif format == "markdown":
        print(comparison.markdown([header, *rows]), comparison.escaped(steps.conclusion(found)), sep="\n\n")
    else:
        out.print(table(header, rows))
        out.print(printable(steps.conclusion(found)), soft_wrap=True)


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
