"""Makes a process stand still, for good or for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from modelyard._runtime.processes import any_suspended, is_running
from tests.support.waiting import until


def freeze(pid: int) -> psutil.Process:
    """Returns once it stands still. After the signal, its threads work on until the one that takes it gets a core."""
    process = psutil.Process(pid)
    process.suspend()
    until(lambda: any_suspended([process]) or not is_running(process))  # What watches it may be quick to end it.
    return process


@contextmanager
def paused(pid: int) -> Iterator[None]:
    process = freeze(pid)
    try:
        yield
    finally:
        process.resume()
