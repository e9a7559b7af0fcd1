"""Runs a server on loopback for the length of a `with` block."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

_START_SECONDS = 120


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def answers(url: str, headers: Mapping[str, str] | None = None) -> bool:
    try:
        return httpx.get(url, headers=headers, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def daemon(
    command: Sequence[object], log: Path, is_ready: Callable[[], bool], env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen]:
    with log.open("a") as output:
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            assert process.poll() is None, f"{command[0]} exited:\n{log.read_text()[-3000:]}"
            assert time.monotonic() < deadline, f"{command[0]} never became ready:\n{log.read_text()[-3000:]}"
            time.sleep(0.05)
        yield process
    finally:
        process.kill()
        process.wait()
