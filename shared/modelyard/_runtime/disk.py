"""What the folder store, the cache and the quantizer all need to know of a local disk."""

import errno
import fcntl
import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from modelyard._domain.capacity import Disk
from modelyard._domain.errors import NotFound, Unavailable

READ_BYTES = 2**20


@dataclass(frozen=True)
class Reserve:
    """The space that model files leave free on the home's disk. NATS stores nothing more once a write has failed."""

    home: Path
    bytes: int

    def require_room(self, needs: Iterable[tuple[Path, int]]) -> None:
        """Needs that fall on the same file system are added up."""
        totals: Counter[Path] = Counter()
        first_on_device: dict[int, Path] = {}
        for path, count in needs:
            existing = _nearest_existing(path)
            totals[first_on_device.setdefault(existing.stat().st_dev, existing)] += count
        for folder, count in totals.items():
            kept = self.bytes if folder.stat().st_dev == _nearest_existing(self.home).stat().st_dev else 0
            if count + kept > (free := shutil.disk_usage(folder).free):
                figures = [f"{human_bytes(free)} free"]
                figures += [f"{human_bytes(count)} needed"] if count else []
                figures += [f"{human_bytes(kept)} to be left for NATS (disk_reserve_bytes)"] if kept else []
                raise Unavailable(f"not enough disk space at {folder}: {', '.join(figures)}", code="disk_full")

    def disk(self) -> Disk:
        usage = shutil.disk_usage(_nearest_existing(self.home))
        return Disk(total=usage.total, free=usage.free, kept_free=self.bytes)

    def require_intact(self, folder: Path) -> None:
        """For the middle of a long write: others use the disk too."""
        self.require_room([(folder, 0)])


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.absolute().parents) if folder.exists())


def human_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def raise_if_full(error: BaseException) -> None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise Unavailable(f"the disk is full: {error}", code="disk_full") from error


@contextmanager
def disk_faults(summary: str = "the artifact store failed", code: str = "store_unavailable") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_full(error)
        raise Unavailable(f"{summary}: {error}", code=code) from error


def flush(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_stored(root: Path, key: str) -> BinaryIO:
    try:
        return (root / key).open("rb")
    except FileNotFoundError:
        raise NotFound(f"the store has no {key}") from None


@contextmanager
def locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Without `wait`, a folder that another holds raises `BlockingIOError`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
