"""Compares what the records want served with what runs: restarts what died, and reports each change of health."""

import asyncio
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import structlog
from structlog.contextvars import bind_contextvars

from modelyard._bus.connection import Bus, patiently
from modelyard._bus.envelope import Message
from modelyard._domain.errors import ModelyardError
from modelyard._domain.events import HealthChanged
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import service_name, twin_name
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Health
from modelyard._domain.serving import Served
from modelyard._runtime.backoff import backoff
from modelyard._runtime.logging import redactor
from modelyard._worker.lease import Lease, hold_lease
from modelyard._worker.watch import watch_record
from modelyard_deployer.backend import Backend, Deployment, Server, plan
from modelyard_deployer.capacity import restart_twin
from modelyard_deployer.probe import Probe
from modelyard_deployer.settings import DeployerSettings
from modelyard_deployer.silence import Silence

log = structlog.get_logger()

# After this long without a restart, the next one is immediate again.
_STABLE_SECONDS = 300.0
_LAST_CHANCE_SECONDS = 1.0
_LONGEST_REASON = 2000
_DEAD = "the model server is not running"
_SILENT = "the model server does not answer"


@dataclass
class _Case:
    check: asyncio.Task[None] | None = None
    # By the address that does not answer.
    silences: dict[str, Silence] = field(default_factory=dict)
    recent_restarts: int = 0
    restarted_at: float = 0.0
    dead_twins: set[int] = field(default_factory=set)


