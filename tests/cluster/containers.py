"""Runs the services as processes, each with only the environment that its container would have."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import modelyard
from modelyard._runtime.processes import marked, stop
from tests.cluster.controller import local_environment
from tests.support.daemons import answers, daemon, free_ports
from tests.support.stack import QUICK
from tests.support.waiting import until

_QUICK = {f"MODELYARD_{name.upper()}": str(value) for name, value in QUICK.items()}


def modelyard_cli(env: dict[str, str], *arguments: str) -> subprocess.CompletedProcess:
    return subprocess.run(["modelyard", *arguments], env=env, capture_output=True, text=True, cwd="/")


def diagnose(env: dict[str, str], *parts: str) -> list[dict]:
    """The doctor's findings that are not `ok`."""
    result = modelyard_cli(env, "doctor", "--json", *parts)
    assert result.stderr == ""
    findings = json.loads(result.stdout)["items"]
    assert findings
    assert result.returncode == any(finding["outcome"] == "failed" for finding in findings)
    return [finding for finding in findings if finding["outcome"] != "ok"]


@dataclass
class Containers:
    environments: dict[str, dict[str, str]]

    def url(self, service: str) -> str:
        return f"http://127.0.0.1:{self.environments[service]['MODELYARD_PORT']}"

    def client(self) -> modelyard.Client:
        return modelyard.Client(self.url("gateway"), self.environments["gateway"]["MODELYARD_ADMIN_KEY"])


@contextmanager
def running_containers(folder: Path, environments: dict[str, dict[str, str]]) -> Iterator[Containers]:
    ports = dict(zip(environments, free_ports(len(environments)), strict=True))
    common = {**_QUICK, "MODELYARD_STACK": str(folder)}
    containers = Containers(
        {name: common | env | local_environment(folder / name, ports[name]) for name, env in environments.items()}
    )
    with ExitStack() as running:
        running.callback(lambda: stop(marked("MODELYARD_STACK", str(folder)), grace_seconds=0))
        processes = {}
        for name, env in containers.environments.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            command = ["modelyard", "service", name]
            processes[name] = running.enter_context(daemon(command, folder / f"{name}.log", lambda: True, env))

        def is_healthy(name: str) -> bool:
            assert processes[name].poll() is None, (folder / f"{name}.log").read_text()
            return answers(f"{containers.url(name)}/healthz")

        for name in environments:
            until(partial(is_healthy, name))
        yield containers
