"""Creates, awaits and removes model servers on Kubernetes. A workload is a Deployment or an InferenceService."""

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
from modelyard_deployer.cluster import diagnosis
from modelyard_deployer.cluster.api import CALLS_AT_ONCE, POD, Cluster, Kind
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import GENERATION_LABEL, GPUS_LABEL, SERVER_LABEL, Resource, gpus_of, render
from modelyard_deployer.cluster.workloads import open_workloads

log = structlog.get_logger()
T = TypeVar("T")

# A pod's troubles do not show on its workload, so each watch ends after this long and the pods are read again.
_WATCH_SECONDS = 2
_OUTAGE_PAUSE = 0.5
# The kubelet reports a back-off after a single failed pull, and has tried twice more by then.
_PULL_SECONDS = 60


class ClusterBackend:
    heals_itself = True

    def __init__(self, settings: ClusterSettings) -> None:
        if settings.store != "s3":
            raise InvalidInput(
                f"pods cannot read a folder: the {settings.backend} back end needs store = s3", code="invalid_setting"
            )
        self._settings = settings
        self._cluster = Cluster(settings)
        self._workloads = open_workloads(self._cluster, settings)
        self._kind = self._workloads.kind
        self._threads = ThreadPoolExecutor(CALLS_AT_ONCE, "kubernetes")

    def capacity(self) -> Resources:
        return {} if self._settings.gpu_budget is None else {GPUS: self._settings.gpu_budget}

    def obstacle(self, deployment: Deployment, beside: Sequence[Server], *, lasting: bool = False) -> str | None:
        return shortage(self.capacity(), {GPUS: gpus_of(deployment)}, beside)

    def memory_used(self, name: str) -> int | None:
        return None

    async def servers(self) -> list[Server]:
        workloads, pods = await self._list(self._kind), await self._list(POD)
        incomplete = await self._call(self._workloads.incomplete, workloads)
        pods_of: defaultdict[str, list[Resource]] = defaultdict(list)
        for pod in pods:
            pods_of[_server_name(pod)].append(pod)
        return [_server(each, pods_of[_server_name(each)], is_whole=each not in incomplete) for each in workloads]

    async def create(self, deployment: Deployment, *leases: Lease, replace: bool = False) -> None:
        workload = await self._find(deployment.name)
        if workload is None or replace or not _is_current(workload, deployment):
            if workload:  # Updating would leave it ready while the old pods still serve the old artifact.
                await self.remove(deployment.name, *leases)
            wanted = render(deployment, self._settings)
            name = wanted["metadata"]["name"]
            if workload := await self._call(self._workloads.create, wanted, leases=leases):
                log.info(f"created the {self._kind.name}", name=name)
            elif not (workload := await self._find(deployment.name)):
                raise StageError(f"the {self._kind.name} {name} exists, and is not ours", code="name_taken")
        await self._call(self._workloads.complete, workload, leases=leases)

    async def wait_ready(self, deployment: Deployment) -> str:
        patience = deployment.serving_class.schedule_seconds
        scheduled_at, pull_failed_at, last_reason = time.monotonic(), None, None
        async with aclosing(self._observations(deployment.name)) as observations:
            while True:
                workload, pods = await anext(observations)
                if workload is None or not _is_current(workload, deployment):
                    raise Unavailable(f"the {self._kind.name} was deleted while it was starting", code="server_gone")
                if url := await self._call(self._workloads.ready_url, workload):
                    return url
                if fault := diagnosis.fault(workload, pods):
                    pull_failed_at = pull_failed_at or time.monotonic()
                    if fault.code != "image_pull" or time.monotonic() - pull_failed_at > min(patience, _PULL_SECONDS):
                        raise fault
                reason = diagnosis.why_unscheduled(workload, pods)
                if reason is None:
                    scheduled_at = time.monotonic()
                elif time.monotonic() - scheduled_at > patience:
                    raise StageError(f"not scheduled within {patience:g} s: {reason}", code="unschedulable")
                elif pods and reason != last_reason:
                    log.info("waiting for a node", reason=reason)
                last_reason = reason

    async def remove(self, name: str, *leases: Lease) -> None:
        workload = await self._find(name)
        if workload is None:
            log.info(f"there is no {self._kind.name} to delete", name=name)
            return
        await self._call(self._cluster.delete, self._kind, workload, leases=leases)
        async with aclosing(self._observations(name)) as observations:
            async for left, pods in observations:
                is_replaced = left is not None and left["metadata"]["uid"] != workload["metadata"]["uid"]
                if is_replaced:
                    break
                await self._call(self._workloads.release, left or workload, leases=leases)
                if not (left or pods):
                    break
        log.info(f"deleted the {self._kind.name}", name=workload["metadata"]["name"])

    async def _observations(self, name: str) -> AsyncGenerator[tuple[Resource | None, list[Resource]], None]:
        """The workload and its pods, now and after each change. Any outage is sat out: the caller has a deadline."""
        while True:
            with suppress(Unavailable):
                listed = await self._call(self._cluster.list, self._kind, name)
                yield next(iter(listed["items"]), None), await self._list(POD, name)
                version = listed["metadata"]["resourceVersion"]
                await self._in_thread(self._cluster.wait_for_change, self._kind, name, version, _WATCH_SECONDS)
                continue
            await asyncio.sleep(_OUTAGE_PAUSE)

    async def _find(self, name: str) -> Resource | None:
        return next(iter(await self._list(self._kind, name)), None)

    async def _list(self, kind: Kind, name: str | None = None) -> list[Resource]:
        return list((await self._call(self._cluster.list, kind, name))["items"])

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


def _is_current(workload: Resource, deployment: Deployment) -> bool:
    metadata = workload["metadata"]
    is_same = metadata["labels"][GENERATION_LABEL] == str(deployment.spec.generation)
    return is_same and "deletionTimestamp" not in metadata


def _server_name(resource: Resource) -> str:
    return str(resource["metadata"]["labels"][SERVER_LABEL])


def _server(workload: Resource, pods: list[Resource], is_whole: bool) -> Server:
    labels = workload["metadata"]["labels"]
    return Server(
        name=labels[SERVER_LABEL],
        generation=int(labels[GENERATION_LABEL]),
        demand={GPUS: int(labels[GPUS_LABEL])},
        alive=is_whole and "deletionTimestamp" not in workload["metadata"],
        restarts=sum(map(diagnosis.restarts, pods)),
        fault=diagnosis.fault(workload, pods),
    )
