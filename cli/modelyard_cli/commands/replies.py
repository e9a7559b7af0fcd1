from typing import Annotated

import typer

import modelyard
from modelyard_cli.evidence import side_by_side
from modelyard_cli.output import JsonFlag, out, print_json

app = typer.Typer()


@app.command()
def replies(
    id: Annotated[str, typer.Argument(help="A submission's id.")],
    worst: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N worst.")] = None,
    verdict: Annotated[str | None, typer.Option(metavar="NAME", help="Whose replies: quality or safety.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the graded replies behind a submission's score, worst first."""
    with modelyard.Client() as client:
        graded = client.replies(id, verdict=verdict, worst=worst)
    if as_json:
        print_json({"items": graded, "next": None})
    else:
        out.print(side_by_side(graded))
