"""Submissions from end to end on the real vLLM. `make test-vllm` runs them."""

import os
import subprocess
from pathlib import Path

import openai
import pytest
import torch

from modelyard import Record
from tests.predictor.harness import HELLO, VLLM, VLLM_FLAGS
from tests.support.models import tiny_model
from tests.support.scripted_nvml import pynvml
from tests.support.stack import COMMAND, environment, running_stack

pytestmark = [pytest.mark.skipif(not VLLM, reason="make test-vllm runs it"), pytest.mark.timeout(900)]

HAS_4_BIT_KERNEL = torch.backends.cpu.get_cpu_capability() == "AVX512"
needs_4_bit_kernel = pytest.mark.skipif(not HAS_4_BIT_KERNEL, reason="vLLM's 4-bit kernel for CPUs needs AVX-512")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    classes = {"default": {"engine": "vllm", "engine_args": VLLM_FLAGS}}
    with running_stack(tmp_path_factory.mktemp("vllm"), serving_classes=classes, vllm_program=VLLM) as stack:
        yield stack


def submit(stack, model, scheme):
    fields = {"model_repo": str(model), "quantization": {"scheme": scheme}, "profile": False}
    return stack.client.wait(stack.client.submit(fields).id, until="verdicts", timeout=800)


@pytest.mark.parametrize("scheme", ["none", pytest.param("w4", marks=needs_4_bit_kernel)])
def test_a_model_is_checked_deployed_and_answers(stack, tiny_llama, scheme):
    record = submit(stack, tiny_llama, scheme)
    assert record.status == "deployed", record.failure
    assert (record.artifact.engine, record.artifact.scheme) == ("vllm", scheme)
    with openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.key, max_retries=0) as client:
        stop = [f"never said {number}" for number in range(16)]
        reply = client.chat.completions.create(
            model=record.id, messages=HELLO, max_tokens=5, n=2, seed=2**63 - 1, stop=stop
        )
    assert [len(choice.message.content.split()) for choice in reply.choices] == [5, 5]
    stack.client.deactivate(record.id)


def test_a_model_that_it_cannot_load_fails_with_the_cause(stack, tiny_llama):
    """Its CPU build has no kernel for 8-bit weights."""
    failure = submit(stack, tiny_llama, "w8").failure
    assert (failure.kind, failure.code) == ("input", "unservable")
    assert "Failed to find a kernel" in failure.message


@pytest.mark.skipif(HAS_4_BIT_KERNEL, reason="this CPU has the kernel")
def test_a_model_that_it_loads_but_cannot_run_fails_with_the_cause(stack, tiny_llama):
    assert "has no attribute 'cpu_gemm_wna16'" in submit(stack, tiny_llama, "w4").failure.message


def test_with_no_settings_a_model_and_its_twin_run_on_one_scripted_gpu_with_the_context_that_fits(tmp_path):
    """vLLM computes on the CPU, but with the flags of a share. On 4.2 GiB, that holds only part of this context."""
    model = tiny_model(tmp_path / "long", max_position_embeddings=2**22)
    (tmp_path / "gpus.json").write_text("[[4.2, 4.2]]")
    scripted = {"PYTHONPATH": str(Path(pynvml.__file__).parent), "GPUS_FILE": str(tmp_path / "gpus.json")}
    # Eager, as compiling takes minutes on a CPU.
    program = tmp_path / "vllm"
    path = f'PYTHONPATH= PATH="{Path(VLLM).parent}:$PATH"'
    program.write_text(f'#!/bin/sh\nexec env {path} "{VLLM}" "$@" --enforce-eager\n')
    program.chmod(0o755)
    scheme = "w4" if HAS_4_BIT_KERNEL else "none"
    (tmp_path / "scheme.yaml").write_text(f"quantization: {{scheme: {scheme}}}")
    env = environment(tmp_path / "home", scripted | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    command = [*COMMAND, "run", model, "-f", tmp_path / "scheme.yaml", "--min-quality", "0", "--json"]

    result = subprocess.run(command, env=env, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    record = Record.model_validate_json(result.stdout)
    assert (record.artifact.engine, record.verdicts["profile"].outcome) == ("vllm", "passed")
    assert 4096 < record.artifact.served_context_tokens < 2**22
    assert any("this torch is a CPU build" in note for note in record.artifact.notes)
