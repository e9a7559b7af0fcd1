"""The few Kubernetes calls that the back end makes, with their errors translated. Every call blocks."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import urllib3
import yaml
from kubernetes import client, config, watch
from kubernetes.client.exceptions import ApiException

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._worker import StageError
from modelyard_deployer.kserve.settings import KServeSettings
from modelyard_deployer.kserve.template import GROUP, INSTALLATION_LABEL, PLURAL, SERVER_LABEL, VERSION, Resource

# All that the deployer's role must allow, by API group and resource.
PERMISSIONS = {(GROUP, PLURAL): ("list", "watch", "create", "delete"), ("", "pods"): ("list",)}

# Each wait holds a thread and a connection, and the default pools have only a few.
CALLS_AT_ONCE = 64

_TIMEOUT = (5, 30)
# How an admission webhook, such as KServe's own, and an admission policy word a refusal. Its status may be 403.
_DENIED = re.compile(r"denied (the )?request")


class Cluster:
    """Sees only what carries this installation's label."""

    def __init__(self, settings: KServeSettings) -> None:
        self._api = _connect(settings)
        self._objects: Any = client.CustomObjectsApi(self._api)
        self._namespace = settings.kserve_namespace
        self._where = (GROUP, VERSION, self._namespace, PLURAL)
        self._ours = f"{INSTALLATION_LABEL}={settings.installation}"

    def services(self, server: str | None = None) -> Resource:
        """A list resource: its `items`, and in its `metadata` the version to watch from."""
        with _translated():
            found: Resource = self._objects.list_namespaced_custom_object(
                *self._where, label_selector=self._selector(server), _request_timeout=_TIMEOUT
            )
        return found

    def pods(self, server: str | None = None) -> list[Resource]:
        with _translated():
            found = client.CoreV1Api(self._api).list_namespaced_pod(
                self._namespace, label_selector=self._selector(server), _request_timeout=_TIMEOUT
            )
        return [self._api.sanitize_for_serialization(pod) for pod in found.items]

    def create(self, service: Resource, *, dry_run: bool = False) -> bool:
        """False if the name is taken. Unlike a patch, this can never change someone else's service."""
        with _translated(409):
            self._objects.create_namespaced_custom_object(
                *self._where,
                service,
                field_manager="modelyard",
                field_validation="Strict",
                dry_run="All" if dry_run else None,
                _request_timeout=_TIMEOUT,
            )
            return True
        return False

    def delete(self, service: Resource) -> None:
        # In the foreground, the service stays listed, and its GPUs stay counted, until its pods are gone.
        options = client.V1DeleteOptions(
            propagation_policy="Foreground", preconditions=client.V1Preconditions(uid=service["metadata"]["uid"])
        )
        with _translated(404, 409):
            self._objects.delete_namespaced_custom_object(
                *self._where, service["metadata"]["name"], body=options, _request_timeout=_TIMEOUT
            )

    def wait_for_change(self, server: str, version: str, seconds: int) -> None:
        """Also returns when the watch has expired, because the caller then lists again anyway."""
        watcher: Any = watch.Watch()  # type: ignore[no-untyped-call]
        events = watcher.stream(
            self._objects.list_namespaced_custom_object,
            *self._where,
            label_selector=self._selector(server),
            resource_version=version,
            timeout_seconds=seconds,
            _request_timeout=_TIMEOUT,
        )
        with _translated(410), closing(events):
            next(events, None)

    def may(self, verb: str, group: str, resource: str) -> bool:
        attributes = client.V1ResourceAttributes(verb=verb, group=group, resource=resource, namespace=self._namespace)
        question = client.V1SelfSubjectAccessReview(
            spec=client.V1SelfSubjectAccessReviewSpec(resource_attributes=attributes)
        )
        with _translated():
            review = client.AuthorizationV1Api(self._api).create_self_subject_access_review(
                question, _request_timeout=_TIMEOUT
            )
        return bool(review.status and review.status.allowed)

    def _selector(self, server: str | None) -> str:
        return f"{self._ours},{SERVER_LABEL}" + (f"={server}" if server else "")


def _connect(settings: KServeSettings) -> Any:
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
def _translated(*expected: int) -> Iterator[None]:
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
            raise StageError(f"Kubernetes refused the InferenceService: {message}", code="invalid_class") from None
        if error.status == 404 and "namespaces" not in message:
            raise Unavailable("the cluster has no InferenceService resource", code="kserve_missing") from None
        # This includes any other 403, which an API server that is just starting gives for a moment.
        raise Unavailable(f"Kubernetes answered {error.status}: {message}", code="cluster_unavailable") from None


def _message(error: ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, KeyError, TypeError):
        return str(error.reason)
