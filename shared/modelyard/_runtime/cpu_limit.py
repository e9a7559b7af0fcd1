"""Running what a user's input could make endless, such as a regex: in a child process, under a limit on CPU time."""

import signal
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import to_process

T = TypeVar("T")
Args = TypeVarTuple("Args")


async def run_limited(seconds: float, function: Callable[[*Args], T], *args: *Args) -> T:
    """Raises `TimeoutError`. A busy machine does not count against the limit, and the child is used again."""
    return await to_process.run_sync(_in_child, seconds, function, args, cancellable=True)


def _in_child(seconds: float, function: Callable[[*Args], T], args: tuple[*Args]) -> T:
    def time_out(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGPROF, time_out)
    signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
    try:
        return function(*args)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
