"""Creates, awaits and removes InferenceServices."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from typing import Any, TypeVar

import structlog

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._worker import StageError
from modelyard._worker.lease import Lease, LeaseLost
from modelyard_deployer.backend import GPUS, Deployment, Resources, Server, require, shortage, to_its_end
from modelyard_deployer.kserve import diagnosis
from modelyard_deployer.kserve.cluster import CALLS_AT_ONCE, Cluster
from modelyard_deployer.kserve.settings import KServeSettings
from modelyard_deployer.kserve.template import GENERATION_LABEL, GPUS_LABEL, SERVER_LABEL, Resource, gpus_of, render

log = structlog.get_logger()
T = TypeVar("T")

# A pod's troubles do not show on its service, so each watch ends after this long and the pods are read again.
_WATCH_SECONDS = 2
_OUTAGE_PAUSE = 0.5
# The kubelet reports a back-off after a single failed pull, and has tried twice more by then.
_PULL_SECONDS = 60


class KServeBackend:
    heals_itself = True

    def __init__(self, settings: KServeSettings) -> None:
        if settings.store != "s3":
            raise InvalidInput(
                "pods cannot read a folder: the kserve back end needs store = s3", code="invalid_setting"
            )
        self._settings = settings
        self._cluster = Cluster(settings)
        self._threads = ThreadPoolExecutor(CALLS_AT_ONCE, "kubernetes")

    def capacity(self) -> Resources:
        return {} if self._settings.gpu_budget is None else {GPUS: self._settings.gpu_budget}

    def obstacle(self, deployment: Deployment, beside: Sequence[Server], *, lasting: bool = False) -> str | None:
        return shortage(self.capacity(), {GPUS: gpus_of(deployment)}, beside)

    def memory_used(self, name: str) -> int | None:
        return None

    async def servers(self) -> list[Server]:
        services, pods = await self._call(self._cluster.services), await self._call(self._cluster.pods)
        pods_of: defaultdict[str, list[Resource]] = defaultdict(list)
        for pod in pods:
            pods_of[pod["metadata"]["labels"].get(SERVER_LABEL)].append(pod)
        return [_server(service, pods_of[service["metadata"]["labels"][SERVER_LABEL]]) for service in services["items"]]

    async def create(self, deployment: Deployment, *leases: Lease, replace: bool = False) -> None:
        wanted = render(deployment, self._settings)
        if existing := await self._find(deployment.name):
            if _is_current(existing, deployment) and not replace:
                return
            # Updating would leave it Ready while the old pods still serve the old artifact.
            await self.remove(deployment.name, *leases)
        name = wanted["metadata"]["name"]
        if await self._call(self._cluster.create, wanted, leases=leases):
            log.info("created the InferenceService", name=name)
        elif not await self._find(deployment.name):
            raise StageError(f"an InferenceService named {name} exists, and is not ours", code="name_taken")

    async def wait_ready(self, deployment: Deployment) -> str:
        patience = deployment.serving_class.schedule_seconds
        scheduled_at, pull_failed_at, last_reason = time.monotonic(), None, None
        async with aclosing(self._observations(deployment.name)) as observations:
            while True:
                service, pods = await anext(observations)
                if service is None or not _is_current(service, deployment):
                    raise Unavailable("the InferenceService was deleted while it was starting", code="server_gone")
                if url := diagnosis.ready_url(service):
                    return url
                if fault := diagnosis.fault(service, pods):
                    pull_failed_at = pull_failed_at or time.monotonic()
                    if fault.code != "image_pull" or time.monotonic() - pull_failed_at > min(patience, _PULL_SECONDS):
                        raise fault
                reason = diagnosis.why_unscheduled(service, pods)
                if reason is None:
                    scheduled_at = time.monotonic()
                elif time.monotonic() - scheduled_at > patience:
                    raise StageError(f"not scheduled within {patience:g} s: {reason}", code="unschedulable")
                elif pods and reason != last_reason:
                    log.info("waiting for a node", reason=reason)
                last_reason = reason

    async def remove(self, name: str, *leases: Lease) -> None:
        service = await self._find(name)
        if service is None:
            log.info("there is no InferenceService to delete", name=name)
            return
        await self._call(self._cluster.delete, service, leases=leases)
        async with aclosing(self._observations(name)) as observations:
            async for left, pods in observations:
                is_replaced = left is not None and left["metadata"]["uid"] != service["metadata"]["uid"]
                if is_replaced or not (left or pods):
                    break
        log.info("deleted the InferenceService", name=service["metadata"]["name"])

    async def _observations(self, name: str) -> AsyncGenerator[tuple[Resource | None, list[Resource]], None]:
        """The service and its pods, now and after each change. Any outage is sat out: the caller has a deadline."""
        while True:
            with suppress(Unavailable):
                listed = await self._call(self._cluster.services, name)
                yield next(iter(listed["items"]), None), await self._call(self._cluster.pods, name)
                version = listed["metadata"]["resourceVersion"]
                await self._in_thread(self._cluster.wait_for_change, name, version, _WATCH_SECONDS)
                continue
            await asyncio.sleep(_OUTAGE_PAUSE)

    async def _find(self, name: str) -> Resource | None:
        return next(iter((await self._call(self._cluster.services, name))["items"]), None)

    async def _call(self, function: Callable[..., T], *args: Any, leases: Sequence[Lease] = ()) -> T:
        """Rides out a restart of the API server, which would otherwise use up a stage's attempts in seconds."""

        def while_leased() -> T:
            require(leases)  # Here, because a call may wait long for a thread.
            return function(*args)

        deadline = None
        while True:
            try:
                return await self._in_thread(while_leased)
            except LeaseLost:
                raise
            except Unavailable as error:
                if deadline is None:
                    log.warning("waiting for the Kubernetes API", error=error.message)
                    deadline = time.monotonic() + self._settings.kserve_outage_seconds
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_OUTAGE_PAUSE)

    async def _in_thread(self, function: Callable[..., T], *args: Any) -> T:
        return await to_its_end(asyncio.get_running_loop().run_in_executor(self._threads, function, *args))


def _is_current(service: Resource, deployment: Deployment) -> bool:
    metadata = service["metadata"]
    is_same = metadata["labels"][GENERATION_LABEL] == str(deployment.spec.generation)
    return is_same and "deletionTimestamp" not in metadata


def _server(service: Resource, pods: list[Resource]) -> Server:
    labels = service["metadata"]["labels"]
    return Server(
        name=labels[SERVER_LABEL],
        generation=int(labels[GENERATION_LABEL]),
        demand={GPUS: int(labels[GPUS_LABEL])},
        alive="deletionTimestamp" not in service["metadata"],
        restarts=sum(map(diagnosis.restarts, pods)),
        fault=diagnosis.fault(service, pods),
    )
