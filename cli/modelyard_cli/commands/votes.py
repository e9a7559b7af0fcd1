import json
import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import modelyard
from modelyard import Conflict, InvalidInput, NotFound, Record
from modelyard._domain.votes import ExportFormat, Import, ListedVote, Source, import_id
from modelyard_cli.output import JsonFlag, err, out, print_json, printable
from modelyard_cli.report import plain, table
from modelyard_cli.vote_file import VoteFile, request_bodies
from modelyard_cli.vote_history import History, Plan

if TYPE_CHECKING:
    from modelyard import Client

app = typer.Typer(help="Import, list, withdraw and export votes.", no_args_is_help=True)

_TRIES = 5
_OnlyProject = Annotated[str | None, typer.Option(help="Only in this project.")]


@app.command("import")
def import_votes(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="JSON Lines or CSV with a, b and winner; - is stdin.")],
    request_id: Annotated[
        str | None, typer.Option(help="A name for the file, under which each row counts once. Else it is recognised.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add the votes in a file that are new. If a line is invalid none is added."""
    if request_id and len(request_id) > 200:
        raise typer.BadParameter("is over 200 characters", param_hint="--request-id")
    path = os.path.realpath(file.name).encode(errors="replace").decode() if os.path.isfile(file.name) else ""
    with modelyard.Client() as client:
        try:
            votes = VoteFile.read(file)
            votes.check_models(partial(_record_of, client))
            plan, imported = _import(client, votes, path, request_id)
        except InvalidInput as error:
            raise InvalidInput([f"{file.name}: {reason}" for reason in error.reasons], code=error.code) from None
        except Conflict as error:
            raise Conflict(f"{file.name}: {error}", code=error.code) from None
    id = import_id(plan.request_id) if plan.new else plan.earlier.imports[-1].id
    repeated = votes.counts.total() - imported
    if as_json:
        print_json({"id": id, "imported": imported, "repeated": repeated})
        return
    out.print(f"Votes added: {imported:,}")
    if plan.new:
        out.print(f"Import: {id}")
    if repeated:
        earlier = f", by {plan.earlier}" if plan.earlier.imports else ""
        remedy = "To count them again, give a new --request-id."
        out.print(printable(f"Already imported: {repeated:,}{earlier}. {remedy}"), soft_wrap=True)


def _import(client: "Client", votes: VoteFile, path: str, name: str | None, tries: int = _TRIES) -> tuple[Plan, int]:
    """The plan that was carried out, and how many votes it added."""
    page = client.request("GET", "/votes/imports", params={"scores": True})
    plan = History([Import.model_validate(item) for item in page["items"]]).plan(votes, path, name)
    imported = 0
    for part, body in enumerate(request_bodies(plan.new)):
        params = {"request_id": plan.request_id, "part": part, "file": plan.file.model_dump_json()}
        try:
            imported += client.request("POST", "/votes", params=params, json=body)["imported"]
        except Conflict:
            if tries == 1:
                raise
            return _import(client, votes, path, name, tries - 1)  # Another import came first.
    return plan, imported


def _record_of(client: "Client", model: str) -> Record | None:
    with suppress(NotFound):
        return client.get(model)
    return None


@app.command("list")
def list_votes(
    project: Annotated[str, typer.Option(help="Each project is ranked apart.")] = "default",
    source: Annotated[Source | None, typer.Option(help="Only people's, or only a judge model's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the votes, oldest first, and a judge model's with their prompts, replies and reasons."""
    with modelyard.Client() as client:
        votes = client.votes(project, source=source)
        if as_json:
            print_json({"items": list(votes), "next": None})
            return
        for vote in votes:
            _show_vote(vote)


def _show_vote(vote: ListedVote) -> None:
    voter = f"the model {vote.judged.judge}" if vote.judged else "a model" if vote.source == "judge" else "people"
    voter = f"user {vote.voter[:8]}" if vote.voter else voter
    result = f"{vote.a} {vote.a_wins}, {vote.b} {vote.b_wins}, ties {vote.ties}"
    done = "withdrawn" if vote.withdrawn else "voted" if vote.counted else "not counted"
    out.print(
        plain(f"{vote.time.astimezone():%Y-%m-%d %H:%M}  {result}  ({done}: {voter}, key {vote.actor})"), soft_wrap=True
    )
    if seen := vote.judged:
        texts = {
            "prompt": seen.prompt[-1]["content"],
            vote.a: seen.a_reply,
            vote.b: seen.b_reply,
            "reason": seen.reason,
        }
        for label, text in texts.items():
            out.print(plain(f"  {label}: {' '.join(text.split())}"), style="dim", soft_wrap=True)


@app.command()
def imports(as_json: JsonFlag = False) -> None:
    """List the imports, oldest first."""
    with modelyard.Client() as client:
        page = client.request("GET", "/votes/imports")
    if as_json:
        print_json(page)
        return
    rows = [_row(Import.model_validate(item)) for item in page["items"]]
    out.print(table(["ID", "TIME", "BY", "VOTES", "WITHDRAWN", "FILE"], rows) if rows else "No imports.")


def _row(each: Import) -> list[str]:
    time, path = f"{each.time.astimezone():%Y-%m-%d %H:%M}", each.file.path if each.file else ""
    return [each.id, time, each.actor, f"{each.votes:,}", f"{each.withdrawn:,}", path]


@app.command()
def void(
    id: Annotated[str | None, typer.Option("--import", metavar="ID", help="As `votes imports` lists it.")] = None,
    user: Annotated[str | None, typer.Option(help="As the app names them.")] = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="The key that sent them.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="The model that voted.")] = None,
    project: _OnlyProject = None,
    as_json: JsonFlag = False,
) -> None:
    """Withdraw the votes and thumbs that match, from the ratings, the evidence for retirement and the export."""
    if not (id or user or key or judge):
        raise typer.BadParameter("give --import, --user, --key or --judge")
    with modelyard.Client() as client:
        result = client.void_votes(import_id=id, user=user, key=key, judge=judge, project=project)
    if as_json:
        print_json(result)
        return
    out.print(f"Votes withdrawn: {result['withdrawn']:,}")
    if result["repeated"]:
        out.print(f"Already withdrawn: {result['repeated']:,}")
    out.print("A model that they retired stays inactive until `modelyard redeploy ID`.")


@app.command()
def export(
    project: Annotated[str | None, typer.Option(help="Else the key's only project, or default.")] = None,
    format: Annotated[
        ExportFormat, typer.Option(help="Pairs for DPOTrainer, or labelled rows for KTOTrainer.")
    ] = "dpo",
    source: Annotated[Source, typer.Option(help="Whose votes. A judge is a model, and its rows say so.")] = "people",
    only: Annotated[Literal["battles", "thumbs"] | None, typer.Option(help="KTO rows come from both.")] = None,
) -> None:
    """Print what was voted on as JSON Lines, in TRL's conversational formats. Ties and voided votes are left out."""
    rows = 0
    with modelyard.Client() as client:
        for row in client.export_votes(project, format, source=source, only=only):
            print(json.dumps(row))
            rows += 1
    hint = ". People's votes have text only while the project's policy sets keep_conversations_days"
    err.print(f"Rows exported: {rows:,}{'' if rows or source == 'judge' else hint}", style="dim", soft_wrap=True)


@app.command()
def erase(
    user: Annotated[str, typer.Option(help="As the app names them.")],
    project: _OnlyProject = None,
    as_json: JsonFlag = False,
) -> None:
    """Delete the conversations that are kept of a user. Their votes still count, unless you void them."""
    with modelyard.Client() as client:
        erased = client.erase_votes(user, project=project)
    if as_json:
        print_json({"erased": erased})
    else:
        out.print(f"Conversations erased: {erased:,}")
