"""What all back ends promise, with real predictors."""

import asyncio
from contextlib import ExitStack
from unittest.mock import Mock

import httpx
import pytest

from modelyard import InvalidInput
from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._runtime.processes import marked
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from modelyard._store.manifest import Manifest
from modelyard._worker import StageError
from modelyard._worker.lease import Lease, LeaseLost
from modelyard_deployer.cluster.backend import ClusterBackend
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.probe import Probe
from modelyard_deployer.settings import DeployerSettings
from tests.cluster.artifacts import put, read
from tests.cluster.chart import SECRETS, install_beside
from tests.cluster.controller import Controller, Kubelet, running_controller
from tests.cluster.deployments import deployer_settings, deployment_of

LOCAL = {"predictor_key": SECRETS["predictor-key"], "memory_budget": 2**40}
ON_A_CLUSTER = [pytest.mark.xdist_group("kubernetes"), pytest.mark.slow]


@pytest.fixture(params=["local", *(pytest.param(name, marks=ON_A_CLUSTER) for name in ("kubernetes", "kserve"))])
async def open_backend(request, minio, tiny_artifact, tmp_path):
    """Each call is another deployer of the same installation."""
    manifest = Manifest.model_validate_json((tiny_artifact / MANIFEST_NAME).read_bytes())
    open_store(Settings(), "models").upload("tiny-v1", tiny_artifact, manifest)
    with ExitStack() as running:
        if request.param == "local":
            kind, settings = LocalBackend, DeployerSettings(home=tmp_path, **LOCAL)
        else:
            cluster, stand_in = ("kserve", Controller) if request.param == "kserve" else ("controlled", Kubelet)
            release = install_beside(minio, request.getfixturevalue(cluster), {"backend": request.param})
            running.enter_context(running_controller(release, tmp_path, stand_in))
            kind, settings = ClusterBackend, deployer_settings(release, tmp_path)
        yield lambda: kind(settings)
        for server in await kind(settings).servers():
            await kind(settings).remove(server.name)


async def start(backend, deployment) -> str:
    await backend.create(deployment)
    url = await backend.wait_ready(deployment)
    await Probe(Settings(**LOCAL).predictor_key).confirm(url, deployment.spec)
    return url


async def running(backend) -> list[tuple[str, int]]:
    return sorted((server.name, server.generation) for server in await backend.servers())


async def test_a_server_is_started_once_adopted_replaced_and_removed(open_backend):
    backend, first = open_backend(), deployment_of()
    await backend.remove(first.name)

    await backend.create(first)
    [server] = await backend.servers()
    assert (server.name, server.generation, server.demand["GPUs"]) == ("tiny-v1", 1, 0)
    url = await start(backend, first)
    successor = open_backend()
    assert await start(successor, first) == url

    url = await start(successor, deployment_of(generation=2))
    assert await running(backend) == [("tiny-v1", 2)]

    await backend.remove(first.name)
    assert await running(successor) == []
    with pytest.raises(httpx.ConnectError):
        await asyncio.to_thread(httpx.get, f"{url}/healthz")


async def test_nothing_is_started_replaced_or_removed_under_a_lease_that_has_run_out(open_backend):
    backend, lost = open_backend(), Lease(Mock(), "never taken", 15)
    await backend.create(deployment_of())

    for change in (
        backend.create(deployment_of(twin=True), lost),
        backend.create(deployment_of(generation=2), lost),
        backend.remove("tiny-v1", lost),
    ):
        with pytest.raises(LeaseLost):
            await change

    assert [(server.name, server.generation, server.alive) for server in await backend.servers()] == [
        ("tiny-v1", 1, True)
    ]


async def test_a_model_serves_on_when_its_twin_is_removed(open_backend):
    backend, model, twin = open_backend(), deployment_of(), deployment_of(twin=True)
    url, twin_url = await asyncio.gather(start(backend, model), start(backend, twin))
    assert url != twin_url

    await backend.remove(twin.name)

    assert await running(backend) == [("tiny-v1", 1)]
    assert await start(backend, model) == url


@pytest.mark.parametrize(
    ("stored", "code", "words"),
    [
        ({"prefix": "elsewhere/tiny-v1"}, "artifact_missing", r"no complete artifact at s3://\S+/elsewhere/tiny-v1/"),
        ({"manifest_sha256": "0" * 64}, "artifact_damaged", "manifest"),
    ],
)
async def test_an_artifact_that_is_not_the_recorded_one_fails_with_its_own_code(open_backend, stored, code, words):
    with pytest.raises(StageError, match=words) as caught:
        await start(open_backend(), deployment_of(stored=stored))

    assert caught.value.code == code


@pytest.mark.parametrize("open_backend", ["local"], indirect=True)
async def test_a_local_predictor_serves_from_s3_with_no_credentials_and_leaves_no_copy(open_backend, tmp_path):
    backend = open_backend()
    await start(backend, deployment_of())

    processes = marked("MODELYARD_SERVER", str(tmp_path / "run" / "servers" / "tiny-v1.json"))
    assert processes
    assert [name for process in processes for name in process.environ() if name.startswith("AWS_")] == []
    assert list(tmp_path.glob("cache/models/*"))
    await backend.remove("tiny-v1")
    assert list(tmp_path.glob("cache/models/*")) == []


async def test_a_model_that_can_never_be_served_is_the_submitters_fault(open_backend, tiny_artifact, tmp_path):
    files = read(tiny_artifact) | {"chat_template.jinja": b"{% broken"}
    put(open_store(Settings(), "models"), "broken-v1", tmp_path / "broken", files)

    with pytest.raises(InvalidInput, match="template") as caught:
        await start(open_backend(), deployment_of("broken_v1"))

    assert caught.value.code == "unservable"
