"""Renders an InferenceService. It is built as data, so that no text can change its structure."""

import hashlib
import json
import math
from typing import Any

from modelyard._domain.serving import PredictorSpec, ServingClass
from modelyard_deployer.backend import Deployment
from modelyard_deployer.kserve.settings import KServeSettings

Resource = dict[str, Any]

GROUP, VERSION, PLURAL = "serving.kserve.io", "v1beta1", "inferenceservices"
INSTALLATION_LABEL = "modelyard/installation"
SERVER_LABEL = "modelyard/server"
GENERATION_LABEL = "modelyard/generation"
GPUS_LABEL = "modelyard/gpus"

_PORT = 8080
_HOME = "/var/lib/modelyard"
_PROBE_SECONDS = 2
_LONGEST_HOST_NAME = 63


def resource_name(server: str, namespace: str) -> str:
    room = _LONGEST_HOST_NAME - len(f"-predictor-{namespace}")
    if len(server) <= room:
        return server
    digest = hashlib.sha256(server.encode()).hexdigest()[:8]
    return f"{server[: room - len(digest) - 1].rstrip('-')}-{digest}"


def gpus_of(deployment: Deployment) -> int:
    return (deployment.serving_class.gpus or 0) * deployment.replicas


def render(deployment: Deployment, settings: KServeSettings) -> Resource:
    labels = {
        "app.kubernetes.io/managed-by": "modelyard",
        INSTALLATION_LABEL: settings.installation,
        SERVER_LABEL: deployment.name,
        GENERATION_LABEL: str(deployment.spec.generation),
    }
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "InferenceService",
        "metadata": {
            "name": resource_name(deployment.name, settings.kserve_namespace),
            "namespace": settings.kserve_namespace,
            "labels": {
                **labels,
                GPUS_LABEL: str(gpus_of(deployment)),
                # No ingress: callers come through the gateway.
                "networking.kserve.io/visibility": "cluster-local",
            },
            "annotations": {
                # Plain Deployments, with no Knative. KServe 0.16 calls this Standard, and takes either name.
                "serving.kserve.io/deploymentMode": "RawDeployment",
                "modelyard/artifact": deployment.artifact.uri,
            },
        },
        "spec": {"predictor": _merged(_pod(deployment, settings, labels), deployment.serving_class.pod)},
    }


def _pod(deployment: Deployment, settings: KServeSettings, labels: dict[str, str]) -> Resource:
    serving_class = deployment.serving_class
    return _without_blanks(
        minReplicas=deployment.replicas,
        maxReplicas=deployment.replicas,
        labels=labels,
        serviceAccountName=serving_class.service_account or settings.predictor_service_account,
        automountServiceAccountToken=False,
        # A Service named modelyard would otherwise set MODELYARD_PORT.
        enableServiceLinks=False,
        nodeSelector=serving_class.node_selector,
        tolerations=serving_class.tolerations,
        terminationGracePeriodSeconds=math.ceil(settings.stop_seconds),
        securityContext={"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        containers=[_container(deployment, settings)],
        volumes=[
            {"name": "home", "emptyDir": {}},
            {"name": "tmp", "emptyDir": {}},
            # Tensor-parallel workers talk through shared memory, and the default 64 MB is too little.
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
    )


def _container(deployment: Deployment, settings: KServeSettings) -> Resource:
    serving_class = deployment.serving_class
    return _without_blanks(
        name="kserve-container",
        image=serving_class.image or settings.predictor_image,
        command=["modelyard", "service", "predictor"],
        ports=[{"containerPort": _PORT, "protocol": "TCP"}],
        env=_environment(deployment, settings),
        envFrom=[{"secretRef": {"name": settings.predictor_s3_secret}}] if settings.predictor_s3_secret else None,
        resources=_resources(serving_class),
        **_probes(serving_class),
        # Puts the end of the log in the pod's status, where the deployer finds why it crashed.
        terminationMessagePolicy="FallbackToLogsOnError",
        securityContext={
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        volumeMounts=[
            {"name": "home", "mountPath": _HOME},
            {"name": "tmp", "mountPath": "/tmp"},
            {"name": "shm", "mountPath": "/dev/shm"},
        ],
    )


def _resources(serving_class: ServingClass) -> Resource:
    """KServe fills each gap with 1 CPU or 2 GiB, and makes no pod where a request then exceeds its limit."""
    requests, limits = serving_class.resources.get("requests", {}), serving_class.resources.get("limits", {})
    either = {name: amount for name, amount in (requests | limits).items() if name in ("cpu", "memory")}
    gpus = {serving_class.gpu_resource: str(serving_class.gpus)} if serving_class.gpus else {}
    return _without_blanks(requests=either | requests | gpus, limits=either | limits | gpus)


def _environment(deployment: Deployment, settings: KServeSettings) -> list[Resource]:
    values = _without_blanks(
        MODELYARD_PREDICTOR_SPEC=_inert_json(deployment.spec),
        MODELYARD_HOME=_HOME,
        MODELYARD_HOST="0.0.0.0",
        MODELYARD_PORT=str(_PORT),
        MODELYARD_LOG_LEVEL=settings.log_level,
        MODELYARD_STORE="s3",
        MODELYARD_S3_ENDPOINT_URL=settings.s3_endpoint_url,
        MODELYARD_S3_REGION=settings.s3_region,
        MODELYARD_S3_MODEL_BUCKET=settings.s3_model_bucket,
        MODELYARD_S3_REWARD_BUCKET=settings.s3_reward_bucket,
        # CUDA images set it to `all`, which shows a pod that asked for no GPU every one on its node.
        NVIDIA_VISIBLE_DEVICES=None if deployment.serving_class.gpus else "void",
    )
    key = {"secretKeyRef": {"name": settings.predictor_key_secret, "key": "predictor-key"}}
    plain = [{"name": name, "value": value} for name, value in (values | deployment.serving_class.env).items()]
    return [*plain, {"name": "MODELYARD_PREDICTOR_KEY", "valueFrom": key}]


def _inert_json(spec: PredictorSpec) -> str:
    """Kubernetes expands `$(NAME)` in a value, and KServe may run it through Go's `{{ }}` templates.

    In JSON both can occur only inside strings, where an escape means the same to the predictor.
    """
    return json.dumps(spec.model_dump(mode="json")).replace("$", r"\u0024").replace("{{", r"{\u007b")


def _probes(serving_class: ServingClass) -> dict[str, Resource]:
    startup_failures = math.ceil(serving_class.startup_seconds / _PROBE_SECONDS)
    timings = {
        "startup": {"periodSeconds": _PROBE_SECONDS, "failureThreshold": startup_failures},
        "readiness": {"periodSeconds": 5, "failureThreshold": 3},
        # A predictor that does not answer would not drain either.
        "liveness": {"periodSeconds": 10, "failureThreshold": 6, "terminationGracePeriodSeconds": 1},
    }
    check = {"httpGet": {"path": "/healthz", "port": _PORT}, "timeoutSeconds": 5}
    return {f"{kind}Probe": _merged(check, timing) for kind, timing in _merged(timings, serving_class.probes).items()}


def _merged(base: dict[Any, Any], changes: dict[Any, Any]) -> Resource:
    """Tables are merged and lists are joined, so that a class adds to what the predictor needs."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            value = _merged(merged[key], value)
        elif isinstance(value, list) and isinstance(merged.get(key), list):
            value = merged[key] + value
        merged[key] = value
    return merged


def _without_blanks(**fields: Any) -> Resource:
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}
