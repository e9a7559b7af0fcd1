"""NATS as it runs in production: the shipped users, and optionally mutual TLS and several servers."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from tests.cluster.chart import DEPLOY
from tests.support.daemons import answers, daemon, free_ports
from tests.support.nats import nats_program
from tests.support.waiting import until

ADMIN_PASSWORD = "test-secret-nats-admin"
EVALUATOR_PASSWORD = "test-secret-nats-evaluator"


def make_certificate(folder: Path) -> Path:
    """One self-signed certificate serves as the CA, the servers' and the clients'."""
    folder.mkdir(parents=True, exist_ok=True)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "tls.key", "-out", "tls.crt"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "ca.crt").write_bytes((folder / "tls.crt").read_bytes())
    return folder


class SecureNats:
    def __init__(self, folder: Path, ports: list[int]):
        self.folder = folder
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in ports)

    def violations(self) -> list[str]:
        lines = [line for log in self.folder.glob("*.log") for line in log.read_text().splitlines()]
        return [line for line in lines if "Violation" in line]


@contextmanager
def secure_nats(folder: Path, passwords: dict[str, str], servers=1, tls: Path | None = None) -> Iterator[SecureNats]:
    """`passwords` are the variables that users.conf names."""
    folder.mkdir(parents=True)
    (folder / "users.conf").symlink_to(DEPLOY / "nats" / "users.conf")
    ports = free_ports(3 * servers)
    clients, monitors, routes = ports[::3], ports[1::3], ports[2::3]
    with ExitStack() as running:
        for number in range(servers):
            lines = [
                f"server_name: server-{number}",
                f'listen: "127.0.0.1:{clients[number]}"',
                f'http: "127.0.0.1:{monitors[number]}"',
                f'jetstream {{store_dir: "{folder}/{number}"}}',
                "include ./users.conf",
            ]
            if tls:
                files = f'cert_file: "{tls}/tls.crt", key_file: "{tls}/tls.key", ca_file: "{tls}/ca.crt"'
                lines.append(f"tls {{{files}, verify: true, timeout: 30}}")
            if servers > 1:
                peers = ", ".join(f'"nats://127.0.0.1:{port}"' for port in routes)
                lines.append(f'cluster {{name: test, listen: "127.0.0.1:{routes[number]}", routes: [{peers}]}}')
            config = folder / f"{number}.conf"
            config.write_text("\n".join(lines))
            env = {"NATS_ADMIN_PASSWORD": ADMIN_PASSWORD, "NATS_EVALUATOR_PASSWORD": EVALUATOR_PASSWORD, **passwords}
            command = [nats_program(), "-c", config]
            is_up = partial(answers, f"http://127.0.0.1:{monitors[number]}/varz")
            running.enter_context(daemon(command, folder / f"{number}.log", is_up, env))
        until(lambda: all(answers(f"http://127.0.0.1:{port}/healthz") for port in monitors))
        yield SecureNats(folder, clients)
