"""The lm-eval example, with the real lm-eval and a real model."""

import os

import pytest

from tests.gate.sums import METRIC, write_task
from tests.gate.test_examples import ROOT, running

PROGRAMS = os.environ.get("MODELYARD_TEST_LM_EVAL")
pytestmark = [pytest.mark.skipif(not PROGRAMS, reason="make test-lm-eval runs it"), pytest.mark.timeout(900)]


def test_lm_evals_score_on_a_local_task_decides_the_gate(stack, tiny_llama, tmp_path):
    write_task(tmp_path, rows=8)
    example = [ROOT / "examples/lm_eval_gate.py", "sums", METRIC, "0.25", "--include_path", tmp_path]
    variables = {"MODELYARD_HOME": str(stack.home), "PATH": PROGRAMS, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with running(tmp_path / "gate.log", *example, **variables):
        ids = [
            stack.client.submit({"model_repo": model, "profile": False, "gates": {"require": ["lm-eval"]}}).id
            for model in (str(tiny_llama), "HuggingFaceTB/SmolLM2-135M-Instruct")
        ]
        random, real = (stack.client.wait(id, timeout=400) for id in ids)
    assert (random.failure.code, real.status) == ("lm-eval_failed", "deployed")
    assert random.verdicts["lm-eval"].score < 0.25 <= real.verdicts["lm-eval"].score
