"""The progress of an upload or a pull, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from modelyard_cli.output import err, printable
from modelyard_cli.report import size

if TYPE_CHECKING:
    from modelyard._client.transfer import OnProgress

_SECONDS_A_LINE = 10


@contextmanager
def transfer_progress() -> Iterator["OnProgress"]:
    if not err.is_terminal or err.is_dumb_terminal:
        yield _Lines().update
        return

    from rich import progress

    label = progress.TextColumn("{task.description}", markup=False)
    figures = progress.DownloadColumn(binary_units=True), progress.TransferSpeedColumn(), progress.TimeRemainingColumn()
    bars = progress.Progress(label, progress.BarColumn(), *figures, console=err, redirect_stdout=False)
    tasks: dict[str, progress.TaskID] = {}

    def update(what: str, done: int, total: int) -> None:
        if what not in tasks:
            bars.start()
            tasks[what] = bars.add_task(printable(what), total=total, completed=done)
        bars.update(tasks[what], completed=done, total=total)

    try:
        yield update
    finally:
        if tasks:
            bars.stop()


class _Lines:
    """For a build's log: the start, the end, and a line now and then."""

    def __init__(self) -> None:
        self._last, self._said_at = ("", 0), 0.0

    def update(self, what: str, done: int, total: int) -> None:
        is_due = what != self._last[0] or done == total or time.monotonic() - self._said_at > _SECONDS_A_LINE
        if is_due and (what, done) != self._last:
            self._last, self._said_at = (what, done), time.monotonic()
            err.print(printable(f"{time.strftime('%H:%M:%S')}  {what}: {size(done)} of {size(total)}"), soft_wrap=True)
