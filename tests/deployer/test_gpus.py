"""GPUs from a scripted inventory. The predictors only sleep, and their environment shows what they were given."""

import json

import pytest

from modelyard import Unavailable
from modelyard._domain.serving import Served
from modelyard._runtime.gpus import visible_gpus
from modelyard._runtime.processes import marked, stop
from modelyard_deployer import gpu_needs, local
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.settings import DeployerSettings
from modelyard_deployer.usage import usage
from tests.cluster.deployments import deployment_of
from tests.support.waiting import until

GIB = 2**30
SMOL = {"weight_bytes": 170_000_000, "kv_bytes_per_token": 23_040, "context_tokens": 8192}
LLAMA_8B = {"weight_bytes": 9_500_000_000, "kv_bytes_per_token": 131_072, "context_tokens": 131_072}


class Machine:
    def __init__(self, home, **settings):
        self.settings = DeployerSettings(**{"home": home, "vllm_program": "vllm", "memory_budget": 2**40} | settings)
        self.backend = LocalBackend(self.settings)

    async def obstacle(self, deployment, **options):
        return self.backend.obstacle(deployment, await self.backend.servers(), **options)

    async def start(self, deployment, **options):
        """The GPUs that it is shown, and its spec."""
        if not options:
            assert await self.obstacle(deployment) is None
        await self.backend.create(deployment, **options)
        entry = self.settings.home / "run/servers" / f"{deployment.name}.json"
        [process] = until(lambda: marked("MODELYARD_SERVER", str(entry)))
        env = process.environ()
        return env.get("CUDA_VISIBLE_DEVICES"), json.loads(env["MODELYARD_PREDICTOR_SPEC"])


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELYARD_STACK", str(tmp_path))
    monkeypatch.setattr(local, "_PREDICTOR", ["sleep", "600"])
    yield Machine(tmp_path)
    stop(marked("MODELYARD_STACK", str(tmp_path)), grace_seconds=0)


def model(number, stored=SMOL, twin=False, **serving_class):
    return deployment_of(f"m_v{number}", serving_class=serving_class, twin=twin, stored=stored)


@pytest.mark.parametrize(
    ("visible", "ids"),
    [("2, 0", ["2", "0"]), ("", []), ("-1", []), ("1,7,0", ["1"]), ("0,0", ["0"]), ("GPU-2", ["GPU-2"])],
)
def test_only_gpus_that_cuda_would_show_are_counted(script_gpus, monkeypatch, visible, ids):
    script_gpus(24, 24, 24)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert visible_gpus() == [(id, 24 * GIB, 24 * GIB) for id in ids]


@pytest.mark.parametrize("gib", [6, 8, 24, 80])
async def test_with_no_settings_a_model_and_its_twin_share_one_gpu(machine, script_gpus, gib):
    script_gpus(gib)
    started = [await machine.start(model(1, twin=twin)) for twin in (False, True)]
    assert [shown for shown, _ in started] == ["0", "0"]
    assert sum(spec["gpu_fraction"] * gib * GIB + gpu_needs.CONTEXT_BYTES for _, spec in started) <= 0.95 * gib * GIB
    assert all(spec["gpu_cache_bytes"] > 8192 * 23_040 for _, spec in started)


async def test_models_spread_over_the_gpus_are_counted_and_keep_theirs_across_restarts(machine, script_gpus, tmp_path):
    script_gpus(40, 40)
    started = [await machine.start(model(number, LLAMA_8B)) for number in (1, 2, 3, 4)]
    assert [shown for shown, _ in started] == ["0", "1", "0", "1"]
    assert await machine.obstacle(model(5)) == "it needs 9% of a GPU, and 0% of GPU 0 is free"

    restarted = Machine(tmp_path)
    found = await usage(restarted.backend)
    assert (found.gpus.reserved, found.gpus.limit) == (2, 2)
    assert sorted((each.name, each.gpus, *each.devices) for each in found.servers)[1] == ("m-v2", 0.5, "1")
    for name in ("m-v1", "m-v3"):
        await restarted.backend.remove(name)
    served = Served(engine="vllm", context_tokens=50_000).applied_to(model(2, LLAMA_8B).artifact)
    assert await restarted.start(model(2, served.model_dump()), replace=True) == started[1]