class Healer:
    def __init__(self, bus: Bus, backend: Backend, probe: Probe, settings: DeployerSettings) -> None:
        self._bus = bus
        self._backend = backend
        self._probe = probe
        self._settings = settings
        self._cases: defaultdict[str, _Case] = defaultdict(_Case)

    async def look(self, checks: asyncio.TaskGroup) -> None:
        """Each model is checked in a task of its own, so that one slow restart holds up no other."""
        records = {record.id: record for record in await self._bus.serving()}
        servers = {server.name: server for server in await self._backend.servers()}
        for gone in self._cases.keys() - records.keys():
            del self._cases[gone]
        for record in records.values():
            case = self._cases[record.id]
            if case.check is None or case.check.done():
                case.check = checks.create_task(self._check_safely(record, servers, case))

    async def _check_safely(self, record: LiveRecord, servers: dict[str, Server], case: _Case) -> None:
        bind_contextvars(submission_id=record.id)
        try:
            await self._check_twin(record, servers.get(twin_name(record.id)), case)
            server = servers.get(service_name(record.id))
            # One of another generation is left by a restore from a backup.
            if server and server.alive and server.generation == record.generation:
                await self._check_running(record, server, case)
            else:
                if record.health != "down":  # Or this would take turns with the reason why restarts fail.
                    await self._report(record, "down", _reason(server.fault) if server and server.fault else _DEAD)
                await self._restart_while_wanted(record, case, replace=False)
        except Exception as error:
            log.warning(
                "could not heal the model server", error=str(error), exc_info=not isinstance(error, ModelyardError)
            )

    async def _check_twin(self, record: LiveRecord, twin: Server | None, case: _Case) -> None:
        """Only so often: a twin that the profile's own load kills must end in an inconclusive profile."""
        profiling = record.wanted.get(Task.PROFILE)
        if not profiling or len(case.dead_twins) >= self._settings.max_attempts:
            return
        if not (twin and twin.alive) or await self._ask(record.twin_url or "", twin, case) == "down":
            case.dead_twins.add(profiling.token)
            await restart_twin(self._bus, record)

    async def _ask(self, url: str, server: Server, case: _Case) -> Health:
        asked_at, silence = time.monotonic(), case.silences.pop(url, None)
        if await self._probe.is_up(url, server.name, server.generation):
            return "ok"
        silence = silence or Silence(asked_at, self._settings.heal_seconds)
        silence.note(server.cpu_seconds)
        if silence.means_down(self._settings.unresponsive_seconds):
            return "down"
        case.silences[url] = silence
        return "degraded"

    async def _check_running(self, record: LiveRecord, server: Server, case: _Case) -> None:
        found = await self._ask(record.url or "", server, case)
        if found == "ok":
            await self._report(record, "ok", restarts=max(record.restarts, server.restarts))
            return
        health: Health = "down" if record.health == "down" else found
        await self._report(record, health, _reason(server.fault) if server.fault else record.health_reason or _SILENT)
        # Where only the record says down, it may be a restart that another deployer began, and at another address.
        if health == "down" and not self._backend.heals_itself:
            await self._restart_while_wanted(record, case, replace=found == "down")

    async def _restart_while_wanted(self, record: LiveRecord, case: _Case, *, replace: bool) -> None:
        async with watch_record(self._bus, record.id) as watch:
            if watch and not _has_moved_on(record, watch.record):
                await watch.run_until(partial(_has_moved_on, record), self._restart(record, case, replace))

    async def _restart(self, record: LiveRecord, case: _Case, replace: bool) -> None:
        async with hold_lease(self._bus, record.id, self._settings.lease_seconds) as lease:
            await self._back_off(case)
            case.silences.pop(record.url or "", None)
            # Both waits may have been long, and this deployer may have been paused since it looked.
            if _has_moved_on(record, await self._bus.record(record.id)):
                return
            name = service_name(record.id)
            if replace and await self._probe.is_up(record.url or "", name, record.generation, _LAST_CHANCE_SECONDS):
                return
            log.warning("restarting the model server", restarts=record.restarts + 1)
            try:
                url, served = await self._start(plan(record, self._settings.serving_classes), lease, replace)
            except (ModelyardError, OSError) as error:
                lease.require()
                await self._report(record, "down", _reason(error))
                raise
            lease.require()
            await self._report(record, "ok", url=url, restarts=record.restarts + 1, served=served)
            # Until the manager has heard, so that no replica repeats it.
            await asyncio.sleep(self._settings.lease_seconds)

    async def _start(self, deployment: Deployment, lease: Lease, replace: bool) -> tuple[str, Served | None]:
        await self._backend.create(deployment, lease, replace=replace)
        async with asyncio.timeout(self._settings.stage_deadlines["deploy"]):
            url = await self._backend.wait_ready(deployment)
        return url, await self._probe.confirm(url, deployment.spec)

    async def _back_off(self, case: _Case) -> None:
        if time.monotonic() - case.restarted_at > _STABLE_SECONDS:
            case.recent_restarts = 0
        if case.recent_restarts:
            await asyncio.sleep(backoff(case.recent_restarts, first=self._settings.retry_delay, longest=120))
        case.recent_restarts, case.restarted_at = case.recent_restarts + 1, time.monotonic()

    async def _report(
        self,
        record: LiveRecord,
        health: Health,
        reason: str | None = None,
        *,
        url: str | None = None,
        restarts: int = 0,
        served: Served | None = None,
    ) -> None:
        url, restarts = url or record.url, restarts or record.restarts
        if (health, reason, url, restarts) == (record.health, record.health_reason, record.url, record.restarts):
            return
        # What was seen before a pause must not undo what another deployer has reported since.
        latest = await patiently(lambda: self._bus.record(record.id))
        if latest and not _has_moved_on(record, latest):
            change = HealthChanged(health=health, reason=reason, url=url, restarts=restarts, served=served)
            log.info("health changed", health=health, reason=reason, restarts=restarts)
            message_id = f"{record.id}.health-{latest.version}.{zlib.crc32(change.model_dump_json().encode())}"
            await patiently(lambda: self._bus.publish(Message(record.id, change, record.generation), message_id))


def _has_moved_on(seen: LiveRecord, latest: LiveRecord | None) -> bool:
    return not (latest and latest.url) or (latest.generation, latest.restarts) != (seen.generation, seen.restarts)


def _reason(error: Exception) -> str:
    words = f"{error.code}: {error.message}" if isinstance(error, ModelyardError) else repr(error)
    return redactor()(words)[:_LONGEST_REASON]
