"""Can the deployer reach Kubernetes, may it do its work, and would each serving class be accepted?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelyard._domain.errors import ModelyardError
from modelyard._domain.record import Artifact
from modelyard._domain.serving import PredictorSpec, ServingClass
from modelyard_cli.doctor import Finding
from modelyard_deployer.backend import Deployment
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import render

if TYPE_CHECKING:
    from modelyard_deployer.cluster.api import Cluster, Kind

_FIXES = {
    "kserve_missing": "install KServe, or set the back end to kubernetes",
    "cluster_unavailable": "check MODELYARD_KUBECONFIG and MODELYARD_KSERVE_NAMESPACE, and that the API server runs",
}


def check() -> Iterator[Finding]:
    settings = ClusterSettings.load()
    if settings.backend == "local":
        yield Finding("skipped", "model servers run on this machine")
        return
    if settings.store != "s3":
        yield Finding("failed", "pods cannot read artifacts from a folder", "set MODELYARD_STORE to s3")
    try:
        yield from _findings(settings)
    except ModelyardError as error:
        yield Finding("failed", error.message, _FIXES.get(error.code, "correct MODELYARD_KUBECONFIG"))


def _findings(settings: ClusterSettings) -> Iterator[Finding]:
    from modelyard_deployer.cluster.api import CONFIG_MAP, Cluster
    from modelyard_deployer.cluster.workloads import open_workloads

    cluster, namespace, owner = Cluster(settings), settings.kserve_namespace, settings.owner_config_map
    workloads = open_workloads(cluster, settings)
    needed = [(verb, kind) for kind, verbs in workloads.permissions.items() for verb in verbs]
    asked = [
        (verb, kind, owner if kind == CONFIG_MAP else None) for verb, kind in needed if kind != CONFIG_MAP or owner
    ]
    if denied := [f"{verb} {kind.plural}" for verb, kind, name in asked if not cluster.may(verb, kind, name)]:
        message = f"in the namespace {namespace}, this account may not {', '.join(denied)}"
        yield Finding("failed", message, "bind it to the chart's deployer role, or correct MODELYARD_KSERVE_NAMESPACE")
        return
    found = cluster.list(workloads.kind)["items"]
    yield Finding("ok", f"may manage {workloads.kind.name}s in {namespace}, and has {len(found)} there")
    if unseen := [workload["metadata"]["name"] for workload in found if not workload.get("status")]:
        message = f"nothing has taken up {', '.join(unseen)}"
        yield Finding("warning", message, f"check that the controller of {workloads.kind.name}s runs")
    for name, serving_class in settings.serving_classes.items():
        yield _try_class(cluster, workloads.kind, settings, name, serving_class)


def _try_class(
    cluster: "Cluster", kind: "Kind", settings: ClusterSettings, name: str, serving_class: ServingClass
) -> Finding:
    spec = PredictorSpec(submission_id="doctor_v1", generation=1, name="doctor")
    artifact = Artifact(uri="s3://example/", scheme="w8", engine="vllm", bytes=0)
    try:
        cluster.create(kind, render(Deployment(spec, artifact, serving_class, 1), settings), dry_run=True)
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
