"""Gathers the commands, and turns errors into a message and an exit status."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from modelyard import InvalidInput, ModelyardError, TimedOut
from modelyard_cli.commands import (
    aliases,
    arena,
    capacity,
    chat,
    cluster,
    keys,
    measure,
    projects,
    quality,
    quantize,
    safety,
    stack,
    submissions,
    suites,
    usage,
    webhooks,
)
from modelyard_cli.output import Exit, err, printable

app = typer.Typer(
    help="Quantize, deploy, test, rank and retire chat models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (
    stack,
    submissions,
    chat,
    aliases,
    suites,
    projects,
    arena,
    capacity,
    usage,
    keys,
    webhooks,
    quantize,
    quality,
    measure,
    safety,
    cluster,
):
    app.add_typer(group.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"modelyard {version('modelyard')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Replies and labels may hold what the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except ModelyardError as error:
        for reason in error.reasons if isinstance(error, InvalidInput) else [error.message]:
            err.print(printable(f"error: {reason}"), style="red", soft_wrap=True)
        sys.exit(Exit.TIMED_OUT if isinstance(error, TimedOut) else Exit.FAILURE)
    except ModuleNotFoundError as error:
        err.print(f"error: this command needs {error.name}. Install Modelyard with the extra [all].", style="red")
        sys.exit(Exit.FAILURE)
