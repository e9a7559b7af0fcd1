from contextlib import suppress
from typing import Annotated

import typer

import modelyard
from modelyard import Alias, Conflict, ModelyardError
from modelyard._domain.comparison import UNSCORED_MODEL, WORSE_MODEL
from modelyard_cli.evidence import SHOWN, show_comparison
from modelyard_cli.options import Id
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json, printable
from modelyard_cli.report import table

app = typer.Typer()
alias = typer.Typer(help="Stable names for deployed models.", no_args_is_help=True)
app.add_typer(alias, name="alias")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The alias.")]
Expected = Annotated[str | None, typer.Option(metavar="ID", help="Act only if it points at this id now.")]


@alias.command("set")
def set_alias(
    name: Name,
    id: Id,
    expected: Expected = None,
    force: Annotated[bool, typer.Option("--force", help="Move it even to a worse model, without waiting.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Point an alias at a deployed model, creating it if need be. It exits 3 if the model is worse than the present."""
    with modelyard.Client() as client:
        try:
            with err.status("Waiting for any quality score that is under way"):
                moved = client.set_alias(name, id, expected=expected, force=force)
        except Conflict as refusal:
            if refusal.code not in (WORSE_MODEL, UNSCORED_MODEL):
                raise
            err.print(printable(f"error: {refusal.message}"), style="red", soft_wrap=True)
            with suppress(ModelyardError):  # The refusal stands without its rows.
                evidence = client.comparison(id, name, worst=SHOWN)
                (print_json if as_json else show_comparison)(evidence)
            raise typer.Exit(Exit.GATE_FAILED) from None
    _show(moved, as_json)


@alias.command()
def rollback(name: Name, expected: Expected = None, as_json: JsonFlag = False) -> None:
    """Move an alias back to its previous target, redeploying that first if it is inactive."""
    with modelyard.Client() as client:
        _show(client.rollback_alias(name, expected=expected), as_json)


@alias.command()
def remove(name: Name, expected: Expected = None, as_json: JsonFlag = False) -> None:
    """Remove an alias. Calls to it then fail; its target keeps serving under its id."""
    with modelyard.Client() as client:
        removed = client.remove_alias(name, expected=expected)
    if as_json:
        print_json(removed)
    else:
        print(f"{removed.name} is removed (it pointed at {removed.target})")


@alias.command()
def get(name: Name, as_json: JsonFlag = False) -> None:
    """Print the id that an alias points at."""
    with modelyard.Client() as client:
        found = client.alias(name)
    if as_json:
        print_json(found)
    else:
        print(found.target)


@alias.command("list")
def list_aliases(as_json: JsonFlag = False) -> None:
    """List the aliases."""
    with modelyard.Client() as client:
        aliases = list(client.aliases())
        if as_json:
            print_json({"items": aliases, "next": None})
            return

        def marked(id: str | None) -> str:
            condition = id and client.get(id).condition
            return f"{id} ({condition})" if condition not in (None, "deployed") else id or ""

        rows = [
            [one.name, marked(one.target), marked(one.previous), one.actor, f"{one.time:%F %R %Z}"] for one in aliases
        ]
    out.print(table(["ALIAS", "TARGET", "PREVIOUS", "MOVED BY", "AT"], rows) if rows else "No aliases.")


def _show(moved: Alias, as_json: bool) -> None:
    if as_json:
        print_json(moved)
    else:
        before = moved.previous or moved.rolled_back_from
        print(f"{moved.name} points at {moved.target}" + (f" (before: {before})" if before else ""))
        if moved.evidence:
            err.print(printable(moved.evidence), style="dim", soft_wrap=True)
