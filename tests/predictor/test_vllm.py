"""Our side of the exchange with vLLM, against a stand-in. `make test-vllm` runs the real one."""

import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from modelyard import ModelyardError, Unavailable
from modelyard_deployer.exits import lasting_fault
from modelyard_predictor.engines import vllm
from modelyard_predictor.engines.interface import EngineSetup, Piece, Sampling
from modelyard_predictor.engines.selection import start_engine
from modelyard_predictor.engines.watchdog import Watchdog
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.settings import PredictorSettings
from tests.predictor.harness import spec_of, started
from tests.support.freezing import freeze
from tests.support.models import write_json


@pytest.fixture
def program(tmp_path, monkeypatch):
    program = tmp_path / "vllm"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("vllm_stand_in.py")}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("STAND_IN_FOLDER", str(tmp_path))
    return program


@pytest.fixture
def start(llama_artifact, program, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(vllm, "_GPU_DEVICES", [tmp_path / "gpu"])
    artifact, settings = Artifact(llama_artifact), PredictorSettings(vllm_program=str(program))
    return lambda **spec: closing(start_engine(EngineSetup(artifact, spec_of(**spec), settings)))


def delta(index, text, tokens, finish=None):
    return {"choices": [{"index": index, "text": text, "token_ids": tokens, "finish_reason": finish}]}


@pytest.mark.parametrize(
    ("has_gpu", "asked", "chosen"),
    [(True, None, "vllm"), (False, None, "llama.cpp"), (True, "llama.cpp", "llama.cpp"), (False, "vllm", "vllm")],
)
def test_the_class_chooses_the_engine_and_otherwise_a_gpu_does(start, tmp_path, has_gpu, asked, chosen):
    if has_gpu:
        (tmp_path / "gpu").touch()
    with start(engine=asked) as engine:
        assert engine.name == chosen


async def test_the_class_reaches_its_flags_and_a_request_its_body(start, tmp_path, llama_artifact):
    a, b = map(Artifact(llama_artifact).vocabulary.id_of, "ab")
    events = [delta(1, "\u2028", [a, a]), delta(0, "b", [b], "length"), delta(1, "", [2], "stop")]
    write_json(tmp_path / "events.json", events)
    pieces = []
    with start(engine="vllm", tensor_parallel=2, context_tokens=512, engine_args=["--enforce-eager"]) as engine:
        await engine.ready()
        await engine.generate(
            [3, 4], Sampling(9, temperature=0.5, stop=tuple("vwxyz"), seed=2**63 - 1), 2, pieces.append
        )

    arguments = " ".join(json.loads((tmp_path / "arguments.json").read_text()))
    assert arguments.startswith(f"serve {llama_artifact} ")
    for flag in ("--tensor-parallel-size 2", "--max-model-len=512", "--max-num-seqs 256", "--enforce-eager"):
        assert flag in arguments
    asked = {"prompt": [3, 4], "n": 2, "max_tokens": 9, "temperature": 0.5, "stop": list("vwxy"), "stop_token_ids": [2]}
    request = json.loads((tmp_path / "request.json").read_text())
    assert request.items() >= asked.items()
    assert request["seed"] < 2**31
    assert pieces == [*[Piece(1, "a", 1)] * 2, Piece(0, "b", 1), Piece(0, "", 0, "length"), Piece(1, "", 1, "stop")]


async def test_it_is_held_to_its_share_and_the_context_is_what_it_could_fit(start, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_CONTEXT", "96")
    with start(gpu_fraction=0.25, gpu_cache_bytes=1000, slots=3) as engine:
        await (watched := Watchdog(engine, hang_seconds=1)).ready()
    arguments = " ".join(json.loads((tmp_path / "arguments.json").read_text()))
    assert "--max-model-len=-1 --max-num-seqs 3 --gpu-memory-utilization 0.25 --kv-cache-memory-bytes 1000" in arguments
    assert watched.context_tokens == 96


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ([{"error": {"message": "out of memory"}}], "out of memory"),
        ([delta(0, "", [], "abort")], "abort"),
        ([], "early"),
    ],
)
async def test_a_stream_that_goes_wrong_is_a_failure_and_not_a_short_reply(start, tmp_path, last, cause):
    write_json(tmp_path / "events.json", [delta(0, "a", [5]), *last])
    with start(engine="vllm") as engine:
        await engine.ready()
        with pytest.raises(Unavailable, match=cause):
            await engine.generate([3], Sampling(9), 1, lambda _: None)


async def test_a_frozen_engine_is_a_hang_although_it_is_idle(start):
    with start(engine="vllm") as engine:
        await engine.ready()
        freeze(engine._server._root.pid)
        with pytest.raises(Unavailable, match="vllm hangs"):
            await Watchdog(engine, hang_seconds=0.1).watch()


@pytest.mark.parametrize(
    ("exception", "code"),
    [
        ("ValueError: Failed to find a kernel that can implement the WNA16 linear layer.", "model_not_servable"),
        ("ValueError: Total number of attention heads (3) must be divisible by 2.", "engine_cannot_start"),
        ("torch.OutOfMemoryError: CUDA out of memory.", "engine_died"),
    ],
)
async def test_a_failed_start_gives_the_first_cause_and_whether_it_lasts(start, tmp_path, exception, code):
    worker = "(Worker pid=7) ERROR 01-31 12:00:00 [multiproc_executor.py:953]"
    lines = [
        "(APIServer pid=5) WARNING 01-31 11:59:00 [utils.py:2] ImportError: an optional module",
        f"{worker} Traceback (most recent call last):",
        f"{worker} {exception}",
        f"{worker}  Its second line.",
        "Traceback (most recent call last):",
        *['  File "core.py", line 1, in run'] * 200,
        "RuntimeError: Engine core initialization failed. See root cause above.",
    ]
    (tmp_path / "last-words.txt").write_text("\n".join(lines))
    with start(engine="vllm") as engine, pytest.raises(ModelyardError) as caught:
        await engine.ready()
    assert (caught.value.code, caught.value.message) == (
        code,
        f"vllm exited with status 1: {exception} Its second line.",
    )
    lasting = lasting_fault(2 if code == "model_not_servable" else 1, json.dumps({"event": "", "code": code}))
    assert (lasting is None) == (code == "engine_died")


def test_an_engine_that_dies_on_its_first_token_gives_the_cause_and_not_its_answer(llama_artifact, program, tmp_path):
    write_json(tmp_path / "events.json", [{"error": {"message": "See stack trace (above) for the root cause."}}])
    (tmp_path / "fault-in-generating.txt").write_text("AttributeError: no such kernel")
    with started(llama_artifact, {"engine": "vllm"}, vllm_program=program) as predictor:
        assert predictor.exit_reason() == (1, "vllm exited with status 1: AttributeError: no such kernel")
