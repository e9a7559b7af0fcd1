"""The example that goes from votes to a tuned model, with the real TRL."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.models import tiny_model
from tests.support.waiting import until

PYTHON = os.environ.get("MODELYARD_TEST_TRL")
EXAMPLE = Path(__file__).parents[2] / "examples/preference_loop.py"
pytestmark = [pytest.mark.skipif(not PYTHON, reason="make test-trl runs it"), pytest.mark.timeout(900)]


def test_an_adapter_trained_on_the_export_wins_more_battles_than_its_base(stack, tmp_path):
    models = [tiny_model(tmp_path / name, seed=seed) for seed, name in enumerate(["base", "rival"])]
    command = [PYTHON, EXAMPLE, *models, "--likes", "o", "--learning-rate", "0.005", "--folder", tmp_path]
    env = stack.env | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    before, after = map(json.loads, re.findall(r"^(?:before|after): (.*)", result.stdout, re.MULTILINE))
    print(before, after)
    exported = stack.cli("votes", "export", "--project", "loop", "--format", "dpo").stdout
    assert exported.startswith(trained_on := (tmp_path / "pairs.jsonl").read_text())
    assert len(trained_on.splitlines()) == before["base_v1"] + before["rival_v1"]
    assert after["loop-tuned_v1"] > 2 * after.get("base_v1", 0)
    board = until(lambda: (board := stack.client.leaderboard("loop"))["votes"] == 300 and board)
    assert board["items"][0]["id"] == "loop-tuned_v1"
