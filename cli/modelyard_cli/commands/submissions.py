from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

import modelyard
from modelyard import Record
from modelyard._domain.headlines import leaderboard_figures
from modelyard._domain.record import Status
from modelyard._domain.submission import Scheme
from modelyard_cli.checkpoints import submit_checkpoints
from modelyard_cli.commands import compare, follow, operations, replies, transfers
from modelyard_cli.options import Baseline, Id, Judge, MaxRegression, MinQuality, OptionalId, Timeout
from modelyard_cli.output import JsonFlag, err, out, print_json
from modelyard_cli.progress import Until, act_and_show, wait_and_show
from modelyard_cli.report import activity, exit_status, show, standing, table
from modelyard_cli.submission_file import build_submission
from modelyard_cli.transfer_progress import transfer_progress

app = typer.Typer()
for group in (follow, compare, replies, operations, transfers):
    app.add_typer(group.app)


@app.command()
def submit(
    model: Annotated[str | None, typer.Argument(help="A hub repo, a folder, or s3://bucket/prefix/.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="A YAML or JSON submission; - is stdin.")] = None,
    request_id: Annotated[str | None, typer.Option(help="Makes sending it again harmless.")] = None,
    name: Annotated[str | None, typer.Option(help="The name that the id is made from.")] = None,
    revision: Annotated[str | None, typer.Option(help="A branch, tag or commit of the hub repo.")] = None,
    project: Annotated[str | None, typer.Option(help="The project in which it is ranked.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="NAME=VALUE. May be repeated.")] = None,
    scheme: Annotated[Scheme | None, typer.Option(help="How to quantize it.")] = None,
    bits: Annotated[float | None, typer.Option(help="Mean bits a weight, with the scheme auto.")] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="The stored suite to score it on.")] = None,
    baseline: Baseline = None,
    judge: Judge = None,
    max_regression: MaxRegression = None,
    min_quality: MinQuality = None,
    require: Annotated[list[str] | None, typer.Option(help="A verdict of your own to pass. May be repeated.")] = None,
    adapter_merged: Annotated[
        bool, typer.Option("--adapter-merged", help="The weights beside the adapter include it already.")
    ] = False,
    upload: Annotated[
        bool | None,
        typer.Option(help="Send the folder through the gateway. By default, if the server may not or cannot read it."),
    ] = None,
    park: Annotated[bool, typer.Option("--park", help="Free its compute once it is checked.")] = False,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="MODEL is a trainer's folder: submit and park each new checkpoint-N.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait while it is pending, and exit by its result.")] = False,
    timeout: Timeout = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the id, for a script.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Submit a model, and print its record. MODEL and flags win over the file."""
    labels = [pair.partition("=") for pair in label or ()]
    if not all(key and sign for key, sign, _ in labels):
        raise typer.BadParameter("a label is NAME=VALUE", param_hint="--label")
    overrides = {
        "request_id": request_id,
        "model_name": name,
        "revision": revision,
        "project": project,
        "quantization.scheme": scheme,
        "quantization.bits": bits,
        "quality.suite": suite,
        "quality.baseline": baseline,
        "quality.judge": judge,
        "gates.max_regression": max_regression,
        "gates.min_quality": min_quality,
        "gates.require": require,
        "adapter_merged": adapter_merged or None,
        "after_checks": "park" if park else None,
    } | {f"labels.{key}": value for key, _, value in labels}
    submission = build_submission(model, file, overrides)

    def send(client: "modelyard.Client", submission: dict[str, Any] = submission) -> Record:
        with transfer_progress() as on_progress:
            return client.submit(submission, upload="auto" if upload is None else upload, on_progress=on_progress)

    if checkpoints:
        raise typer.Exit(submit_checkpoints(submission, send, wait=wait, timeout=timeout, quiet=quiet, as_json=as_json))
    record = act_and_show(send, wait, timeout, as_json, only_id=quiet)
    raise typer.Exit(exit_status(record) if wait else 0)


@app.command()
def wait(
    id: Id,
    until: Annotated[Until, typer.Option("--for", help="A settled status, or every verdict as well.")] = "status",
    timeout: Timeout = None,
    as_json: JsonFlag = False,
) -> None:
    """Wait, print the record, and exit: 0 passed, 3 a gate failed, 4 timed out, 1 any other failure."""
    with modelyard.Client() as client:
        record = wait_and_show(client, id, until, timeout, as_json)
    raise typer.Exit(exit_status(record))


@app.command()
def status(
    id: OptionalId = None,
    search: Annotated[str | None, typer.Option(help="Words that its id, name, source or aliases contain.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's.")] = None,
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, or NAME for any. May be repeated.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="Go on from the `next` of an earlier list.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show one submission, or list them, newest first."""
    filters = {"search": search, "project": project, "owner": owner, "status": status, "label": label}
    if id is not None and (cursor or any(filters.values())):
        raise typer.BadParameter("filters apply to the list, so give them without an ID")
    with modelyard.Client() as client:
        if id is not None:
            show(client.get(id), as_json, with_history=True)
            return
        page = _page(client, filters, limit, cursor)
    if as_json:
        print_json(page)
        return
    rows = [_row(Record.model_validate(item)) for item in page["items"]]
    header = ["ID", "STATUS", "QUALITY", "STAGE", "PROJECT", "OWNER", "ALIASES"]
    out.print(table(header, rows) if rows else "No submissions.")
    if page["next"]:
        err.print(f"There may be more: add --cursor {page['next']}", style="dim")


def _page(client: "modelyard.Client", filters: dict[str, Any], limit: int, cursor: str | None) -> dict[str, Any]:
    items: list[Any] = []
    while True:
        params = filters | {"limit": min(limit - len(items), 200), "cursor": cursor}
        page = client.request("GET", "/submissions", params=params)
        items, cursor = items + page["items"], page["next"]
        if cursor is None or len(items) == limit:
            return {"items": items, "next": cursor}


def _row(record: Record) -> list[str | Text]:
    score = leaderboard_figures(record.verdicts)["quality_score"]
    about = [activity(record), record.submission.project, record.owner, ", ".join(record.aliases)]
    return [record.id, standing(record), "-" if score is None else f"{score:.2f}", *about]
