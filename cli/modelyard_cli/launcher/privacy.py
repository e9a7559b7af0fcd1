"""Keeps the home from other users: it holds keys, models and what people wrote to them."""

import os
import stat
from contextlib import suppress
from pathlib import Path

# The home may be a folder that has other things in it, which are not ours to change.
_OURS = (
    "nats",
    "artifacts",
    "data",
    "logs",
    "run",
    "scratch",
    "cache",
    "credentials.json",
    "connection.json",
    "modelyard.toml",
)


def keep_private(home: Path) -> None:
    """Covers what is there, and what this process and its children write from now on."""
    os.umask(0o077)
    _close(home.resolve())
    for name in _OURS:
        _close(home / name)
        for folder, folders, files in os.walk(home / name):
            for entry in (*folders, *files):
                _close(Path(folder, entry))


def _close(path: Path) -> None:
    with suppress(OSError):  # It is gone, read-only, or someone else's, as the root of a container's volume is.
        mode = path.lstat().st_mode
        # A link may lead to the user's own files, and a sticky folder, such as /tmp, is everyone's.
        if mode & 0o077 and not stat.S_ISLNK(mode) and not mode & stat.S_ISVTX:
            path.chmod(stat.S_IMODE(mode) & ~0o077)
