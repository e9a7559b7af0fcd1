"""`modelyard run`, the main job."""

import json
import signal
import subprocess

import pytest

from tests.support.stack import COMMAND, Stack, environment, files_of, processes_of
from tests.support.waiting import until


def test_run_prints_one_final_record_and_leaves_nothing(tmp_path, tiny_llama):
    result = Stack(tmp_path, environment(tmp_path)).cli("run", tiny_llama, "--min-quality", 0, "--json", timeout=280)
    assert result.returncode == 0, result.stderr
    record = json.loads(result.stdout)
    assert [entry["status"] for entry in record["history"]] == ["pending", "deployed", "torndown"]
    assert {name: verdict["outcome"] for name, verdict in record["verdicts"].items()} == dict.fromkeys(
        ("fidelity", "stress", "quality", "profile"), "passed"
    ) | {"safety": "measured"}
    assert (processes_of(tmp_path), files_of(tmp_path, record["id"])) == ([], [])


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_no_file(tmp_path, tiny_llama):
    stack = Stack(tmp_path, environment(tmp_path, stress_requests=100_000))
    with subprocess.Popen([*COMMAND, "run", tiny_llama], env=stack.env, stderr=subprocess.PIPE, text=True) as running:
        until(lambda: stack.processes("predictor") or running.poll(), 240)
        running.send_signal(signal.SIGINT)
        printed = running.communicate(timeout=120)[1]
    assert (running.returncode, "Traceback" in printed) == (130, False)
    assert (processes_of(tmp_path), files_of(tmp_path, "tiny-llama_v1")) == ([], [])


def test_run_uses_a_stack_that_is_up_and_exits_with_3_when_a_gate_fails(stack, tiny_llama, tmp_path):
    file = tmp_path / "submission.yaml"
    file.write_text(f"model_repo: {tiny_llama}\ngates: {{max_p90_latency: 0.000001}}\n")
    result = stack.cli("run", "-f", file, timeout=280)
    assert (result.returncode, "stress gate did not pass" in result.stdout) == (3, True)
    assert stack.process.poll() is None
