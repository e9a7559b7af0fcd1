"""Waiting for a submission, with its progress on standard error."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import typer

import modelyard
from modelyard import ModelyardError, Record, TimedOut
from modelyard_cli.evidence import show_worst, why_it_failed
from modelyard_cli.output import err, printable
from modelyard_cli.report import activity, describe_verdict, show

if TYPE_CHECKING:
    from modelyard import Client
    from modelyard_cli.board import Board

Until = Literal["status", "verdicts"]


def wait_with_progress(client: "Client", id: str, until: Until = "status", timeout: float | None = None) -> Record:
    if not err.is_terminal or err.is_dumb_terminal:
        return client.wait(id, until=until, timeout=timeout, on_record=_Lines().update)

    from rich.live import Live

    from modelyard_cli.board import Board

    board = Board(client.get(id))
    threading.Thread(target=_follow_progress, args=(client, id, board), daemon=True).start()
    with Live(board, console=err, refresh_per_second=4, redirect_stdout=False):
        try:
            return client.wait(id, until=until, timeout=timeout, on_record=board.update)
        finally:
            board.is_live = False


def _follow_progress(client: "Client", id: str, board: "Board") -> None:
    with suppress(ModelyardError, RuntimeError):  # httpx raises the second once the client is closed.
        for event in client.events(id, type="status.changed", progress=True):
            if not board.is_live:
                return
            if event.type == "progress":
                board.progress = event.data


class _Lines:
    """For a build's log: each thing that the record comes to say, once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def update(self, record: Record) -> None:
        lines = [f"{name} {v.outcome}: {v.reason or describe_verdict(v)}" for name, v in record.verdicts.items()]
        lines.append(f"{record.status}: {record.reason}")
        # What the first record says of the past is not news, and a verdict does not say when it came.
        past = set() if self._said else set(lines)
        if record.stage:
            lines.append(f"stage {record.stage}")
        # Only a wait that can be long: not the turns that the stages take on one machine.
        if record.waiting and (record.waiting.position or record.stage == "evaluate"):
            lines.append(activity(record))
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                when = "earlier " if line in past else time.strftime("%H:%M:%S")
                err.print(printable(f"{when}  {record.id}  {line.rstrip(': ')}"), soft_wrap=True)


def require_wait_for(timeout: float | None, wait: bool) -> None:
    if timeout is not None and not wait:
        raise typer.BadParameter("needs --wait", param_hint="--timeout")


def require_one_output(only_id: bool, as_json: bool) -> None:
    if only_id and as_json:
        raise typer.BadParameter("cannot go with --json", param_hint="--quiet")


def act_and_show(
    action: "Callable[[Client], Record]", wait: bool, timeout: float | None, as_json: bool, only_id: bool = False
) -> Record:
    require_wait_for(timeout, wait)
    require_one_output(only_id, as_json)
    with modelyard.Client() as client:
        record = action(client)
        if only_id:
            print(record.id, flush=True)
            return client.wait(record.id, timeout=timeout) if wait else record
        if wait:
            return wait_and_show(client, record.id, "status", timeout, as_json)
    show(record, as_json)
    return record


def wait_and_show(client: "Client", id: str, until: Until, timeout: float | None, as_json: bool) -> Record:
    """A wait that runs out of time still prints the record, so that a build learns the id and the stage."""
    try:
        record = wait_with_progress(client, id, until, timeout)
    except TimedOut:
        show(client.get(id), as_json)
        raise
    show(record, as_json)
    if not as_json:
        show_worst(why_it_failed(client, record))
    return record
