"""The life of a service process: logging, the bus, monitoring, and a clean stop on SIGTERM."""

import asyncio
import gc
import json
import os
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
import uvloop

from modelyard._bus import Bus, connect
from modelyard._errors import ModelyardError, Unavailable
from modelyard._health import check_writes
from modelyard._logging import configure_logging
from modelyard._monitoring import IN_FLIGHT, QUEUE_DEPTH, serve_monitoring
from modelyard._settings import Settings
from modelyard._topology import RECORDS, Consumer, log_subject

log = structlog.get_logger()

# The pipe on which the launcher expects to hear that the event loop turns.
HEARTBEAT_FD = "MODELYARD_HEARTBEAT_FD"

_CHECK_EVERY = 4.0
_RECHECK_EVERY = 1.0
_STUCK_AFTER = 30.0
_LOG_BACKLOG = 10_000


class Service:
    """What a service's main coroutine is given. It is healthy from `ready()` on, while it can consume and write."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.bus: Bus
        self.consumers: list[Consumer] = []
        self._ready = asyncio.Event()
        self._problem: str | None = "starting"
        self._checked_at = time.monotonic()

    def ready(self) -> None:
        self._ready.set()

    def problem(self) -> str | None:
        is_stuck = time.monotonic() - self._checked_at > _STUCK_AFTER
        return self._problem or ("the event loop is stuck" if is_stuck else None)

    async def check_health(self) -> None:
        """A ping would stay green after a consumer was deleted, so this asks about each consumer."""
        await self._ready.wait()
        while True:
            try:
                await self.bus.last_seq(RECORDS.stream)
                await check_writes(self.bus, every_stream=self.bus.service == "manager")
                for consumer in self.consumers:
                    info = await self.bus.consumer_info(consumer)
                    QUEUE_DEPTH.labels(consumer.name).set(info.num_pending or 0)
                    IN_FLIGHT.labels(consumer.name).set(info.num_ack_pending or 0)
                self._problem = None
            except Unavailable as error:
                self._problem = error.message
            self._checked_at = time.monotonic()
            await asyncio.sleep(_RECHECK_EVERY if self._problem else _CHECK_EVERY)


ServiceMain = Callable[[Service], Coroutine[Any, Any, None]]


def run_service(name: str, settings: Settings, main: ServiceMain) -> None:
    """Run `main` until SIGTERM or SIGINT cancels it."""

    async def until_signalled() -> None:
        lines: asyncio.Queue[Mapping[str, Any]] = asyncio.Queue(_LOG_BACKLOG)
        loop = asyncio.get_running_loop()

        def enqueue(line: Mapping[str, Any]) -> None:
            with suppress(asyncio.QueueFull):
                lines.put_nowait(line)

        def sink(line: Mapping[str, Any]) -> None:
            if "submission_id" in line and not loop.is_closed():
                loop.call_soon_threadsafe(enqueue, dict(line))

        configure_logging(name, settings.log_level, sink)
        running = asyncio.create_task(serve(name, settings, main, lines))
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(signal_number, lambda: running.cancelling() or running.cancel())
        with suppress(asyncio.CancelledError):
            await running
        log.info("stopped")

    run_loop(until_signalled())


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    # Messages make many short-lived objects, and the default threshold has the collector walk the rest too often.
    gc.freeze()
    gc.set_threshold(20_000)
    uvloop.run(_with_heartbeats(main))


async def _with_heartbeats(main: Coroutine[Any, Any, None]) -> None:
    def beat() -> None:
        with suppress(OSError):
            os.write(int(pipe), b".")
        asyncio.get_running_loop().call_later(1, beat)

    if pipe := os.environ.pop(HEARTBEAT_FD, ""):  # Children must not answer for this process.
        beat()
    await main


async def serve(
    name: str, settings: Settings, main: ServiceMain, lines: asyncio.Queue[Mapping[str, Any]] | None = None
) -> None:
    service = Service(settings)
    with serve_monitoring(settings, service.problem):
        async with connect(name, settings) as service.bus:
            helpers = [service.check_health(), *([_relay_logs(service.bus, lines)] if lines else [])]
            async with in_background(*helpers):
                await main(service)


async def _relay_logs(bus: Bus, lines: asyncio.Queue[Mapping[str, Any]]) -> None:
    while True:
        line = await lines.get()
        await bus.tell(log_subject(line["submission_id"]), json.dumps(line, default=str).encode())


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
