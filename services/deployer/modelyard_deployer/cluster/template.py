"""Renders a model server's pod, and the resources that hold it. They are data, so no text can change their shape."""

import hashlib
import json
import math
from typing import Any

from modelyard._domain.serving import PredictorSpec, ServingClass
from modelyard_deployer import machine
from modelyard_deployer.backend import MEMORY, Deployment
from modelyard_deployer.cluster.settings import ClusterSettings

Resource = dict[str, Any]

INSTALLATION_LABEL = "modelyard/installation"
SERVER_LABEL = "modelyard/server"
GENERATION_LABEL = "modelyard/generation"
GPUS_LABEL = "modelyard/gpus"
# KServe gives the other labels to a Deployment of its own, which the plain back end must not take for one of ours.
PLAIN_LABEL = "modelyard/plain"
MODE_ANNOTATION = "serving.kserve.io/deploymentMode"

_PORT = 8080
_HOME = "/var/lib/modelyard"
_PROBE_SECONDS = 2
_LONGEST_HOST_NAME = 63
_MIB_FOR_A_GPU, _LEAST_LIMIT_MIB = 6144, 2048


def resource_name(server: str, namespace: str) -> str:
    room = _LONGEST_HOST_NAME - len(f"-predictor-{namespace}")
    if len(server) <= room:
        return server
    digest = hashlib.sha256(server.encode()).hexdigest()[:8]
    return f"{server[: room - len(digest) - 1].rstrip('-')}-{digest}"


def gpus_of(deployment: Deployment) -> int:
    return (deployment.serving_class.gpus or 0) * deployment.replicas


def render(deployment: Deployment, settings: ClusterSettings) -> Resource:
    """The resource that stands for the server: a Deployment, or else an InferenceService."""
    is_plain = settings.backend == "kubernetes"
    labels = {
        "app.kubernetes.io/managed-by": "modelyard",
        INSTALLATION_LABEL: settings.installation,
        SERVER_LABEL: deployment.name,
        GENERATION_LABEL: str(deployment.spec.generation),
        **({PLAIN_LABEL: "true"} if is_plain else {}),
    }
    metadata = {
        "name": resource_name(deployment.name, settings.kserve_namespace),
        "namespace": settings.kserve_namespace,
        "labels": {**labels, GPUS_LABEL: str(gpus_of(deployment))},
        "annotations": {"modelyard/artifact": deployment.artifact.uri},
    }
    pod = _pod(deployment, settings, labels, "predictor" if is_plain else "kserve-container")
    pod = _merged(pod, deployment.serving_class.pod)
    if not is_plain:
        return _inference_service(metadata, pod, deployment.replicas)
    about = {field: pod.pop(field) for field in ("labels", "annotations") if field in pod}
    spec = {
        "replicas": deployment.replicas,
        "selector": {"matchLabels": labels},
        # A rolling restart would wait for GPUs that the old pods hold.
        "strategy": {"type": "Recreate"},
        "template": {"metadata": about, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def render_service(workload: Resource) -> Resource:
    """The Service in front of a Deployment."""
    metadata = {field: workload["metadata"][field] for field in ("name", "namespace", "labels")}
    spec = {"selector": workload["spec"]["selector"]["matchLabels"], "ports": [{"name": "http", "port": _PORT}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def _inference_service(metadata: Resource, pod: Resource, replicas: int) -> Resource:
    own = {
        # No ingress: callers come through the gateway.
        "labels": {"networking.kserve.io/visibility": "cluster-local"},
        # Plain Deployments, with no Knative. Later versions call this Standard, and all from 0.15 take this name.
        "annotations": {MODE_ANNOTATION: "RawDeployment"},
    }
    return {
        "apiVersion": "serving.kserve.io/v1beta1",
        "kind": "InferenceService",
        "metadata": _merged(metadata, own),
        "spec": {"predictor": {"minReplicas": replicas, "maxReplicas": replicas, **pod}},
    }


def _pod(deployment: Deployment, settings: ClusterSettings, labels: dict[str, str], container: str) -> Resource:
    serving_class = deployment.serving_class
    return _without_blanks(
        labels=labels,
        serviceAccountName=serving_class.service_account or settings.predictor_service_account,
        automountServiceAccountToken=False,
        # A Service named modelyard would otherwise set MODELYARD_PORT.
        enableServiceLinks=False,
        nodeSelector=serving_class.node_selector,
        tolerations=serving_class.tolerations,
        terminationGracePeriodSeconds=math.ceil(settings.stop_seconds),
        securityContext={"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        containers=[{"name": container, **_container(deployment, settings)}],
        volumes=[
            {"name": "home", "emptyDir": {}},
            {"name": "tmp", "emptyDir": {}},
            # Tensor-parallel workers talk through shared memory, and the default 64 MB is too little.
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
    )


def _container(deployment: Deployment, settings: ClusterSettings) -> Resource:
    serving_class = deployment.serving_class
    return _without_blanks(
        image=serving_class.image or settings.predictor_image,
        command=["modelyard", "service", "predictor"],
        ports=[{"containerPort": _PORT, "protocol": "TCP"}],
        env=_environment(deployment, settings),
        envFrom=[{"secretRef": {"name": settings.predictor_s3_secret}}] if settings.predictor_s3_secret else None,
        resources=_resources(deployment, settings),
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


def _resources(deployment: Deployment, settings: ClusterSettings) -> Resource:
    """No gap is left, as KServe would fill it with 1 CPU or 2 GiB, and make no pod if a request exceeds its limit."""
    serving_class, count = deployment.serving_class, deployment.serving_class.gpus or 0
    requests, limits = serving_class.resources.get("requests", {}), serving_class.resources.get("limits", {})
    either = {name: amount for name, amount in (requests | limits).items() if name in ("cpu", "memory")}
    gpus = {serving_class.gpu_resource: str(count)} if count else {}
    mib = count * _MIB_FOR_A_GPU or int(machine.demand(deployment, settings)[MEMORY])
    # vLLM keeps a core busy for each GPU and two more, and Kubernetes counts a core as two.
    most = {"cpu": str(2 * (count + 2)), "memory": f"{max(4 * mib if count else 2 * mib, _LEAST_LIMIT_MIB)}Mi"}
    least = {"cpu": str(count + 1), "memory": f"{mib}Mi"}
    return {"requests": least | either | requests | gpus, "limits": most | either | limits | gpus}


def _environment(deployment: Deployment, settings: ClusterSettings) -> list[Resource]:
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
