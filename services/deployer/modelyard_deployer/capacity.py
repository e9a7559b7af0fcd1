"""The queue for capacity: rollbacks, then submissions in the order they came, and profiler twins behind them all."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import structlog

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Message
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import ProfilerYielded
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import id_of, service_name, twin_name
from modelyard._domain.pipeline import Task
from modelyard._runtime.logging import redactor
from modelyard._worker import Job, StageError
from modelyard._worker.lease import hold_lease
from modelyard_deployer.backend import Backend, Deployment, Server

log = structlog.get_logger()

# Another replica's removals are noticed only by looking.
_LOOK_AGAIN_SECONDS = 1.0


class _Ticket(NamedTuple):
    job: Job
    since: datetime

    def rank(self) -> tuple[bool, bool, datetime, str]:
        """A record may become urgent while it waits."""
        return self.job.task.is_for_twin, not self.job.record.urgent, self.since, self.job.id


class CapacityQueue:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tickets: list[_Ticket] = []
        self._trying = asyncio.Lock()
        self._changed = asyncio.Event()

    def notify(self) -> None:
        """Something was freed, or the queue moved."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def start_when_it_fits(self, job: Job, deployment: Deployment) -> None:
        servers = await self._backend.servers()
        if any(server.name == deployment.name for server in servers):
            # An earlier attempt has its place. Queueing behind someone who waits for that place would never end.
            await self._backend.create(deployment, job.lease)
            return
        self._refuse_what_never_fits(job, deployment, servers)
        ticket = _Ticket(job, job.record.history[-1].time)
        self._tickets.append(ticket)
        obstacle = None
        try:
            while True:
                changed = self._changed
                async with self._trying:
                    position = sorted(self._tickets, key=_Ticket.rank).index(ticket) + 1
                    try:
                        obstacle = await self._try(job, deployment) if position == 1 else "others came first"
                    except Unavailable as error:
                        job.lease.require()
                        if obstacle is None:  # Once it is waiting, an outage is only more waiting.
                            raise
                        obstacle = redactor()(error.message)
                if obstacle is None:
                    break
                await job.waiting(f"waiting for capacity: {obstacle}", position)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                        await changed.wait()
        finally:
            self._tickets.remove(ticket)
            self.notify()
        await job.working()

    def _refuse_what_never_fits(self, job: Job, deployment: Deployment, servers: Sequence[Server]) -> None:
        beside = [server for server in servers if server.name == service_name(job.id)]
        if short := self._backend.obstacle(deployment, beside, lasting=True):
            what = "a profiler twin cannot fit beside the model" if job.task.is_for_twin else "the model cannot fit"
            raise StageError(f"{what}, even with nothing else running: {short}", code="never_fits")

    async def _try(self, job: Job, deployment: Deployment) -> str | None:
        async with hold_lease(job.bus, "capacity", job.settings.lease_seconds) as capacity_lease:
            servers = await self._backend.servers()
            has_its_place = any(server.name == deployment.name for server in servers)
            if has_its_place or not (short := self._backend.obstacle(deployment, servers)):
                log.info("starting the model server", name=deployment.name)
                await self._backend.create(deployment, job.lease, capacity_lease)
                return None
        twins = [server for server in servers if server.name == twin_name(id_of(server.name) or "")]
        others = [server for server in servers if server not in twins]
        if twins and not job.task.is_for_twin and not self._backend.obstacle(deployment, others):
            await restart_twin(job.bus, await job.bus.record(id_of(twins[0].name) or ""))
        return short


async def restart_twin(bus: Bus, record: LiveRecord | None) -> None:
    """The manager then wants the twin deployed afresh, which removes this one and joins the back of the queue."""
    if record and (profiling := record.wanted.get(Task.PROFILE)):
        message = Message(record.id, ProfilerYielded(), record.generation, profiling.token)
        await bus.publish(message, f"{record.id}.{profiling.token}.{message.event.type}")
