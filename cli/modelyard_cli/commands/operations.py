import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

import modelyard
from modelyard import ModelyardError, Record, TimedOut
from modelyard_cli.options import Id, Timeout
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json, printable
from modelyard_cli.progress import act_and_show, require_wait_for, wait_with_progress
from modelyard_cli.report import activity, exit_status, require_removed, standing, table

if TYPE_CHECKING:
    from modelyard import Client

app = typer.Typer()

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="One or more submissions' ids.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return once it has taken effect.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the history.")]
Force = Annotated[bool, typer.Option("--force", help="Even if an alias points at it, or would roll back to it.")]


@app.command()
def deactivate(
    ids: Ids,
    reason: Reason = None,
    force: Force = False,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: JsonFlag = False,
) -> None:
    """Free each model's compute and keep its artifact."""
    _operate_on_each(ids, lambda client, id: client.deactivate(id, reason=reason, force=force), wait, timeout, as_json)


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
    ids: Ids,
    reason: Reason = None,
    force: Force = False,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove each model's server and files for good. Its record stays."""
    _operate_on_each(ids, lambda client, id: client.teardown(id, reason=reason, force=force), wait, timeout, as_json)


@app.command()
def pin(id: Id, reason: Reason = None, as_json: JsonFlag = False) -> None:
    """Spare a model from retirement, and from teardown after the grace period."""
    act_and_show(lambda client: client.pin(id, reason=reason), wait=False, timeout=None, as_json=as_json)


@app.command()
def unpin(id: Id, reason: Reason = None, as_json: JsonFlag = False) -> None:
    """Let a pinned model be retired again."""
    act_and_show(lambda client: client.unpin(id, reason=reason), wait=False, timeout=None, as_json=as_json)


def _operate(action: "Callable[[Client], Record]", wait: bool, timeout: float | None, as_json: bool) -> Record:
    record = act_and_show(action, wait, timeout, as_json)
    if wait:
        require_removed(record)
    return record


def _operate_on_each(
    ids: list[str], action: "Callable[[Client, str], Record]", wait: bool, timeout: float | None, as_json: bool
) -> None:
    """All are asked for before any is waited for, and one that is refused does not stop the others."""
    if len(ids) == 1:
        _operate(lambda client: action(client, ids[0]), wait, timeout, as_json)
        return
    require_wait_for(timeout, wait)
    records: dict[str, Record] = {}
    errors: list[ModelyardError] = []

    @contextmanager
    def reporting(id: str) -> Iterator[None]:
        try:
            yield
        except ModelyardError as error:
            errors.append(error)
            err.print(printable(f"error: {id}: {error.message}"), style="red", soft_wrap=True)

    with modelyard.Client() as client:
        for id in dict.fromkeys(ids):
            with reporting(id):
                records[id] = action(client, id)
        started = time.monotonic()
        for id in records if wait else ():
            with reporting(id):
                left = None if timeout is None else max(timeout - (time.monotonic() - started), 0)
                records[id] = wait_with_progress(client, id, timeout=left)
                require_removed(records[id])
    if as_json:
        print_json({"items": list(records.values()), "next": None})
    elif records:
        out.print(
            table(["ID", "STATUS", "STAGE"], ([id, standing(each), activity(each)] for id, each in records.items()))
        )
    if errors:
        raise typer.Exit(Exit.TIMED_OUT if all(isinstance(error, TimedOut) for error in errors) else Exit.FAILURE)
