"""Our side of the exchange with vLLM, against a stand-in. On a GPU, test_engines.py runs the real one."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from modelyard import Unavailable
from modelyard_predictor.engines import vllm
from modelyard_predictor.engines.interface import EngineSetup, Piece, Sampling
from modelyard_predictor.engines.selection import start_engine
from modelyard_predictor.engines.watchdog import Watchdog
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.settings import PredictorSettings
from tests.predictor.harness import spec_of
from tests.support.models import write_json


@pytest.fixture
def start(llama_artifact, tmp_path, monkeypatch):
    program = tmp_path / "vllm"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("vllm_stand_in.py")}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN_FOLDER", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(vllm, "_GPU_DEVICES", [tmp_path / "gpu"])
    artifact = Artifact(llama_artifact)
    return lambda **spec: closing(start_engine(EngineSetup(artifact, spec_of(**spec), PredictorSettings())))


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
    events = [delta(1, "a\u2028", [5, 6]), delta(0, "b", [7], "length"), delta(1, "", [2], "stop")]
    write_json(tmp_path / "events.json", events)
    pieces = []
    with start(engine="vllm", tensor_parallel=2, context_tokens=512, engine_args=["--enforce-eager"]) as engine:
        await engine.ready()
        await engine.generate([3, 4], Sampling(9, temperature=0.5, stop=("x",)), 2, pieces.append)

    arguments = " ".join(json.loads((tmp_path / "arguments.json").read_text()))
    assert arguments.startswith(f"serve {llama_artifact} ")
    for flag in ("--tensor-parallel-size 2", "--max-model-len 512", "--max-num-seqs 8", "--enforce-eager"):
        assert flag in arguments
    asked = {"prompt": [3, 4], "n": 2, "max_tokens": 9, "temperature": 0.5, "stop": ["x"], "stop_token_ids": [2]}
    assert json.loads((tmp_path / "request.json").read_text()).items() >= asked.items()
    assert pieces == [Piece(1, "a\u2028", 2), Piece(0, "b", 1, "length"), Piece(1, "", 1, "stop")]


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
        engine._server._root.suspend()
        with pytest.raises(Unavailable, match="vllm hangs"):
            await Watchdog(engine, hang_seconds=0.1).watch()
