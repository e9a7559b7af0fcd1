"""A file system of the home's own, which can be full for a while."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

_SIZE = "8g"  # Only a limit: it takes as much memory as its files do.


class Disk:
    """Mounting takes root, which `unshare --map-root-user --mount` gives anyone."""

    def __init__(self, path: Path):
        self.path = path

    def __enter__(self):
        self.path.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=700", "tmpfs", self.path], check=True)
        return self

    def __exit__(self, *_):
        """Its files stay at the same path, to be read after a failure."""
        kept = shutil.copytree(self.path, self.path.with_suffix(".kept"), ignore_dangling_symlinks=True)
        subprocess.run(["umount", "--lazy", self.path], check=True)
        kept.replace(self.path)

    @contextmanager
    def full(self):
        # It cannot shrink below its files, which may just have grown.
        assert any(self._resize(shutil.disk_usage(self.path).used) for _ in range(1000))
        try:
            yield
        finally:
            assert self._resize(_SIZE)

    def _resize(self, size) -> bool:
        return subprocess.run(["mount", "-o", f"remount,size={size}", self.path], capture_output=True).returncode == 0


def can_mount(folder: Path) -> bool:
    try:
        with Disk(folder / "trial"):
            return True
    except (OSError, subprocess.CalledProcessError):
        return False
