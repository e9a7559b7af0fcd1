"""What the commands that need no stack share: their options, a progress bar, and stopping on a signal."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic import SecretStr, ValidationError
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from modelyard import Forbidden, InvalidInput
from modelyard._domain.errors import reasons_of
from modelyard._domain.submission import Gates
from modelyard._domain.verdicts import BuiltInVerdict
from modelyard._inference.context import Standalone
from modelyard._inference.endpoint import Endpoint
from modelyard._runtime.logging import configure_logging
from modelyard._runtime.trust import is_same_server
from modelyard_cli.output import Exit, err, print_json, printable

if TYPE_CHECKING:
    from modelyard._runtime.settings import Settings

T = TypeVar("T")
V = TypeVar("V", bound=BuiltInVerdict)
S = TypeVar("S", bound="Settings")

Url = Annotated[str, typer.Argument(help="An OpenAI-compatible base URL, ending in /v1.", show_default=False)]
Model = Annotated[str | None, typer.Option(help="The model there, unless it serves only one.")]
KeyEnv = Annotated[
    str | None, typer.Option(metavar="NAME", help="The environment variable that holds the server's key.")
]


def settings_with(kind: type[S], **flags: object) -> S:
    kind.load()  # A fault in the environment or the file is not the flags' fault.
    try:
        return kind.load(**flags)
    except InvalidInput as error:
        raise typer.BadParameter(error.message) from None


def gates_with(**flags: object) -> Gates:
    try:
        return Gates.model_validate(flags)
    except ValidationError as error:
        raise typer.BadParameter("; ".join(reasons_of(error))) from None


def _key_for(url: str, key_env: str | None) -> str | None:
    """Unless the user names it, OpenAI's variable goes only where OpenAI's own clients would send it."""
    if key_env:
        return os.environ.get(key_env)
    is_its_server = is_same_server(url, os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")
    return os.environ.get("OPENAI_API_KEY") if is_its_server else None


async def discover(url: str, model: str | None, key_env: str | None, timeout: float, flag: str = "--") -> Endpoint:
    """`flag` is how the options for this server begin."""
    key = _key_for(url, key_env)
    try:
        endpoint = Endpoint(url, SecretStr(key) if key else None, model)
    except InvalidInput as error:
        raise typer.BadParameter(error.message) from None
    try:
        return await endpoint.discover(timeout, f"{flag}model")
    except Forbidden as error:
        remedy = f"set {key_env} to its key" if key_env else f"name the variable that holds its key with {flag}key-env"
        raise Forbidden(f"{error}: {remedy}") from None


@contextmanager
def workplace(*, reports_in_lines: bool = False) -> Iterator[Standalone]:
    """It redraws seldom, so as to take little from what is being measured. A log can have a line for each tenth."""
    configure_logging("cli", "error")
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=err, transient=True, refresh_per_second=2, disable=not err.is_terminal) as bar:
        task = bar.add_task("starting", total=None)
        reported: set[tuple[str, float]] = set()

        def show(label: str, done: float, total: float) -> None:
            bar.update(task, description=label, completed=done, total=total)
            if reports_in_lines and bar.disable and total and (label, tenth := 10 * done // total) not in reported:
                reported.add((label, tenth))
                err.print(f"{label}: {done:,} of {total:,}")

        yield Standalone(show)


def run_until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C, SIGTERM and a closed terminal all cancel the work once, so that it cleans up after itself."""

    async def main() -> T:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # Respect nohup.
                task.get_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise typer.Exit(Exit.INTERRUPTED) from None


def report(verdict: V, show: Callable[[V], None], as_json: bool) -> None:
    (print_json if as_json else show)(verdict)
    for warning in verdict.warnings:
        err.print(printable(f"warning: {warning}"), style="yellow", soft_wrap=True)
