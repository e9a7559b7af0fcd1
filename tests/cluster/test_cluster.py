"""The kubernetes and kserve back ends against a real API server, under the role that the chart ships."""

import asyncio

import pytest

from modelyard import InvalidInput, Unavailable
from modelyard._worker import StageError
from modelyard_deployer.cluster.api import INFERENCE_SERVICE, Cluster
from modelyard_deployer.cluster.backend import ClusterBackend
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import render
from modelyard_deployer.cluster.workloads import open_workloads
from modelyard_deployer.orphans import OrphanSweep
from tests.cluster.chart import Release
from tests.cluster.containers import diagnose
from tests.cluster.controller import Controller, container_status, local_environment, running_controller
from tests.cluster.deployments import deployer_settings, deployment_of
from tests.cluster.relay import Relay
from tests.support.kubernetes import path_of
from tests.support.waiting import eventually, until

MERGE = {"Content-Type": "application/merge-patch+json"}
# As KServe writes it where its ingress has TLS.
READY = {"conditions": [{"type": "Ready", "status": "True"}], "address": {"url": "https://in"}, "url": "https://out"}


@pytest.fixture(params=["kserve", pytest.param("kubernetes", marks=pytest.mark.slow)])
def release(request, kubernetes):
    if request.param == "kserve":
        kubernetes.install_kserve()
    return Release.install(kubernetes, {"backend": request.param, "gpuBudget": 8})


def only(backend):
    return pytest.mark.parametrize("release", [backend], indirect=True)


@pytest.fixture
def backend(release, tmp_path):
    return ClusterBackend(deployer_settings(release, tmp_path))


def patch_service(release, part: str, changes: dict):
    path = path_of(*release.kind, release.namespace, f"tiny-v1/{part}")
    release.cluster.http.patch(path, json=changes, headers=MERGE).raise_for_status()


def make_ready(release) -> str:
    """Gives the URL that it is then reached at."""
    if release.backend == "kserve":
        patch_service(release, "status", {"status": READY})
        return "http://in"
    patch_service(release, "status", {"status": {"replicas": 1, "readyReplicas": 1}})
    return f"http://{release.get('v1', 'Service', 'tiny-v1')['spec']['clusterIP']}:8080"


