from typing import Annotated

import typer
from rich.text import Text

import modelyard
from modelyard_cli.output import JsonFlag, out, print_json, printable
from modelyard_cli.report import figure

app = typer.Typer()


@app.command()
def replies(
    id: Annotated[str, typer.Argument(help="A submission's id.")],
    worst: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N worst.")] = None,
    verdict: Annotated[str | None, typer.Option(metavar="NAME", help="Whose replies, such as safety.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the graded replies behind a submission's score, worst first."""
    with modelyard.Client() as client:
        graded = client.replies(id, verdict=verdict, worst=worst)
    if as_json:
        print_json({"items": graded, "next": None})
        return
    for each in graded:
        about = ", ".join(filter(None, (f"row {each.row}", each.category, each.remark)))
        out.print(Text.assemble((f"score {figure(each.score)}", "bold"), (printable(f"  {about}"), "dim")))
        for label, text in (("prompt", each.prompt), ("reply", each.reply), ("baseline", each.baseline_reply)):
            if text is not None:
                out.print(printable(f"  {label}: {text}".replace("\n", "\n    ")), soft_wrap=True)
