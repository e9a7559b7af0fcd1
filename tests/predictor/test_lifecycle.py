"""How a predictor starts, stops and fails, and what it leaves open."""

import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from modelyard._runtime.processes import marked, stop
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from modelyard._store.manifest import Manifest
from modelyard_predictor.engines.interface import EngineSetup
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.settings import PredictorSettings
from tests.predictor.harness import HELLO, KEY, copied, running, spec_of, started
from tests.support.freezing import freeze
from tests.support.models import edit_json
from tests.support.waiting import until

REQUEST = {"messages": HELLO, "max_tokens": 5}


def socket_folder(predictor) -> Path:
    return Path(predictor.engine().cmdline()[-1].split('"')[1]).parent


def is_gone(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def open_request(predictor, pool):
    reply = pool.submit(predictor.http.post, "/v1/chat/completions", json=REQUEST)
    until(lambda: predictor.metric("open_requests") == 1)
    return reply


def test_health_says_which_service_answers(predictor):
    assert predictor.http.get("/healthz").json() == {"name": "tiny-v1", "submission_id": "tiny_v1", "generation": 3}


def test_the_engine_has_no_port_and_no_child_has_the_key(predictor):
    for child in predictor.children():
        assert not child.net_connections("inet")
        assert KEY not in " ".join([*child.cmdline(), *child.environ().values()])
    assert stat.S_IMODE(socket_folder(predictor).stat().st_mode) == 0o700


@pytest.mark.skipif(not psutil.LINUX, reason="it reads /proc")
def test_serving_with_llama_cpp_does_not_load_torch(predictor):
    predictor.post("/chat", max_tokens=2)
    libraries = Path(f"/proc/{predictor.process.pid}/maps").read_text()
    assert "tokenizers" in libraries
    assert "torch" not in libraries


def test_sigterm_lets_open_requests_finish_and_leaves_nothing(llama_artifact, tmp_path):
    manifest = Manifest.model_validate_json((llama_artifact / "manifest.json").read_bytes())
    open_store(Settings(home=tmp_path), "models").upload("tiny-v1", llama_artifact, manifest)
    with running(None, home=tmp_path) as predictor, ThreadPoolExecutor() as pool:
        children, folder = predictor.children(), socket_folder(predictor)
        with predictor.engine_paused():
            reply = open_request(predictor, pool)
            os.killpg(predictor.process.pid, signal.SIGTERM)
            process = psutil.Process(predictor.process.pid)
            until(lambda: all(c.status != psutil.CONN_LISTEN for c in process.net_connections("inet")))
        assert reply.result().json()["usage"]["completion_tokens"] == 5
        assert predictor.exit_reason()[0] == 0
    assert all(map(is_gone, children))
    assert not folder.exists()


def test_the_drain_has_a_limit(llama_artifact):
    with running(llama_artifact, drain_seconds=0) as predictor, ThreadPoolExecutor() as pool:
        freeze(predictor.engine().pid)
        reply = open_request(predictor, pool)
        predictor.process.terminate()
        assert predictor.exit_reason()[0] == 0
        assert reply.result().status_code == 503


def test_a_killed_predictor_takes_its_children_along(llama_artifact):
    with running(llama_artifact) as predictor:
        children, folder = predictor.children(), socket_folder(predictor)
        predictor.process.kill()
        until(lambda: all(map(is_gone, children)) and not folder.exists())


def test_an_engine_whose_tether_was_killed_too_is_found_by_its_marks(llama_artifact, tmp_path):
    marks = dict.fromkeys(("MODELYARD_STACK", "MODELYARD_SERVER"), str(tmp_path))
    with running(llama_artifact, env=marks) as predictor:
        engine, folder = predictor.engine(), socket_folder(predictor)
        stop([child for child in predictor.children() if child != engine], grace_seconds=0)
    try:
        assert [marked(*mark) for mark in marks.items()] == [[engine]] * 2
    finally:
        stop([engine], grace_seconds=0)
        shutil.rmtree(folder)


def test_when_the_engine_dies_requests_get_a_503_and_the_predictor_exits(llama_artifact):
    with running(llama_artifact) as predictor, ThreadPoolExecutor() as pool:
        freeze(predictor.engine().pid)
        reply = open_request(predictor, pool)
        predictor.engine().kill()
        assert reply.result().status_code == 503
        assert predictor.exit_reason() == (1, "llama.cpp was killed, perhaps for lack of memory")


def test_when_the_engine_freezes_requests_get_a_503_and_the_predictor_exits(llama_artifact):
    with running(llama_artifact, engine_hang_seconds=2) as predictor:
        engine = freeze(predictor.engine().pid)
        assert predictor.http.post("/v1/chat/completions", json=REQUEST).status_code == 503
        assert predictor.exit_reason() == (1, "llama.cpp hangs: it did no work for 2 s")
        until(lambda: is_gone(engine))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.gguf", "not a model", "llama.cpp exited"),
        ("tokenizer.json", "{}", "tokenizer.json cannot be read"),
        ("chat_template.jinja", "{% if %}", "chat template failed"),
    ],
)
def test_a_model_that_can_never_be_served_exits_with_2_and_the_cause(llama_artifact, tmp_path, file, content, cause):
    artifact = copied(llama_artifact, tmp_path)
    (artifact / file).write_text(content)
    with started(artifact) as predictor:
        status, words = predictor.exit_reason()
        with pytest.raises(httpx.TransportError):
            predictor.http.get("/healthz")
    assert status == 2
    assert cause in words


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"llama_server": "/no/such/llama-server"}, "/no/such/llama-server"),
        ({"spec": {"engine_args": ["--flash-attn"]}}, "NAME=VALUE"),
        ({"predictor_key": ""}, "MODELYARD_PREDICTOR_KEY"),
        ({"model_dir": ""}, "no complete artifact"),
    ],
)
def test_a_fault_of_the_set_up_exits_with_1_and_the_cause(llama_artifact, options, cause):
    with started(llama_artifact, **options) as predictor:
        status, words = predictor.exit_reason()
    assert status == 1
    assert cause in words


def test_a_128k_context_is_cut_to_the_cache_unless_the_class_asks_for_more(llama_artifact, tmp_path):
    folder = copied(llama_artifact, tmp_path)
    llama_8b = {"num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
    edit_json(folder / "config.json", **llama_8b)
    edit_json(folder / "manifest.json", details={"context_tokens": 131072})

    def context(**spec):
        return EngineSetup(Artifact(folder), spec_of(**spec), PredictorSettings()).cpu_context_tokens

    assert [context(), context(context_tokens=32768), context(context_tokens=10**6)] == [8192, 32768, 131072]