def refuse(release, operation: str, validation: dict):
    """As an admission webhook would."""
    groups = ["serving.kserve.io", "apps"]
    rule = {"apiGroups": groups, "apiVersions": ["*"], "operations": [operation], "resources": ["*"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": release.namespace}}
    policy = {"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": [validation]}
    binding = {"policyName": release.namespace, "validationActions": ["Deny"]}
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": release.namespace}}
    release.cluster.apply({**common, "kind": "ValidatingAdmissionPolicy", "spec": policy})
    release.cluster.apply({**common, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding})


def waiting(reason: str, message: str) -> dict:
    return container_status(state={"waiting": {"reason": reason, "message": message}})


@pytest.mark.slow
async def test_the_budget_counts_the_gpus_of_every_replica(backend):
    big = deployment_of(serving_class={"gpus": 4}, serving={"replicas": 2})

    await backend.create(big)

    assert (backend.capacity(), backend.obstacle(big, [])) == ({"GPUs": 8}, None)
    assert backend.obstacle(big, await backend.servers()) == "it needs 8 GPUs, and 0 of 8 are free"


@pytest.mark.parametrize("resources", [{"requests": {"cpu": 2, "memory": "4Gi"}}, {"limits": {"cpu": "500m"}}])
async def test_a_class_gives_a_valid_pod_under_kserves_default_resources(release, backend, tmp_path, resources):
    await backend.create(deployment_of(serving_class={"resources": resources}))
    controller = Controller(release, tmp_path)
    controller.pod_status = {"phase": "Pending"}

    controller.reconcile()

    given = release.get("v1", "Pod", "tiny-v1")["spec"]["containers"][0]["resources"]
    assert given["requests"]["cpu"] == given["limits"]["cpu"]


async def test_a_misspelt_field_in_a_class_is_refused_by_name(backend):
    with pytest.raises(StageError, match=r'unknown field "spec\.[a-z.]+\.priorityClass"'):
        await backend.create(deployment_of(serving_class={"pod": {"priorityClass": "high"}}))

    assert await backend.servers() == []


def test_a_refusal_at_admission_is_not_taken_for_an_outage(release, tmp_path):
    settings = deployer_settings(release, tmp_path)
    cluster, service = Cluster(settings), render(deployment_of(), settings)
    kind = open_workloads(cluster, settings).kind
    refuse(release, "CREATE", {"expression": "false", "reason": "Forbidden", "message": "not today"})

    with pytest.raises(StageError, match="not today"):
        until(lambda: not cluster.create(kind, service, dry_run=True))


async def test_a_service_of_another_installation_is_left_alone(release, backend, tmp_path):
    theirs = render(deployment_of(), deployer_settings(release, tmp_path, installation="other"))
    stored = release.cluster.apply(theirs).json()

    assert await backend.servers() == []
    await backend.remove("tiny-v1")
    with pytest.raises(StageError, match="not ours"):
        await backend.create(deployment_of(generation=2))

    assert [each["metadata"] for each in release.workloads()] == [stored["metadata"]]


@pytest.mark.parametrize(
    ("code", "words", "status"),
    [
        ("image_pull", "manifest unknown", waiting("ImagePullBackOff", "manifest unknown")),
        ("container_config", 'secret "s3" not found', waiting("CreateContainerConfigError", 'secret "s3" not found')),
        ("out_of_memory", "memory", container_status(state={"terminated": {"exitCode": 137, "reason": "OOMKilled"}})),
        (
            "evicted",
            "ephemeral-storage",
            {"phase": "Failed", "reason": "Evicted", "message": "low on ephemeral-storage"},
        ),
        (
            "unschedulable",
            "Insufficient nvidia.com/gpu",
            {"conditions": [{"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}]},
        ),
    ],
)
async def test_a_pod_that_will_not_start_fails_with_its_real_reason(release, backend, tmp_path, code, words, status):
    deployment = deployment_of(
        serving_class={"schedule_seconds": 0.001 if code in ("unschedulable", "image_pull") else 600}
    )
    with running_controller(release, tmp_path) as controller:
        controller.pod_status = status
        await backend.create(deployment)
        until(lambda: release.workloads()[0].get("status"))

        with pytest.raises(StageError, match=words) as caught:
            await backend.wait_ready(deployment)

    assert caught.value.code == code


async def test_one_failed_pull_is_sat_out(release, backend, tmp_path, monkeypatch):
    deployment, controller = deployment_of(), Controller(release, tmp_path)
    controller.pod_status = waiting("ImagePullBackOff", "pull QPS exceeded")
    await backend.create(deployment)
    controller.reconcile()
    monkeypatch.setattr(Cluster, "wait_for_change", lambda *_: make_ready(release))

    assert await backend.wait_ready(deployment) == make_ready(release)


async def test_without_a_controller_the_wait_ends_and_says_so(backend):
    deployment = deployment_of(serving_class={"schedule_seconds": 0.001})
    await backend.create(deployment)

    with pytest.raises(StageError, match=r"check that the (KServe|Deployment) controller runs"):
        await backend.wait_ready(deployment)


async def test_a_deleted_service_holds_its_gpus_until_it_is_gone(release, backend):
    deployment = deployment_of(serving_class={"gpus": 2})
    await backend.create(deployment)

    removal = asyncio.create_task(backend.remove(deployment.name))
    with pytest.raises(Unavailable, match="deleted while it was starting"):
        await backend.wait_ready(deployment)
    [server] = await backend.servers()
    assert (server.alive, server.demand, removal.done()) == (False, {"GPUs": 2}, False)

    patch_service(release, "", {"metadata": {"finalizers": None}})
    await removal
    assert release.workloads() == []


async def test_an_orphan_that_will_not_go_does_not_shield_the_next(release, backend, yard):
    """There is no garbage collector here, so no deletion ever ends."""
    sweep = OrphanSweep(yard.bus, backend, ClusterSettings(stop_seconds=0.25))

    async def all_are_being_deleted():
        await sweep.run()
        return not any(server.alive for server in await backend.servers())

    for submission_id in ("stuck_v1", "later_v1"):
        await backend.create(deployment_of(submission_id))
        await eventually(all_are_being_deleted)

    assert ["deletionTimestamp" in service["metadata"] for service in release.workloads()] == [True, True]


async def test_the_wait_outlasts_an_outage_that_other_calls_give_up_on(release, tmp_path):
    deployment = deployment_of()
    async with Relay(release.cluster.port) as relay:
        backend = ClusterBackend(deployer_settings(release, tmp_path, relay.port, kserve_outage_seconds=0))
        await backend.create(deployment)
        wait = asyncio.create_task(backend.wait_ready(deployment))
        await backend.servers()

        relay.cut()
        await asyncio.to_thread(until, lambda: relay.refused >= 4)
        with pytest.raises(Unavailable, match="Kubernetes API did not answer"):
            await backend.servers()
        url = make_ready(release)
        relay.is_cut = False

        assert await wait == url


async def test_a_short_outage_does_not_fail_a_call(release, tmp_path):
    async with Relay(release.cluster.port) as relay:
        backend = ClusterBackend(deployer_settings(release, tmp_path, relay.port))
        relay.cut()
        creation = asyncio.create_task(backend.create(deployment_of()))
        await asyncio.to_thread(until, lambda: relay.refused >= 3)
        relay.is_cut = False

        await creation

    assert len(release.workloads()) == 1


@only("kserve")
def test_an_expired_watch_is_a_reason_to_look_again(release, tmp_path):
    path = path_of(*release.kind, release.namespace)
    expired = release.cluster.http.get(path, params={"watch": True, "resourceVersion": 1, "timeoutSeconds": 60})
    assert expired.json()["object"]["code"] == 410

    Cluster(deployer_settings(release, tmp_path)).wait_for_change(INFERENCE_SERVICE, "tiny-v1", "1", seconds=3600)


@pytest.mark.parametrize(("store", "words"), [("folder", "store = s3"), ("s3", "no-such-file")])
def test_settings_that_cannot_work_are_refused_at_the_start(tmp_path, store, words):
    with pytest.raises(InvalidInput, match=words):
        ClusterBackend(ClusterSettings(store=store, kubeconfig=tmp_path / "no-such-file"))


@pytest.mark.parametrize("backend", ["kserve", pytest.param("kubernetes", marks=pytest.mark.slow)])
def test_the_doctor_names_bad_classes_and_missing_rights(kserve, tmp_path, backend):
    classes = {"huge": {"gpus": 16}, "tight": {"gpus": 8}, "typo": {"tolerations": [{"efect": "NoSchedule"}]}}
    release = Release.install(kserve, {"backend": backend, "gpuBudget": 8, "servingClasses": classes})
    env = release.environment(release.container("deployer")) | local_environment(tmp_path, 0)

    huge, tight, typo = diagnose(env | {"MODELYARD_KUBECONFIG": str(release.kubeconfig(tmp_path))}, "cluster")
    [denied] = diagnose(env | {"MODELYARD_KUBECONFIG": str(release.kubeconfig(tmp_path, "gateway"))}, "cluster")

    assert (huge["outcome"], tight["outcome"], typo["outcome"]) == ("failed", "warning", "failed")
    assert "MODELYARD_GPU_BUDGET" in huge["fix"]
    assert "efect" in typo["message"]
    assert f"may not list {release.kind[1].lower()}s" in denied["message"]
    assert release.workloads() == []


@only("kserve")
@pytest.mark.parametrize(
    ("recorded", "accepted"),
    [("RawDeployment", "RawDeployment"), ("Standard", "Standard"), ("RawDeployment", "Standard")],
    ids=["0.15", "0.16", "upgraded"],
)
async def test_kserves_check_of_the_deployment_mode_does_not_hold_up_a_removal(release, backend, recorded, accepted):
    await backend.create(deployment_of())
    patch_service(release, "status", {"status": {"deploymentMode": recorded}})
    message = f"update rejected: deploymentMode cannot be changed from '{accepted}' to another"
    annotation = "object.metadata.annotations['serving.kserve.io/deploymentMode']"
    refuse(release, "UPDATE", {"expression": f"{annotation} == '{accepted}'", "message": message})

    def is_accepted(metadata, **params):
        path = path_of(*release.kind, release.namespace, "tiny-v1")
        return release.cluster.http.patch(path, json={"metadata": metadata}, params=params, headers=MERGE).is_success

    until(lambda: not is_accepted({"annotations": {"serving.kserve.io/deploymentMode": "Other"}}, dryRun="All"))
    removal = asyncio.create_task(backend.remove("tiny-v1"))
    await asyncio.to_thread(until, lambda: "deletionTimestamp" in release.workloads()[0]["metadata"])
    await asyncio.to_thread(until, lambda: is_accepted({"finalizers": None}))
    await removal
    assert release.workloads() == []


@only("kubernetes")
async def test_a_lost_service_is_made_again_and_a_strangers_is_left_alone(release, backend):
    path = path_of("v1", "Service", release.namespace, "tiny-v1")
    await backend.create(deployment_of())
    release.cluster.http.delete(path)
    assert [server.alive for server in await backend.servers()] == [False]
    await backend.create(deployment_of())
    assert [server.alive for server in await backend.servers()] == [True]
    assert make_ready(release) == await backend.wait_ready(deployment_of())

    metadata = {"name": "other-v1", "namespace": release.namespace}
    release.cluster.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}}
    )
    with pytest.raises(StageError, match="a Service named other-v1 exists, and is not ours"):
        await backend.create(deployment_of("other_v1"))
