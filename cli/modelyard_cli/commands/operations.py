from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from modelyard import Record
from modelyard_cli.options import Id, Timeout
from modelyard_cli.output import JsonFlag
from modelyard_cli.progress import act_and_show
from modelyard_cli.report import exit_status, require_removed

if TYPE_CHECKING:
    from modelyard import Client

app = typer.Typer()

Wait = Annotated[bool, typer.Option("--wait", help="Return once it has taken effect.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the history.")]
Force = Annotated[bool, typer.Option("--force", help="Even if an alias points at it, or would roll back to it.")]


@app.command()
def deactivate(
    id: Id,
    reason: Reason = None,
    force: Force = False,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: JsonFlag = False,
) -> None:
    """Free a model's compute and keep its artifact."""
    _operate(lambda client: client.deactivate(id, reason=reason, force=force), wait, timeout, as_json)


@app.command()
def redeploy(
    id: Id, reason: Reason = None, wait: Wait = False, timeout: Timeout = None, as_json: JsonFlag = False
) -> None:
    """Serve an inactive model again. With --wait, exit by the result."""
    record = _operate(lambda client: client.redeploy(id, reason=reason), wait, timeout, as_json)
    raise typer.Exit(exit_status(record) if wait else 0)


@app.command()
def retry(
    id: Id, reason: Reason = None, wait: Wait = False, timeout: Timeout = None, as_json: JsonFlag = False
) -> None:
    """Run a failed submission again, from its artifact if that was kept. With --wait, exit by the result."""
    record = _operate(lambda client: client.retry(id, reason=reason), wait, timeout, as_json)
    raise typer.Exit(exit_status(record) if wait else 0)


@app.command()
def teardown(
    id: Id,
    reason: Reason = None,
    force: Force = False,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove a model's server and files for good. Its record stays."""
    _operate(lambda client: client.teardown(id, reason=reason, force=force), wait, timeout, as_json)


@app.command()
def pin(id: Id, as_json: JsonFlag = False) -> None:
    """Spare a model from retirement, and from teardown after the grace period."""
    act_and_show(lambda client: client.pin(id), wait=False, timeout=None, as_json=as_json)


@app.command()
def unpin(id: Id, as_json: JsonFlag = False) -> None:
    """Let a pinned model be retired again."""
    act_and_show(lambda client: client.unpin(id), wait=False, timeout=None, as_json=as_json)


def _operate(action: "Callable[[Client], Record]", wait: bool, timeout: float | None, as_json: bool) -> Record:
    record = act_and_show(action, wait, timeout, as_json)
    if wait:
        require_removed(record)
    return record
