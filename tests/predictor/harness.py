"""Tiny artifacts, and a real predictor process to serve them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import httpx
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from modelyard._domain.serving import PredictorSpec
from modelyard._domain.submission import parse_submission
from tests.support.freezing import paused
from tests.support.models import tiny_model
from tests.support.waiting import PATIENCE

_MAIN = "import gc; gc.set_threshold(20_000); from modelyard_predictor.service import main; main()"
KEY = "the-platform-key"
HELLO = [{"role": "user", "content": "hello there"}]
# For comparing greedy replies: see test_ties.py.
WITHOUT_TIES = [{"role": "user", "content": "hello you I"}]
MEMORY_WITHOUT_TIES = "a two"
STORY = "please tell a story of the garden"
VLLM = os.environ.get("MODELYARD_TEST_VLLM")
# What its CPU build needs to start quickly, in little memory.
VLLM_FLAGS = ["--enforce-eager", "--kv-cache-memory-bytes", "100000000", "--gpu-memory-utilization", "0.2"]


def quantized(folder: Path, family: str) -> Path:
    return artifact_of(tiny_model(folder / "source", family), folder, fidelity=False)


def artifact_of(source: Path, folder: Path, scheme: str = "w8", *, fidelity: bool = True) -> Path:
    """Only with `fidelity` does it have a reference."""
    from modelyard_quantizer.settings import QuantizerSettings
    from modelyard_quantizer.standalone import quantize_into

    submission = parse_submission({"model_repo": str(source), "quantization": {"scheme": scheme}})
    quantize_into(folder / "artifact", submission, QuantizerSettings(home=folder), gguf=True, fidelity=fidelity)
    return folder / "artifact"


def copied(artifact: Path, folder: Path) -> Path:
    return shutil.copytree(artifact, folder / "copy")


def spec_of(**fields) -> PredictorSpec:
    return PredictorSpec.model_validate({"submission_id": "tiny_v1", "generation": 3, "name": "tiny-v1"} | fields)


class PredictorProcess:
    def __init__(self, process: subprocess.Popen, port: int, log: Path) -> None:
        self.process, self.port, self._log = process, port, log
        self.url = f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)
        self.openai = openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=KEY, max_retries=0, http_client=openai.DefaultHttpxClient(verify=False)
        )

    def post(self, path: str, **body) -> dict:
        response = self.http.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def metric(self, name: str, **labels) -> float:
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == f"modelyard_predictor_{name}" and s.labels == labels)

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def engine(self) -> psutil.Process:
        return next(child for child in self.children() if "engine.sock" in " ".join(child.cmdline()))

    def engine_paused(self) -> AbstractContextManager[None]:
        """Holds requests open for as long as a test needs, however fast the model is."""
        return paused(self.engine().pid)

    def log(self) -> str:
        return self._log.read_text()

    def exit_reason(self) -> tuple[int, str]:
        status = self.process.wait(PATIENCE)
        return status, json.loads(self.log().splitlines()[-1])["event"]


@contextmanager
def started(artifact: Path | None, spec: dict | None = None, env: dict | None = None, **settings):
    with tempfile.TemporaryDirectory() as home:
        log = Path(home, "log")
        with socket.create_server(("127.0.0.1", 0)) as listener, log.open("w") as output:
            values = {
                "home": home,
                "predictor_spec": spec_of(**spec or {}).model_dump_json(),
                "predictor_key": KEY,
                "listen_fd": listener.fileno(),
                "model_dir": artifact or "",
                "engine_threads": 1,
                "engine_hang_seconds": 3600,  # Tests pause the engine to hold requests open.
            }
            variables = {f"MODELYARD_{name.upper()}": str(value) for name, value in (values | settings).items()}
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("MODELYARD_")}
            process = subprocess.Popen(
                [sys.executable, "-c", _MAIN],
                env=inherited | {"CUDA_VISIBLE_DEVICES": ""} | variables | (env or {}),
                pass_fds=[listener.fileno()],
                stderr=output,
                start_new_session=True,
            )
            predictor = PredictorProcess(process, listener.getsockname()[1], log)
        try:
            with predictor.http, predictor.openai:
                yield predictor
        finally:
            process.kill()
            process.wait()


@contextmanager
def running(artifact: Path | None, spec: dict | None = None, env: dict | None = None, **settings):
    with started(artifact, spec, env, **settings) as predictor:
        try:
            predictor.http.get("/healthz").raise_for_status()
        except httpx.TransportError:
            raise AssertionError(f"the predictor did not start:\n{predictor.log()}") from None
        yield predictor
