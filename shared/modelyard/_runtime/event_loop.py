"""A service's event loop, and the work that runs on it in the background."""

import asyncio
import gc
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
import uvloop

from modelyard._domain.errors import ModelyardError

log = structlog.get_logger()

# The pipe on which the launcher expects to hear that the event loop turns.
HEARTBEAT_FD = "MODELYARD_HEARTBEAT_FD"


def run_until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """A stop signal cancels `main`. A uvicorn server takes the signal first, and passes it on once drained."""

    async def run() -> None:
        loop, running = asyncio.get_running_loop(), asyncio.create_task(main)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(
                number, lambda *_: loop.call_soon_threadsafe(lambda: running.cancelling() or running.cancel())
            )
        if pipe := os.environ.pop(HEARTBEAT_FD, ""):  # Children must not answer for this process.
            _beat(int(pipe))
        try:
            with suppress(asyncio.CancelledError):
                await running
        finally:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)
        log.info("stopped")

    # Messages make many short-lived objects, and the default threshold has the collector walk the rest too often.
    gc.freeze()
    gc.set_threshold(20_000)
    uvloop.run(run())


def _beat(pipe: int) -> None:
    with suppress(OSError):
        os.write(pipe, b".")
    asyncio.get_running_loop().call_later(1, _beat, pipe)


@asynccontextmanager
async def in_background(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs them for the length of the block. If one fails, so does the block, with that error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def repeat(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    """Do a chore now and then at intervals. A round that fails is logged, and the next one still comes."""
    while True:
        try:
            await chore()
        except ModelyardError as error:
            log.warning("a periodic check was skipped", error=error.message)
        except Exception:
            log.exception("a periodic check failed")
        await asyncio.sleep(seconds)
