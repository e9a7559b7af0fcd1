"""The deployer starts and removes model servers and their profiler twins, and heals those that break."""

import asyncio

import structlog

from modelyard._bus.connection import Bus
from modelyard._bus.service import run_service
from modelyard._domain.capacity import SERVERS_SUBJECT
from modelyard._domain.errors import ModelyardError
from modelyard._domain.events import ProfilerReady, ProfilerRemoved, ServiceReady, ServiceRemoved
from modelyard._domain.names import service_name, twin_name
from modelyard._domain.pipeline import Task
from modelyard._domain.serving import ENGINE_DIFFERS, Served
from modelyard._runtime.event_loop import repeat
from modelyard._worker import Job, TaskRouter
from modelyard._worker.lease import Lease, hold_lease
from modelyard_deployer.backend import Backend, plan
from modelyard_deployer.capacity import CapacityQueue
from modelyard_deployer.healing import Healer
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.orphans import OrphanSweep
from modelyard_deployer.probe import Probe
from modelyard_deployer.settings import DeployerSettings
from modelyard_deployer.usage import usage

log = structlog.get_logger()

# Deployments mostly wait, and only one that has a slot can show its place in the queue.
_SLOTS = 256


def make_router(backend: Backend, settings: DeployerSettings) -> TaskRouter:
    router, queue, probe = TaskRouter("deployer"), CapacityQueue(backend), Probe(settings.predictor_key)

    async def start(job: Job, fallback_reason: str | None = None) -> tuple[str, Served | None]:
        twin = job.task.is_for_twin
        deployment = plan(job.record, settings.serving_classes, twin=twin, fallback_reason=fallback_reason)
        await queue.start_when_it_fits(job, deployment)
        async with job.turn(exclusive=False):
            url = await backend.wait_ready(deployment)
            return url, await probe.confirm(url, deployment.spec)

    async def start_on_an_engine_that_agrees(job: Job) -> tuple[str, Served | None]:
        try:
            return await start(job)
        except ModelyardError as error:
            if error.code != ENGINE_DIFFERS:
                raise
            reason = error.message
        log.warning("trying transformers instead", reason=reason)
        # That takes more memory, so it gives up its place and asks for a larger one.
        await remove(service_name(job.id), job.lease)
        return await start(job, reason)

    async def remove(name: str, *leases: Lease) -> None:
        await backend.remove(name, *leases)
        queue.notify()

    @router.subscriber("model.ready", "retry.started", "redeploy.started", task=Task.DEPLOY, max_workers=_SLOTS)
    @router.publisher("service.ready")
    async def deploy(job: Job) -> ServiceReady:
        (url, served), gateway = await start_on_an_engine_that_agrees(job), settings.gateway_url
        return ServiceReady(
            url=url,
            served=served,
            base_url=gateway and f"{gateway.rstrip('/').removesuffix('/v1')}/v1",
            verdicts=[name for name in job.submission.gates.require if name in job.record.awaiting],
        )

    @router.subscriber("status.changed", "profiler.yielded", task=Task.DEPLOY_TWIN, max_workers=_SLOTS)
    @router.publisher("profiler.ready")
    async def deploy_twin(job: Job) -> ProfilerReady:
        await remove(twin_name(job.id), job.lease)
        url, _ = await start(job)
        return ProfilerReady(url=url)

    @router.subscriber("verdict.profile", task=Task.REMOVE_TWIN, max_workers=_SLOTS)
    @router.publisher("profiler.removed")
    async def remove_twin(job: Job) -> ProfilerRemoved:
        await remove(twin_name(job.id), job.lease)
        return ProfilerRemoved()

    @router.subscriber(
        "deactivate.accepted", "teardown.accepted", "cleanup.started", task=Task.REMOVE_SERVICE, max_workers=_SLOTS
    )
    @router.publisher("service.removed")
    async def remove_service(job: Job) -> ServiceRemoved:
        removed = ServiceRemoved(cause=job.record.removal or "teardown")
        async with hold_lease(job.bus, job.id, settings.lease_seconds, stage=Task.PROFILE.stage) as twin_lease:
            await remove(twin_name(job.id), job.lease, twin_lease)
        await remove(service_name(job.id), job.lease)
        return removed

    @router.background
    @router.publisher("health.changed", "profiler.yielded")
    async def heal(bus: Bus) -> None:
        healer = Healer(bus, backend, probe, settings)
        async with asyncio.TaskGroup() as checks:
            await repeat(settings.heal_seconds, lambda: healer.look(checks))

    @router.background
    async def sweep(bus: Bus) -> None:
        await repeat(settings.sweep_seconds, OrphanSweep(bus, backend, settings).run)

    router.responder(SERVERS_SUBJECT, lambda *_: usage(backend))
    return router


def main() -> None:
    settings = DeployerSettings.load()
    run_service("deployer", settings, make_router(_open_backend(settings), settings).serve)


def _open_backend(settings: DeployerSettings) -> Backend:
    if settings.backend == "local":
        return LocalBackend(settings)
    from modelyard_deployer.cluster import open_backend  # The Kubernetes client is slow to import.

    return open_backend()
