from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

import modelyard
from modelyard_cli.output import JsonFlag, err, out, print_json
from modelyard_cli.report import table

app = typer.Typer()
key = typer.Typer(help="API keys. These commands need an admin key.", no_args_is_help=True)
app.add_typer(key, name="key")


@key.command()
def create(
    name: Annotated[str, typer.Argument(help="Who acts with it. Keys of one name share their submissions.")],
    role: Annotated[
        Literal["admin", "developer", "evaluator", "app"], typer.Option(help="What it may do.")
    ] = "developer",
    project: Annotated[list[str] | None, typer.Option(help="Limit it to this project. May be repeated.")] = None,
    requests_per_minute: Annotated[int | None, typer.Option(min=1, help="Limit its requests to models.")] = None,
    tokens_per_minute: Annotated[
        int | None, typer.Option(min=1, help="Limit its prompts' and replies' tokens.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Create a key and print it. It cannot be shown again."""
    limits = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
    with modelyard.Client() as client:
        created = client.request(
            "POST", "/keys", json={"name": name, "role": role, "projects": project or None, **limits}
        )
    if as_json:
        print_json(created)
    else:
        err.print(f"Created the {role} key {created['id']} for {name}. It is shown only this once.", soft_wrap=True)
        print(created["key"])


@key.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List the stored keys, without their secrets."""
    with modelyard.Client() as client:
        _show(client.request("GET", "/keys"), as_json)


@key.command()
def revoke(
    id: Annotated[str, typer.Argument(metavar="ID_OR_NAME", help="A key's id, or a name to revoke all its keys.")],
    as_json: JsonFlag = False,
) -> None:
    """Revoke a key on every gateway, at once."""
    # A whole key holds its id. Sending only that keeps the secret out of proxies' logs.
    id = id.split("_")[1] if id.startswith("myk_") and id.count("_") == 2 else id
    with modelyard.Client() as client:
        _show(client.request("DELETE", f"/keys/{quote(id, safe='', errors='replace')}"), as_json)


def _show(page: dict[str, Any], as_json: bool) -> None:
    rows = [
        [
            k["id"],
            k["name"],
            k["role"],
            ", ".join(k["projects"] or ["(all)"]),
            ", ".join(f"{n} {unit}" for unit in ("requests", "tokens") if (n := k[f"{unit}_per_minute"])),
            k["created"][:10],
            (k["revoked"] or "")[:10],
        ]
        for k in page["items"]
    ]
    if as_json:
        print_json(page)
    else:
        header = ["ID", "NAME", "ROLE", "PROJECTS", "A MINUTE", "CREATED", "REVOKED"]
        out.print(table(header, rows) if rows else "No stored keys.")
