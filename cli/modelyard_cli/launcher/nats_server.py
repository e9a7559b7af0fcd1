"""The embedded NATS server's configuration and command."""

import json
from pathlib import Path

from modelyard_cli.launcher.home import write_private

USER = "modelyard"
# NATS's own limit is 75% of what was free at its start, and the log stream reserves its full size from that.
_NO_LIMIT = 2**50


def nats_command(program: Path, home: Path, port: int, password: str) -> list[str]:
    """The password goes in a private file, because anyone can read a process's arguments."""
    config = {
        "listen": f"127.0.0.1:{port}",
        "authorization": {"user": USER, "password": password},
        "jetstream": {"store_dir": str(home / "nats"), "sync_interval": "always", "max_file_store": _NO_LIMIT},
    }
    path = home / "run" / "nats.conf"
    write_private(path, json.dumps(config, indent=2, ensure_ascii=False))
    return [str(program), "--config", str(path)]
