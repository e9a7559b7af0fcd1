"""`modelyard up` as a user runs it: every service in its own process."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import modelyard
from modelyard._runtime.processes import marked, stop
from tests.support.waiting import until

COMMAND = [sys.executable, "-m", "modelyard_cli"]
# The least work that still runs every stage.
QUICK = {
    "judge": "light",
    "stress_requests": 4,
    "quality_samples": 4,
    "safety_samples": 8,
    "safety_output_tokens": 16,
    "profile_concurrency": "1",
    "profile_shapes": "16:4",
    "profile_requests": 2,
    "profile_warmup": 0,
    "safety_max_unusable": 1,
    "engine_threads": 1,
    "retry_delay": 0.1,
    "heal_seconds": 0.5,
}
# A tiny random model is broken, and would be stopped as such.
ANY_QUALITY = {"min_quality": 0}


def environment(home: Path, env=None, **settings) -> dict[str, str]:
    """This process's environment with the quick settings. Lists and tables may be given as they are."""
    values = {"home": str(home), **QUICK, **settings}
    named = {f"MODELYARD_{name.upper()}": value for name, value in values.items()}
    text = {name: value if isinstance(value, str) else json.dumps(value) for name, value in named.items()}
    return {**os.environ, **text, **(env or {})}


def processes_of(home: Path):
    return marked("MODELYARD_STACK", str(home.resolve()))


def files_of(home: Path, submission_id: str) -> list[Path]:
    """Whatever in the home is named after this submission."""
    names = (submission_id, submission_id.replace("_", "-"))
    return [path for name in names for suffix in ("", "[!0-9]*") for path in home.rglob(f"*{name}{suffix}")]


class Stack:
    def __init__(self, home: Path, env: dict[str, str], command=COMMAND):
        self.home, self.env, self.command = home, env, command

    def start(self):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "connection.json").unlink(missing_ok=True)
        with (self.home / "up.log").open("a") as log:
            self.process = subprocess.Popen([*self.command, "up"], env=self.env, stdout=log, stderr=log, cwd=self.home)
        until(self._is_ready, 280)
        self.connection = json.loads((self.home / "connection.json").read_text())
        self.url, self.key, self.nats_url = (self.connection[name] for name in ("gateway_url", "api_key", "nats_url"))
        self.client = modelyard.Client(self.url, self.key)

    def _is_ready(self):
        assert self.process.poll() is None, (self.home / "up.log").read_text()
        return (self.home / "connection.json").exists()

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def cli(self, *arguments, **options) -> subprocess.CompletedProcess:
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, **{"env": self.env, "capture_output": True, "text": True, **options})

    def deploy(self, model, **fields):
        """Submits, and returns the record once it is deployed and its verdicts are in."""
        gates = ANY_QUALITY | fields.pop("gates", {})
        submitted = self.client.submit({"model_repo": str(model), "profile": False, "gates": gates, **fields})
        record = self.client.wait(submitted.id, until="verdicts", timeout=240)
        assert record.status == "deployed", record.failure
        return record

    def processes(self, name: str):
        """The processes of a service, of `predictor`, or of `nats-server`; not their forks."""

        def is_it(process):
            words = process.cmdline()
            return words[-2:] == ["service", name] or (bool(words) and Path(words[0]).name == name)

        found = []
        for process in processes_of(self.home):
            with suppress(psutil.Error):
                if is_it(process) and not is_it(process.parent()):
                    found.append(process)
        return found


@contextmanager
def running_stack(home: Path, env=None, **settings):
    stack = Stack(home, environment(home, env, **settings))
    try:
        stack.start()
        stack.client.set_project("default", {"gates": ANY_QUALITY})
        yield stack
    finally:
        stack.stop()
        stop(processes_of(home), grace_seconds=0)
