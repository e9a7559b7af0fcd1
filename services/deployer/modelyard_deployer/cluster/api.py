"""The few Kubernetes calls that the back end makes, with their errors translated. Every call blocks."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import urllib3
import yaml
from kubernetes import client, config, watch
from kubernetes.client.exceptions import ApiException
from pydantic.alias_generators import to_snake

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._worker import StageError
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import INSTALLATION_LABEL, PLAIN_LABEL, SERVER_LABEL, Resource


class Kind(NamedTuple):
    name: str
    group: str
    version: str
    plural: str


INFERENCE_SERVICE = Kind("InferenceService", "serving.kserve.io", "v1beta1", "inferenceservices")
DEPLOYMENT = Kind("Deployment", "apps", "v1", "deployments")
POD = Kind("Pod", "", "v1", "pods")
SERVICE = Kind("Service", "", "v1", "services")
CONFIG_MAP = Kind("ConfigMap", "", "v1", "configmaps")

# Each wait holds a thread and a connection, and the default pools have only a few.
CALLS_AT_ONCE = 64

_TIMEOUT = (5, 30)
_MERGE_PATCH = "application/merge-patch+json"
# How an admission webhook, such as KServe's own, and an admission policy word a refusal. Its status may be 403.
_DENIED = re.compile(r"denied (the )?request")


class Cluster:
    """Sees only what carries this installation's label."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._api = _connect(settings)
        self._objects: Any = client.CustomObjectsApi(self._api)
        self._core: Any = client.CoreV1Api(self._api)
        self._namespace = settings.kserve_namespace
        plain = PLAIN_LABEL if settings.backend == "kubernetes" else f"!{PLAIN_LABEL}"
        self._ours = f"{INSTALLATION_LABEL}={settings.installation},{plain}"

    def list(self, kind: Kind, server: str | None = None) -> Resource:
        """A list resource: its `items`, and in its `metadata` the version to watch from."""
        with _translated(kind):
            found = self._call("list", kind, label_selector=self._selector(server))
        return found | {"items": [{"kind": kind.name, **item} for item in found.get("items") or ()]}

    def get(self, kind: Kind, name: str) -> Resource:
        with _translated(kind):
            return self._call("read", kind, name=name)

    def create(self, kind: Kind, resource: Resource, *, dry_run: bool = False) -> Resource | None:
        """None if the name is taken. Unlike a patch, this can never change someone else's."""
        options = {"field_manager": "modelyard", "field_validation": "Strict", "dry_run": "All" if dry_run else None}
        with _translated(kind, 409):
            return self._call("create", kind, body=resource, **options)
        return None

    def annotate(self, kind: Kind, resource: Resource, annotations: dict[str, str]) -> None:
        changes = {"metadata": {"uid": resource["metadata"]["uid"], "annotations": annotations}}
        with _translated(kind, 404, 409):
            self._call("patch", kind, name=resource["metadata"]["name"], body=changes, _content_type=_MERGE_PATCH)

    def delete(self, kind: Kind, resource: Resource) -> None:
        # In the foreground, a workload stays listed, and its GPUs stay counted, until its pods are gone.
        options = client.V1DeleteOptions(
            propagation_policy="Background" if kind == SERVICE else "Foreground",
            preconditions=client.V1Preconditions(uid=resource["metadata"]["uid"]),
        )
        with _translated(kind, 404, 409):
            self._call("delete", kind, name=resource["metadata"]["name"], body=options)

    def wait_for_change(self, kind: Kind, server: str, version: str, seconds: int) -> None:
        """Also returns when the watch has expired, because the caller then lists again anyway."""
        watcher: Any = watch.Watch()  # type: ignore[no-untyped-call]
        events = watcher.stream(
            self._objects.list_namespaced_custom_object,
            *(kind.group, kind.version, self._namespace, kind.plural),
            label_selector=self._selector(server),
            resource_version=version,
            timeout_seconds=seconds,
            _request_timeout=_TIMEOUT,
        )
        with _translated(kind, 410), closing(events):
            next(events, None)

    def _call(self, verb: str, kind: Kind, **options: Any) -> Resource:
        """The client's calls for custom objects serve any group that has a name, and give plain data."""
        options |= {"namespace": self._namespace, "_request_timeout": _TIMEOUT}
        if kind.group:
            call = getattr(self._objects, f"{verb}_namespaced_custom_object")
            options |= {"group": kind.group, "version": kind.version, "plural": kind.plural}
        else:
            call = getattr(self._core, f"{verb}_namespaced_{to_snake(kind.name)}")
        result: Resource = self._api.sanitize_for_serialization(call(**options))
        return result

    def may(self, verb: str, kind: Kind, name: str | None = None) -> bool:
        attributes = client.V1ResourceAttributes(
            verb=verb, group=kind.group, resource=kind.plural, namespace=self._namespace, name=name
        )
        question = client.V1SelfSubjectAccessReview(
            spec=client.V1SelfSubjectAccessReviewSpec(resource_attributes=attributes)
        )
        with _translated(kind):
            review = client.AuthorizationV1Api(self._api).create_self_subject_access_review(
                question, _request_timeout=_TIMEOUT
            )
        return bool(review.status and review.status.allowed)

    def _selector(self, server: str | None) -> str:
        return f"{self._ours},{SERVER_LABEL}" + (f"={server}" if server else "")


def _connect(settings: ClusterSettings) -> Any:
    configuration: Any = client.Configuration()
    loaders: Any = config
    try:
        if settings.kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            loaders.load_incluster_config(configuration)
        else:
            path = str(settings.kubeconfig) if settings.kubeconfig else None
            loaders.load_kube_config(path, client_configuration=configuration, persist_config=False)
    except (config.ConfigException, yaml.YAMLError, OSError) as error:
        where = settings.kubeconfig or "the default kubeconfig"
        raise InvalidInput(f"no cluster is configured in {where}: {error}", code="invalid_setting") from None
    configuration.retries = 1  # Enough for a pooled connection that the server has closed.
    configuration.connection_pool_maxsize = CALLS_AT_ONCE
    return client.ApiClient(configuration)


@contextmanager
def _translated(kind: Kind, *expected: int) -> Iterator[None]:
    """Swallows the `expected` statuses."""
    try:
        yield
    except urllib3.exceptions.HTTPError as error:
        raise Unavailable(f"the Kubernetes API did not answer: {error}", code="cluster_unavailable") from error
    except ApiException as error:
        if error.status in expected:
            return
        message = _message(error)
        if error.status in (400, 422) or _DENIED.search(message):
            raise StageError(f"Kubernetes refused the {kind.name}: {message}", code="invalid_class") from None
        if error.status == 404 and kind == INFERENCE_SERVICE and "namespaces" not in message:
            raise Unavailable("the cluster has no InferenceService resource", code="kserve_missing") from None
        # This includes any other 403, which an API server that is just starting gives for a moment.
        raise Unavailable(f"Kubernetes answered {error.status}: {message}", code="cluster_unavailable") from None


def _message(error: ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, KeyError, TypeError):
        return str(error.reason)
