"""Can the deployer reach Kubernetes, may it do its work, and would each serving class be accepted?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelyard._domain.errors import ModelyardError
from modelyard._domain.record import Artifact
from modelyard._domain.serving import PredictorSpec, ServingClass
from modelyard_cli.doctor import Finding
from modelyard_deployer.backend import Deployment
from modelyard_deployer.kserve.settings import KServeSettings
from modelyard_deployer.kserve.template import render

if TYPE_CHECKING:
    from modelyard_deployer.kserve.cluster import Cluster

_FIXES = {
    "kserve_missing": "install KServe",
    "cluster_unavailable": "check MODELYARD_KUBECONFIG and MODELYARD_KSERVE_NAMESPACE, and that the API server runs",
}


def check() -> Iterator[Finding]:
    settings = KServeSettings.load()
    if settings.backend != "kserve":
        yield Finding("skipped", "model servers run on this machine")
        return
    if settings.store != "s3":
        yield Finding("failed", "pods cannot read artifacts from a folder", "set MODELYARD_STORE to s3")
    try:
        yield from _findings(settings)
    except ModelyardError as error:
        yield Finding("failed", error.message, _FIXES.get(error.code, "correct MODELYARD_KUBECONFIG"))


def _findings(settings: KServeSettings) -> Iterator[Finding]:
    from modelyard_deployer.kserve.cluster import PERMISSIONS, Cluster

    cluster, namespace = Cluster(settings), settings.kserve_namespace
    needed = [(verb, group, resource) for (group, resource), verbs in PERMISSIONS.items() for verb in verbs]
    if denied := [f"{verb} {resource}" for verb, group, resource in needed if not cluster.may(verb, group, resource)]:
        message = f"in the namespace {namespace}, this account may not {', '.join(denied)}"
        yield Finding("failed", message, "bind it to the chart's deployer role, or correct MODELYARD_KSERVE_NAMESPACE")
        return
    services = cluster.services()["items"]
    yield Finding("ok", f"may manage InferenceServices in {namespace}, and has {len(services)} there")
    if unseen := [service["metadata"]["name"] for service in services if not service.get("status")]:
        yield Finding("warning", f"KServe has not taken up {', '.join(unseen)}", "check that its controller runs")
    for name, serving_class in settings.serving_classes.items():
        yield _try_class(cluster, settings, name, serving_class)


def _try_class(cluster: "Cluster", settings: KServeSettings, name: str, serving_class: ServingClass) -> Finding:
    spec = PredictorSpec(submission_id="doctor_v1", generation=1, name="doctor")
    artifact = Artifact(uri="s3://example/", scheme="w8", engine="vllm", bytes=0)
    try:
        cluster.create(render(Deployment(spec, artifact, name, serving_class, 1), settings), dry_run=True)
    except ModelyardError as error:
        if error.code != "invalid_class":
            raise
        return Finding("failed", f"class {name}: {error.message}", "correct the class in MODELYARD_SERVING_CLASSES")
    gpus, budget, fix = serving_class.gpus or 0, settings.gpu_budget, "raise MODELYARD_GPU_BUDGET"
    if budget is not None and gpus > budget:
        return Finding("failed", f"class {name} needs {gpus} GPUs, and the budget is {budget}", fix)
    if budget is not None and 2 * gpus > budget:
        return Finding("warning", f"class {name} leaves no GPUs for a profiler twin, so it gets no profile", fix)
    return Finding("ok", f"Kubernetes accepts class {name}")
