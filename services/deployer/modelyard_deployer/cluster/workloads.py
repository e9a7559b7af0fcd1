"""What differs between a plain Deployment and an InferenceService. Every call blocks, and is safe to repeat."""

import re
from collections.abc import Mapping
from typing import Protocol

import httpx
import structlog

from modelyard._domain.errors import ModelyardError
from modelyard._worker import StageError
from modelyard_deployer.cluster.api import CONFIG_MAP, DEPLOYMENT, INFERENCE_SERVICE, POD, SERVICE, Cluster, Kind
from modelyard_deployer.cluster.diagnosis import condition
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import MODE_ANNOTATION, SERVER_LABEL, Resource, render_service

log = structlog.get_logger()

_WANTED_MODE = re.compile(r"deploymentMode cannot be changed from '(\w+)'")


class Workloads(Protocol):
    kind: Kind
    # All that the deployer's role must allow.
    permissions: Mapping[Kind, tuple[str, ...]]

    def create(self, wanted: Resource) -> Resource | None:
        """None if the name is taken."""

    def complete(self, workload: Resource) -> None:
        """Make whatever else it needs."""

    def incomplete(self, workloads: list[Resource]) -> list[Resource]: ...

    def ready_url(self, workload: Resource) -> str | None: ...

    def release(self, workload: Resource) -> None:
        """Called again and again while it is being deleted, to remove what would hold that up or be left."""


def open_workloads(cluster: Cluster, settings: ClusterSettings) -> Workloads:
    return Deployments(cluster, settings) if settings.backend == "kubernetes" else InferenceServices(cluster)


class Deployments:
    kind = DEPLOYMENT
    permissions: Mapping[Kind, tuple[str, ...]] = {
        DEPLOYMENT: ("list", "watch", "create", "delete"),
        SERVICE: ("list", "create", "delete"),
        POD: ("list",),
        CONFIG_MAP: ("get",),
    }

    def __init__(self, cluster: Cluster, settings: ClusterSettings) -> None:
        self._cluster = cluster
        self._owner = settings.owner_config_map

    def create(self, wanted: Resource) -> Resource | None:
        if self._owner:  # So that uninstalling the chart frees the GPUs.
            wanted = _owned(wanted, CONFIG_MAP, self._cluster.get(CONFIG_MAP, self._owner))
        return self._cluster.create(DEPLOYMENT, wanted)

    def complete(self, workload: Resource) -> None:
        for service in self._services(workload):
            if _belongs(service, workload):
                return
            self._cluster.delete(SERVICE, service)  # An earlier Deployment's, which is about to be collected.
        service = _owned(render_service(workload), DEPLOYMENT, workload)
        if not (self._cluster.create(SERVICE, service) or self._services(workload)):
            raise StageError(
                f"a Service named {service['metadata']['name']} exists, and is not ours", code="name_taken"
            )

    def incomplete(self, workloads: list[Resource]) -> list[Resource]:
        services = self._cluster.list(SERVICE)["items"]
        return [workload for workload in workloads if not any(_belongs(service, workload) for service in services)]

    def ready_url(self, workload: Resource) -> str | None:
        if (workload.get("status") or {}).get("readyReplicas", 0) < max(workload["spec"]["replicas"], 1):
            return None
        # By its address, which saves every new connection a look-up along the pod's search domains.
        specs = [service["spec"] for service in self._services(workload) if _belongs(service, workload)]
        urls = [httpx.URL(scheme="http", host=spec["clusterIP"], port=spec["ports"][0]["port"]) for spec in specs]
        return str(urls[0]) if urls else None

    def release(self, workload: Resource) -> None:
        for service in self._services(workload):
            if _belongs(service, workload):
                self._cluster.delete(SERVICE, service)

    def _services(self, workload: Resource) -> list[Resource]:
        found: list[Resource] = self._cluster.list(SERVICE, workload["metadata"]["labels"][SERVER_LABEL])["items"]
        return found


class InferenceServices:
    kind = INFERENCE_SERVICE
    permissions: Mapping[Kind, tuple[str, ...]] = {
        INFERENCE_SERVICE: ("list", "watch", "create", "patch", "delete"),
        POD: ("list",),
    }

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def create(self, wanted: Resource) -> Resource | None:
        return self._cluster.create(INFERENCE_SERVICE, wanted)

    def complete(self, workload: Resource) -> None:
        """KServe makes the rest."""

    def incomplete(self, workloads: list[Resource]) -> list[Resource]:
        return []

    def ready_url(self, workload: Resource) -> str | None:
        if condition(workload, "Ready").get("status") != "True":
            return None
        # The name inside the cluster. Some versions give it the ingress's scheme, but pods speak plain HTTP.
        url: str | None = (workload["status"].get("address") or {}).get("url")
        return url and url.replace("https://", "http://").rstrip("/")

    def release(self, workload: Resource) -> None:
        """KServe 0.16 refuses every update, even a finalizer's removal, until the mode has the name that it uses.

        It is not renamed earlier, as a changed annotation restarts the pods.
        """
        if not (mode := (workload.get("status") or {}).get("deploymentMode")):
            return
        refusal = self._name_the_mode(workload, mode)
        # A status from before an upgrade has the old name too, and the refusal then gives the new one.
        if refusal and (wanted := _WANTED_MODE.search(refusal)):
            refusal = self._name_the_mode(workload, wanted[1])
        if refusal:  # Other versions delete it all the same.
            log.warning("could not rename the deployment mode", error=refusal)

    def _name_the_mode(self, workload: Resource, mode: str) -> str | None:
        try:
            self._cluster.annotate(INFERENCE_SERVICE, workload, {MODE_ANNOTATION: mode})
        except ModelyardError as error:
            return error.message
        return None


def _owned(resource: Resource, kind: Kind, owner: Resource) -> Resource:
    reference = {
        "apiVersion": f"{kind.group}/{kind.version}".removeprefix("/"),
        "kind": kind.name,
        **{field: owner["metadata"][field] for field in ("name", "uid")},
    }
    return resource | {"metadata": resource["metadata"] | {"ownerReferences": [reference]}}


def _belongs(service: Resource, workload: Resource) -> bool:
    return any(owner["uid"] == workload["metadata"]["uid"] for owner in service["metadata"].get("ownerReferences", ()))
