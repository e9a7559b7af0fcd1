"""A real NATS server on loopback."""

import socket
import subprocess
from functools import cache
from pathlib import Path

from modelyard_cli.launcher.nats_program import find_nats_server
from tests.support.daemons import free_ports
from tests.support.waiting import until


@cache
def nats_program() -> Path:
    return find_nats_server()


class NatsServer:
    """`with NatsServer(folder) as server`. After `kill()`, `start()` brings it back with its port and its data."""

    def __init__(self, folder: Path, *flags: object):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.flags = folder, [str(flag) for flag in flags]
        [self.port] = free_ports(1)
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self):
        command = [nats_program(), "-js", "-a", "127.0.0.1", "-p", str(self.port), "-sd", self.folder, *self.flags]
        with (self.folder / "nats.log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        until(self._is_listening)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "nats.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
