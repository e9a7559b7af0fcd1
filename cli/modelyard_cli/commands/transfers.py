from pathlib import Path
from typing import Annotated

import typer

import modelyard
from modelyard_cli.output import JsonFlag, err, out, print_json
from modelyard_cli.report import plain, size, table
from modelyard_cli.transfer_progress import transfer_progress

app = typer.Typer()
uploads = typer.Typer(help="The checkpoints that you have sent with `submit --upload`.", no_args_is_help=True)
app.add_typer(uploads, name="upload")


@app.command()
def pull(
    model: Annotated[str, typer.Argument(metavar="ID_OR_ALIAS", help="A model of yours.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or one that a pull was cut off in.")],
    gguf: Annotated[bool, typer.Option("--gguf", help="Only model.gguf, and a Modelfile for Ollama.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fetch a model's artifact, and verify it."""
    with modelyard.Client() as client, transfer_progress() as on_progress:
        pulled = client.pull(model, folder, gguf=gguf, on_progress=on_progress)
    for caveat in pulled.caveats:
        err.print(plain(f"warning: {caveat}"), style="yellow")
    if as_json:
        print_json(pulled)
    else:
        out.print(plain(f"{pulled.id} is in {pulled.folder}: {', '.join(pulled.files)}"), soft_wrap=True)


@uploads.command("list")
def list_uploads(as_json: JsonFlag = False) -> None:
    """List your uploads, and the submissions that each is kept for."""
    with modelyard.Client() as client:
        found = list(client.uploads())
    if as_json:
        print_json({"items": found, "next": None})
        return
    rows = [
        [each.id, each.name, size(each.bytes), f"{each.used.astimezone():%F %R %Z}", ", ".join(each.submissions) or "-"]
        for each in found
    ]
    out.print(table(["ID", "NAME", "SIZE", "LAST USED", "KEPT FOR"], rows) if rows else "No uploads.")


@uploads.command("remove")
def remove_upload(
    id: Annotated[str, typer.Argument(metavar="ID", help="From `upload list`.")], as_json: JsonFlag = False
) -> None:
    """Delete an upload, to free its quota. The models that were made from it stay."""
    with modelyard.Client() as client:
        removed = client.remove_upload(id)
    if as_json:
        print_json(removed)
    else:
        out.print(plain(f"Removed {removed.name}, of {size(removed.bytes)}."))
