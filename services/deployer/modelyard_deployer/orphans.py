"""Removes model servers that no record accounts for, such as one started by a worker that had lost its lease."""

import asyncio

import structlog

from modelyard._bus.connection import Bus
from modelyard._domain.errors import ModelyardError
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import id_of, twin_name
from modelyard._domain.pipeline import Task
from modelyard._worker.lease import hold_lease
from modelyard_deployer.backend import Backend
from modelyard_deployer.settings import DeployerSettings

log = structlog.get_logger()


def _is_accounted_for(record: LiveRecord | None, name: str) -> bool:
    if record is None:
        return False
    if Task.REMOVE_SERVICE in record.wanted:
        return True
    if name == twin_name(record.id):
        return any(task.is_for_twin for task in record.wanted)
    return bool(record.url or Task.DEPLOY in record.wanted)


class OrphanSweep:
    def __init__(self, bus: Bus, backend: Backend, settings: DeployerSettings) -> None:
        self._bus = bus
        self._backend = backend
        self._settings = settings
        self._suspects: set[str] = set()

    async def run(self) -> None:
        """A server goes when it is found twice in a row, because its record may be in the middle of a rebuild."""
        earlier, self._suspects = self._suspects, set()
        orphans = {
            server.name: submission_id
            for server in await self._backend.servers()
            if (submission_id := id_of(server.name)) and await self._is_orphan(submission_id, server.name)
        }
        self._suspects = set(orphans)
        await asyncio.gather(*(self._remove(orphans[name], name) for name in self._suspects & earlier))

    async def _is_orphan(self, submission_id: str, name: str) -> bool:
        return not _is_accounted_for(await self._bus.record(submission_id), name)

    async def _remove(self, submission_id: str, name: str) -> None:
        """One that will not go, such as a pod on a lost node, must not keep the others running."""
        stage = Task.PROFILE.stage if name == twin_name(submission_id) else ""
        lease = hold_lease(self._bus, submission_id, self._settings.lease_seconds, stage=stage)
        try:
            async with asyncio.timeout(2 * self._settings.stop_seconds), lease as held:
                if await self._is_orphan(submission_id, name):
                    log.warning("removing an orphaned model server", name=name)
                    await self._backend.remove(name, held)
        except (TimeoutError, OSError, ModelyardError) as error:
            log.warning("an orphaned model server is not gone yet", name=name, error=str(error) or "timed out")
