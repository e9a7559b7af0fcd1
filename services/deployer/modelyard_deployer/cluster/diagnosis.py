"""Reads from a Deployment or an InferenceService, and from its pods, why it will not become ready."""

from modelyard._domain.errors import ModelyardError
from modelyard._runtime.exit_reason import exit_reason
from modelyard._worker import StageError
from modelyard_deployer.cluster.template import Resource
from modelyard_deployer.exits import lasting_fault

# ErrImagePull shows only for a moment, before each back-off.
_IMAGE_FAULTS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_RESTARTS_OF_A_LOOP = 2


def restarts(pod: Resource) -> int:
    return sum(container.get("restartCount", 0) for container in _containers(pod))


def fault(workload: Resource, pods: list[Resource]) -> ModelyardError | None:
    model = (workload.get("status") or {}).get("modelStatus") or {}
    if model.get("transitionStatus") == "InvalidSpec":
        reason = (model.get("lastFailureInfo") or {}).get("message", "it gave no reason")
        return StageError(f"KServe refused the InferenceService: {reason}", code="invalid_class")
    for pod in pods:
        if (status := pod.get("status") or {}).get("reason") == "Evicted":
            return StageError(f"the pod was evicted: {status.get('message')}", code="evicted")
        for container in _containers(pod):
            if not container.get("ready") and (found := _container_fault(container)):
                return found
    return None


def why_unscheduled(workload: Resource, pods: list[Resource]) -> str | None:
    """None once every pod has a node."""
    if refusal := condition(workload, "ReplicaFailure").get("message"):
        return f"a pod was refused ({refusal})"
    if not pods:
        said = condition(workload, "PredictorReady").get("message") or condition(workload, "Ready").get("message")
        controller = "KServe" if workload["kind"] == "InferenceService" else "Deployment"
        advice = f"check that the {controller} controller runs, and the quota of the namespace"
        return f"no pod was created ({said or advice})"
    for pod in pods:
        if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
            return str(scheduled.get("message") or scheduled.get("reason"))
    return None


def _container_fault(container: Resource) -> ModelyardError | None:
    state = container.get("state") or {}
    waiting = state.get("waiting") or {}
    ended = state.get("terminated") or (container.get("lastState") or {}).get("terminated") or {}
    if waiting.get("reason") in _IMAGE_FAULTS:
        message = f"the image {container.get('image')} cannot be pulled: {waiting.get('message')}"
        return StageError(message, code="image_pull")
    if waiting.get("reason") == "CreateContainerConfigError":
        return StageError(f"the container cannot be created: {waiting.get('message')}", code="container_config")
    if ended.get("reason") == "OOMKilled":
        message = "the predictor ran out of memory; use a class with a higher limit, or a smaller scheme"
        return StageError(message, code="out_of_memory")
    log = ended.get("message") or ""
    if lasting := lasting_fault(ended.get("exitCode"), log):
        return lasting
    if waiting.get("reason") == "CrashLoopBackOff" and container.get("restartCount", 0) >= _RESTARTS_OF_A_LOOP:
        message = f"the predictor keeps exiting with status {ended.get('exitCode')}: {exit_reason(log)}"
        return StageError(message, code="crash_loop")
    return None


def _containers(pod: Resource) -> list[Resource]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]


def condition(resource: Resource, kind: str) -> Resource:
    conditions = (resource.get("status") or {}).get("conditions") or []
    return next((condition for condition in conditions if condition.get("type") == kind), {})
