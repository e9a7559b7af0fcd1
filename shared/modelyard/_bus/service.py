"""The life of a service process: logging, the bus, monitoring, and a clean stop on SIGTERM."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from modelyard._bus.connection import Bus, connect
from modelyard._bus.health import check_writes
from modelyard._bus.topology import RECORDS, Consumer, log_subject
from modelyard._domain.errors import Unavailable
from modelyard._runtime.event_loop import in_background, run_until_signalled
from modelyard._runtime.logging import configure_logging
from modelyard._runtime.monitoring import IN_FLIGHT, QUEUE_DEPTH, serve_monitoring
from modelyard._runtime.settings import Settings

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
    async def with_logs_relayed() -> None:
        lines: asyncio.Queue[Mapping[str, Any]] = asyncio.Queue(_LOG_BACKLOG)
        loop = asyncio.get_running_loop()

        def enqueue(line: Mapping[str, Any]) -> None:
            with suppress(asyncio.QueueFull):
                lines.put_nowait(line)

        def sink(line: Mapping[str, Any]) -> None:
            if "submission_id" in line and not loop.is_closed():
                loop.call_soon_threadsafe(enqueue, dict(line))

        configure_logging(name, settings.log_level, sink)
        await serve(name, settings, main, lines)

    run_until_signalled(with_logs_relayed())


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
