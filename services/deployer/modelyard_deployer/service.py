"""The deployer starts and removes model servers and their profiler twins, and heals those that break.

Hears: model.ready, redeploy.started, status.changed, verdict.profile, and what starts a removal.
Says: service.ready, service.removed, profiler.ready, profiler.yielded, profiler.removed, health.changed.
"""

import asyncio

from modelyard._bus import Bus
from modelyard._events import Event, ProfilerReady, ProfilerRemoved, ServiceReady, ServiceRemoved
from modelyard._names import service_name, twin_name
from modelyard._pipeline import Task
from modelyard._service import ServiceMain, repeat, run_service
from modelyard._worker import Handler, Job, worker
from modelyard._worker.lease import Lease, hold_lease
from modelyard_deployer.backend import Backend, plan
from modelyard_deployer.capacity import CapacityQueue
from modelyard_deployer.healing import Healer
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.orphans import OrphanSweep
from modelyard_deployer.probe import Probe
from modelyard_deployer.settings import DeployerSettings

# Deployments mostly wait, and only one that has a slot can show its place in the queue.
_SLOTS = 256


def main() -> None:
    settings = DeployerSettings.load()
    run_service("deployer", settings, Deployer(_open_backend(settings), settings).main())


def _open_backend(settings: DeployerSettings) -> Backend:
    if settings.backend == "local":
        return LocalBackend(settings)
    from modelyard_deployer.kserve import open_backend  # The Kubernetes client is slow to import.

    return open_backend()


class Deployer:
    def __init__(self, backend: Backend, settings: DeployerSettings) -> None:
        self._backend = backend
        self._settings = settings
        self._queue = CapacityQueue(backend)
        self._probe = Probe(settings.predictor_key)

    def main(self) -> ServiceMain:
        handlers = {
            Task.DEPLOY: Handler(self.deploy, _SLOTS),
            Task.DEPLOY_TWIN: Handler(self.deploy_twin, _SLOTS),
            Task.REMOVE_TWIN: Handler(self.remove_twin, _SLOTS),
            Task.REMOVE_SERVICE: Handler(self.remove_service, _SLOTS),
        }
        return worker(handlers, background=[self.heal, self.sweep])

    async def deploy(self, job: Job) -> Event:
        return ServiceReady(url=await self._start(job))

    async def deploy_twin(self, job: Job) -> Event:
        await self._remove(twin_name(job.id), job.lease)
        return ProfilerReady(url=await self._start(job))

    async def remove_twin(self, job: Job) -> Event:
        await self._remove(twin_name(job.id), job.lease)
        return ProfilerRemoved()

    async def remove_service(self, job: Job) -> Event:
        removed = ServiceRemoved(cause=job.record.removal or "teardown")
        async with hold_lease(job.bus, job.id, self._settings.lease_seconds, twin=True) as twin_lease:
            await self._remove(twin_name(job.id), job.lease, twin_lease)
        await self._remove(service_name(job.id), job.lease)
        return removed

    async def heal(self, bus: Bus) -> None:
        healer = Healer(bus, self._backend, self._probe, self._settings)
        async with asyncio.TaskGroup() as checks:
            await repeat(self._settings.heal_seconds, lambda: healer.look(checks))

    async def sweep(self, bus: Bus) -> None:
        await repeat(self._settings.sweep_seconds, OrphanSweep(bus, self._backend, self._settings).run)

    async def _start(self, job: Job) -> str:
        deployment = plan(job.record, self._settings.serving_classes, twin=job.task.is_for_twin)
        await self._queue.start_when_it_fits(job, deployment)
        async with job.turn(exclusive=False):
            url = await self._backend.wait_ready(deployment)
            await self._probe.confirm(url, deployment.spec)
        return url

    async def _remove(self, name: str, *leases: Lease) -> None:
        await self._backend.remove(name, *leases)
        self._queue.notify()
