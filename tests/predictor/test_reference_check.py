"""What is served is the model that was submitted, or nothing is."""

import asyncio
import json
import math

import httpx
import pytest

from modelyard._domain.events import ModelReady
from modelyard._domain.names import model_prefix, service_name, twin_name
from modelyard._domain.record import Artifact
from modelyard._domain.reference import Chat, Position, Reference
from modelyard._runtime.processes import marked, stop
from modelyard._store import open_store
from modelyard._store.manifest import Manifest
from modelyard_deployer import machine
from modelyard_deployer.backend import plan
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.service import make_router
from modelyard_deployer.settings import DeployerSettings
from modelyard_predictor.reference_check import distance_limit
from tests.predictor.harness import KEY, artifact_of, copied, running, started
from tests.support.models import WORDS, edit_weights, tiny_model


@pytest.fixture(scope="module")
def overflowing(tmp_path_factory):
    """The same model as a healthy one, but its keys do not fit llama.cpp's 16-bit cache."""

    def rescale(weights):
        for name in weights:
            weights[name] = weights[name] * 2.0 ** (16 * ("k_norm" in name) - 16 * ("q_norm" in name))

    folder = tmp_path_factory.mktemp("overflowing")
    edit_weights(tiny_model(folder / "source", "qwen3"), rescale)
    return artifact_of(folder / "source", folder)


@pytest.fixture
async def deployer(yard, overflowing, monkeypatch, tmp_path):
    async def quantize(job):
        manifest = Manifest.model_validate_json((overflowing / "manifest.json").read_bytes())
        await asyncio.to_thread(open_store(yard.settings, "models").upload, model_prefix(job.id), overflowing, manifest)
        # Large figures, so that the count of memory shows which engine it is for.
        sizes = {"bytes": 2**21, "parameters": 2**20, "serving_bytes": 2**20}
        return ModelReady(artifact=Artifact(uri="file:///a/", scheme="w8", engine=manifest.engine, **sizes))

    monkeypatch.setenv("MODELYARD_ENGINE_THREADS", "1")
    monkeypatch.setenv("MODELYARD_STACK", str(tmp_path))
    classes = {"default": {"engine_args": ["n_batch=64"]}}
    settings = DeployerSettings(home=yard.settings.home, predictor_key=KEY, serving_classes=classes)
    backend = LocalBackend(settings)
    yard.start_workers("quantizer", "checker", "scorer", quantize=quantize)
    yard.start("deployer", make_router(backend, settings).serve)
    yield backend, settings
    stop(marked("MODELYARD_STACK", str(tmp_path)), grace_seconds=0)


async def test_where_llama_cpp_disagrees_transformers_serves_and_the_record_says_why(yard, deployer):
    backend, settings = deployer
    record = await yard.settled(await yard.submit(profile=False), "deployed")
    artifact = record.artifact
    assert (artifact.engine, artifact.serving_bytes) == ("transformers", 4 * 2**20)
    assert artifact.fallback_reason.startswith("llama.cpp gives other next-token probabilities")
    assert artifact.notes == [f"served by transformers, because {artifact.fallback_reason}"]
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60) as http:
        body = {"prompt": "the", "max_tokens": 4, "temperature": 0}
        reply = (await http.post(f"{record.url}/v1/completions", json=body)).json()["choices"][0]["text"]
    assert [word in WORDS for word in reply.split()] == [True] * 4

    (server,) = await backend.servers()
    assert server.demand["MiB of memory"] == 904
    # Healing and the profiler start their servers from these.
    for twin, name in ((False, service_name(record.id)), (True, twin_name(record.id))):
        later = plan(record, settings.serving_classes, twin=twin)
        assert (later.name, later.spec.engine) == (name, "transformers")
        assert machine.demand(later, settings).items() <= server.demand.items()


async def test_an_engine_that_the_class_names_is_not_replaced(yard, deployer):
    deployer[1].serving_classes["default"].engine = "llama.cpp"
    record = await yard.settled(await yard.submit(profile=False), "failed")
    assert (record.failure.kind, record.failure.code) == ("input", "served_model_differs")
    assert "llama.cpp gives other next-token probabilities" in record.failure.message


def test_a_prompt_with_other_ids_than_the_originals_is_not_served(overflowing, tmp_path):
    artifact = copied(overflowing, tmp_path)
    template = artifact / "chat_template.jinja"
    template.write_text(template.read_text().replace("assistant", "model"))
    with started(artifact) as predictor:
        status, words = predictor.exit_reason()
        assert json.loads(predictor.log().splitlines()[-1])["code"] == "served_model_differs"
    assert status == 2
    assert "not the one that the model's own tokenizer writes" in words


def test_what_quantization_costs_is_not_held_against_the_engine(tmp_path):
    artifact = artifact_of(tiny_model(tmp_path / "source"), tmp_path, "w4")
    with running(artifact) as predictor:
        assert predictor.http.get("/engine").json() == {
            "engine": "llama.cpp",
            "fallback_reason": None,
            "context_tokens": 2048,
        }
        assert "compared with the reference" in predictor.log()


@pytest.mark.parametrize(
    ("scheme", "rounded", "limit"), [("w8", 0.49, 0.15), ("w8", 0.375, 2 / 7), ("w8", 0.1, 0.4), ("w4", 0.375, 0.15)]
)
def test_only_a_model_that_8_bit_rounding_moves_far_is_given_a_wider_limit(scheme, rounded, limit):
    position = Position(length=1, logprobs={0: math.log(0.5)}, artifact_logprobs={0: math.log(rounded)})
    chat = Chat(messages=[], prompt_ids=None, token_ids=[0], positions=[position])
    assert distance_limit(Reference(chats=[chat], scheme=scheme)) == pytest.approx(limit)
