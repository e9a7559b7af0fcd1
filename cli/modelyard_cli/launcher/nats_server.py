"""The embedded NATS server's configuration and command."""

import json
from pathlib import Path

from modelyard_cli.launcher.evaluator import EVALUATOR, evaluator_permissions
from modelyard_cli.launcher.home import Identity, write_private

_USER = "modelyard"
# NATS's own limit is 75% of what was free at its start, and the log stream reserves its full size from that.
_NO_LIMIT = 2**50


def nats_command(program: Path, home: Path, identity: Identity) -> list[str]:
    """The passwords go in a private file, because anyone can read a process's arguments."""
    users = [
        {"user": _USER, "password": identity.nats_password},
        {"user": EVALUATOR, "password": identity.nats_evaluator_password, "permissions": evaluator_permissions()},
    ]
    config = {
        "listen": f"127.0.0.1:{identity.nats_port}",
        "authorization": {"users": users},
        "jetstream": {"store_dir": str(home / "nats"), "sync_interval": "always", "max_file_store": _NO_LIMIT},
    }
    path = home / "run" / "nats.conf"
    write_private(path, json.dumps(config, indent=2, ensure_ascii=False))
    return [str(program), "--config", str(path)]


def services_url(identity: Identity) -> str:
    return f"nats://{_USER}:{identity.nats_password}@127.0.0.1:{identity.nats_port}"


def evaluator_url(identity: Identity) -> str:
    return f"nats://{EVALUATOR}:{identity.nats_evaluator_password}@127.0.0.1:{identity.nats_port}"