async def test_whole_gpus_are_shared_with_nobody(machine, script_gpus):
    script_gpus(24, 24, 24)
    assert (await machine.start(model(1)))[0] == "0"
    shown, spec = await machine.start(model(2, gpus=2))
    assert (shown, spec["tensor_parallel"], spec["gpu_fraction"], spec["gpu_cache_bytes"]) == ("1,2", 2, 0.92, None)
    assert await machine.obstacle(model(3, gpus=1)) == "it needs 1 GPUs, and 0 of 3 are free"
    assert (await machine.start(model(4)))[0] == "0"


@pytest.mark.parametrize(
    ("deployment", "settings"),
    [
        (model(1, gpus=0), {}),
        (model(1, engine="llama.cpp"), {}),
        (model(1, engine="transformers"), {}),
        (model(1), {"vllm_program": None}),
        (model(1, SMOL | {"weight_bytes": 30 * GIB}), {}),
    ],
)
async def test_a_server_that_is_counted_no_gpu_sees_none(
    machine, script_gpus, tmp_path, monkeypatch, deployment, settings
):
    script_gpus(24)
    monkeypatch.setattr(gpu_needs, "torch_has_cuda", lambda: False)
    monkeypatch.setattr(gpu_needs, "find_vllm", lambda *_: None)
    assert (await Machine(tmp_path, **settings).start(deployment))[0] == ""


async def test_transformers_takes_a_share_where_its_torch_has_cuda(machine, script_gpus, monkeypatch):
    script_gpus(24)
    monkeypatch.setattr(gpu_needs, "torch_has_cuda", lambda: True)
    assert (await machine.start(model(1, engine="transformers")))[0] == "0"


async def test_a_class_that_names_its_gpus_gets_one_of_those(machine, script_gpus):
    script_gpus(24, 24, 24)
    assert (await machine.start(model(1, env={"CUDA_VISIBLE_DEVICES": "2"})))[0] == "2"


async def test_a_model_goes_to_a_gpu_that_is_large_enough(machine, script_gpus):
    script_gpus(8, 24)
    shown, spec = await machine.start(model(1, LLAMA_8B))
    assert (shown, 80_000 < spec["gpu_cache_bytes"] / 131_072 < 131_072) == ("1", True)
    assert "needs 100% of a GPU" in await machine.obstacle(model(1, LLAMA_8B, twin=True), lasting=True)


@pytest.mark.parametrize("gpus", [None, 1])
async def test_a_model_waits_for_another_programs_memory_and_a_twin_does_not(machine, script_gpus, gpus):
    script_gpus((24, 1))
    assert "other programs leave 1 GiB" in await machine.obstacle(model(1, gpus=gpus))
    assert await machine.obstacle(model(1, gpus=gpus), lasting=True) is None
    assert await machine.obstacle(model(1, gpus=gpus, twin=True), lasting=True)
    with pytest.raises(Unavailable, match="no room"):
        await machine.backend.create(model(1, gpus=gpus))
    script_gpus((24, 3))
    _, spec = await machine.start(model(1, gpus=gpus))
    assert spec["gpu_fraction"] * 24 * GIB + gpu_needs.CONTEXT_BYTES <= 3 * GIB


async def test_a_classs_own_fraction_is_what_is_reserved(machine, script_gpus):
    script_gpus(24)
    _, spec = await machine.start(model(1, engine_args=["--gpu-memory-utilization", "0.6"]))
    assert (spec["gpu_fraction"], spec["gpu_cache_bytes"]) == (0.6, None)
    assert "33% of GPU 0 is free" in await machine.obstacle(model(2, engine_args=["--gpu-memory-utilization=0.6"]))


async def test_a_model_queues_for_a_gpu_and_takes_the_one_that_comes_free(site, script_gpus):
    script_gpus(24)
    site.start(serving_classes={"default": {"gpus": 1, "engine": "llama.cpp"}})
    first = await site.yard.settled(await site.yard.submit(profile=False), "deployed")
    second = await site.yard.until(await site.yard.submit(profile=False), lambda record: record.waiting)
    assert second.waiting.reason == "waiting for capacity: it needs 1 GPUs, and 0 of 1 are free"
    await site.yard.ask(first.id, "deactivate")
    await site.yard.settled(second.id, "deployed")
    assert [server.devices for server in await site.backend.servers()] == [["0"]]


def test_the_record_says_once_how_much_of_the_context_is_served():
    artifact = model(1).artifact
    for tokens, notes in ((4096, 1), (2048, 1), (8192, 0)):
        artifact = Served(engine="vllm", context_tokens=tokens).applied_to(artifact)
        assert (artifact.usable_context_tokens, artifact.context_tokens) == (tokens, 8192)
        assert [f"{tokens} of its 8192 tokens" in note for note in artifact.notes] == [True] * notes
