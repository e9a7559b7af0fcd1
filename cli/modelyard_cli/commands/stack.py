"""`run`, `up` and `service`: the commands that start processes."""

import importlib
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelyard import Conflict
from modelyard._domain.pipeline import SERVICES
from modelyard_cli.options import MinQuality
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json

if TYPE_CHECKING:
    from modelyard_cli.launcher.home import Connection

app = typer.Typer()

ServiceName = StrEnum("ServiceName", [*SERVICES, "predictor"])  # type: ignore[misc]


@app.command()
def run(
    model: Annotated[str | None, typer.Argument(metavar="MODEL", help="A hub repo or a folder.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="A submission, as YAML or JSON.")] = None,
    min_quality: MinQuality = None,
    as_json: JsonFlag = False,
) -> None:
    """Take one model from submission to teardown, and report on it."""
    from modelyard_cli.report import exit_status
    from modelyard_cli.submission_file import build_submission
    from modelyard_cli.trial import try_model

    submission = build_submission(model, file, {"gates.min_quality": min_quality})
    _interrupt_on_stop_signals()
    try:
        with _stack_for_run() as connection:
            record = try_model(connection, submission, show_report=not as_json)
    except KeyboardInterrupt:
        err.print("Interrupted.")
        raise typer.Exit(Exit.INTERRUPTED) from None
    if as_json:
        print_json(record)
    raise typer.Exit(exit_status(record))


@app.command()
def up(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="The gateway's port; 0 picks a free one.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the whole stack on this machine until stopped."""
    from modelyard_cli.launcher.settings import LauncherSettings
    from modelyard_cli.launcher.stack import running_stack

    settings = LauncherSettings.load(port=port)
    _interrupt_on_stop_signals()
    with suppress(KeyboardInterrupt), running_stack(settings, err.print) as connection:
        connection_file = settings.home / "connection.json"
        if as_json:
            print_json({"gateway_url": connection.gateway_url, "connection_file": str(connection_file)})
        else:
            # The key is shown only to a person: anywhere else, this output is a log.
            sign_in = f"/#key={connection.api_key}" if out.file.isatty() else ""
            out.print(f"Modelyard is running at {connection.gateway_url}{sign_in}", style="bold", soft_wrap=True)
            out.print(f"Its addresses and key are in {connection_file}. Ctrl-C stops it.", soft_wrap=True)
        while True:
            time.sleep(0.5)


@app.command()
def service(name: ServiceName) -> None:
    """Run one service: a container's entry point."""
    from modelyard._runtime.settings import Settings
    from modelyard_cli.launcher.privacy import keep_private

    keep_private(Settings.load().home)
    importlib.import_module(f"modelyard_{name}.service").main()


def _interrupt_on_stop_signals() -> None:
    from modelyard_cli.launcher.stack import STOP_SIGNALS

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup is respected.
            signal.signal(number, signal.default_int_handler)


@contextmanager
def _stack_for_run() -> Iterator["Connection"]:
    """The stack that is already up in this home, or else one for the length of the run."""
    from modelyard_cli.launcher.home import Home
    from modelyard_cli.launcher.settings import LauncherSettings
    from modelyard_cli.launcher.stack import running_stack

    settings = LauncherSettings.load()
    with ExitStack() as stack:
        try:
            with err.status("Starting NATS and the services"):
                connection = stack.enter_context(running_stack(settings, err.print, temporary=True))
        except Conflict:
            running = Home(settings.home).connection()
            if running is None or running.temporary:
                raise
            connection = running
        yield connection
