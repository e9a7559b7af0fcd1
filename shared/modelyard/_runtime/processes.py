"""Finds and stops processes by a mark in their environment.

Children inherit the mark, and it is there from their first instant. So unlike a file of process ids, it misses
nothing when a parent is killed, and never names a stranger who was given the same id.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import psutil

# A process that has work to do and does not run at all for this long is frozen, however loaded the machine is.
FROZEN_SECONDS = 10.0


def marked(variable: str, value: str) -> list[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(variable) == value:
                found |= {process, *process.children(recursive=True)}
    return [process for process in found if is_running(process)]


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def with_descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def any_suspended(processes: Iterable[psutil.Process]) -> bool:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
                return True
    return False


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system
    return total


def memory_bytes(processes: Iterable[psutil.Process]) -> int:
    """Where the system can tell, a page that several processes share counts in parts."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total


def stop(
    processes: Sequence[psutil.Process], grace_seconds: float, is_hung: Callable[[], bool] = lambda: False
) -> None:
    """Ask them to end, kill those that have not after the grace or once `is_hung`, and return once all are gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            process.resume()  # A suspended process would sit out the grace.
    deadline = time.monotonic() + grace_seconds
    while running := [process for process in processes if is_running(process)]:
        if time.monotonic() >= deadline or is_hung():
            for process in running:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        time.sleep(0.02)
