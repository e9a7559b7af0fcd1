import json
import os
import resource
import subprocess
import sys
from unittest import mock

import pytest
from typer.testing import CliRunner

from modelyard._domain.errors import InvalidInput
from modelyard_cli.main import make_app
from tests.support.models import WORDS


def run(*arguments):
    """In this process, which has imported torch already, and which gets its own settings back afterwards."""
    with mock.patch.dict(os.environ), mock.patch("signal.signal"):
        return CliRunner().invoke(make_app(), ["quantize", *map(str, arguments)], catch_exceptions=False)


def test_json_holds_the_artifact_and_a_failed_gate_exits_with_3(llama, tmp_path):
    (tmp_path / "own.txt").write_text("\r\n".join(WORDS * 5), encoding="utf-16")
    result = run(
        llama, tmp_path / "out", "--scheme=w4", "--calibration", tmp_path / "own.txt", "--max-kl=1e-9", "--json"
    )
    printed = json.loads(result.stdout)
    assert result.exit_code == 3
    assert (printed["artifact"]["scheme"], printed["verdicts"]["fidelity"]["outcome"]) == ("w4", "failed")


def test_a_relative_folder_is_not_taken_for_a_hub_repo(llama, monkeypatch):
    monkeypatch.chdir(llama.parent)
    result = run("llama", "out")
    assert result.exit_code == 0
    assert "passed: mean KL" in result.stdout


def test_a_limit_that_cannot_be_measured_is_refused_and_the_default_is_not(llama, tmp_path):
    assert run(llama, tmp_path / "first", "--no-fidelity").exit_code == 0
    with pytest.raises(InvalidInput, match=r"max_kl was set.*quantized already"):
        run(tmp_path / "first", tmp_path / "out", "--max-kl=0.25")
    assert run(tmp_path / "first", tmp_path / "out").exit_code == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--bits=5"],
        ["--scheme=w3"],
        ["--group-size=64"],
        ["--calibration", __file__],
        ["--max-kl=1", "--no-fidelity"],
        ["--max-kl=1", "--scheme=none"],
    ],
)
def test_wrong_usage_exits_with_2(llama, tmp_path, options):
    assert run(llama, tmp_path / "out", *options).exit_code == 2
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_something_is_never_overwritten(llama):
    before = {path: path.read_bytes() for path in llama.iterdir()}
    with pytest.raises(InvalidInput, match="not an empty folder"):
        run(llama, llama)
    assert {path: path.read_bytes() for path in llama.iterdir()} == before


def test_a_full_disk_is_named_and_leaves_nothing_and_w8_alone_never_imports_a_model(llama, tmp_path):
    def fill_up_at_100_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = ["-X", "importtime", "-B", "-m", "modelyard_cli", "quantize", llama, tmp_path / "out", "--no-fidelity"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, preexec_fn=fill_up_at_100_kb)
    assert done.returncode == 1
    assert "error: the disk is full" in done.stderr
    assert " transformers.modeling_utils\n" not in done.stderr
    assert not (tmp_path / "out").exists()
