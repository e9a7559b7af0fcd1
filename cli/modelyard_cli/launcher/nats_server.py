"""The embedded NATS server's configuration and command."""

import json
import sys
from pathlib import Path

from modelyard_cli.launcher.home import write_private

USER = "modelyard"
# NATS's own limit is 75% of what was free at its start, and the log stream reserves its full size from that.
_NO_LIMIT = 2**50
# On Linux, asks for SIGTERM when the launcher dies, and then becomes the server.
_TETHER = "import ctypes, os, sys; ctypes.CDLL(None).prctl(1, 15); os.execv(sys.argv[1], sys.argv[1:])"


def nats_command(program: Path, home: Path, port: int, password: str) -> list[str]:
    """The password goes in a private file, because anyone can read a process's arguments."""
    config = {
        "listen": f"127.0.0.1:{port}",
        "authorization": {"user": USER, "password": password},
        "jetstream": {"store_dir": str(home / "nats"), "sync_interval": "always", "max_file_store": _NO_LIMIT},
    }
    path = home / "run" / "nats.conf"
    write_private(path, json.dumps(config, indent=2, ensure_ascii=False))
    command = [str(program), "--config", str(path)]
    return [sys.executable, "-I", "-S", "-c", _TETHER, *command] if sys.platform == "linux" else command
