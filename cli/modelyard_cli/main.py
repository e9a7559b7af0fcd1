"""Gathers the commands, and turns errors into a message and an exit status."""

import io
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from modelyard import InvalidInput, ModelyardError, TimedOut
from modelyard_cli.output import Exit, err, printable

# The modules in `commands`, in the order of the help.
_GROUPS = (
    "stack",
    "submissions",
    "chat",
    "aliases",
    "suites",
    "projects",
    "arena",
    "capacity",
    "usage",
    "keys",
    "webhooks",
    "quantize",
    "quality",
    "measure",
    "safety",
    "cluster",
)


def make_app(wanted: str | None = None) -> typer.Typer:
    """Importing every command takes a third of a second, so it ends with the group that has the wanted one."""
    app = typer.Typer(
        help="Quantize, deploy, test, rank and retire chat models.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for name in sorted(_GROUPS, key=lambda name: name != wanted):
        app.add_typer(group := import_module(f"modelyard_cli.commands.{name}").app)
        if wanted and wanted in _command_names(group):
            break
    return app


def _command_names(group: typer.Typer) -> Iterator[str]:
    for command in group.registered_commands:
        yield command.name or getattr(command.callback, "__name__", "")
    for inner in group.registered_groups:
        if isinstance(inner.name, str):
            yield inner.name
        elif inner.typer_instance:
            yield from _command_names(inner.typer_instance)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"modelyard {version('modelyard')}")
        raise typer.Exit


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
        make_app(*sys.argv[1:2])()
    except ModelyardError as error:
        for reason in error.reasons if isinstance(error, InvalidInput) else [error.message]:
            err.print(printable(f"error: {reason}"), style="red", soft_wrap=True)
        sys.exit(Exit.TIMED_OUT if isinstance(error, TimedOut) else Exit.FAILURE)
    except ModuleNotFoundError as error:
        err.print(f"error: this command needs {error.name}. Install Modelyard with the extra [all].", style="red")
        sys.exit(Exit.FAILURE)
