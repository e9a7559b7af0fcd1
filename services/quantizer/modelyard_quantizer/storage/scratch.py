"""A job's working folder. Its worker holds a lock on it, so one without a lock was left by a worker that died."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil
import structlog

from modelyard._runtime.disk import locked
from modelyard_quantizer.disk import disk_faults
from modelyard_quantizer.sources.partials import remove_partials_of

log = structlog.get_logger()

_PROCESS = "process"


@asynccontextmanager
async def scratch_folder(home: Path, submission_id: str, require_lease: Callable[[], None]) -> AsyncIterator[Path]:
    await asyncio.to_thread(remove_earlier, home, submission_id, require_lease)
    with ExitStack() as stack:
        with disk_faults():
            folder = _new_folder(home / "scratch", submission_id, stack)
        try:
            yield folder
        finally:
            await asyncio.to_thread(_remove, folder)


def _new_folder(root: Path, submission_id: str, locks: ExitStack) -> Path:
    """No lock is ever waited for, as its holder may be frozen. So a sweep can take a folder before its maker does."""
    root.mkdir(parents=True, exist_ok=True)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=f"{submission_id}.", dir=root))
        with suppress(BlockingIOError, FileNotFoundError):
            locks.enter_context(locked(folder, wait=False))
            if folder.exists():
                return folder


def note_process(folder: Path) -> None:
    """Called by the job's process, which leads its own group, so that a later worker can end it."""
    (folder / _PROCESS).write_text(_identity(os.getpid()))


def _identity(pid: int) -> str:
    return f"{pid} {psutil.Process(pid).create_time()}"


def remove_earlier(home: Path, submission_id: str, require_lease: Callable[[], None]) -> None:
    """For the holder of the lease. An earlier holder's frozen job would keep its disk space and its download locks."""
    for folder in list((home / "scratch").glob(f"{submission_id}.*")):
        require_lease()
        with suppress(OSError, ValueError, psutil.Error):
            noted = (folder / _PROCESS).read_text()
            if _identity(pid := int(noted.partition(" ")[0])) == noted:
                os.killpg(pid, signal.SIGKILL)
        _remove(folder)
    remove_abandoned(home)


def remove_abandoned(home: Path) -> None:
    for folder in list((home / "scratch").glob("*")):
        with suppress(BlockingIOError, FileNotFoundError), locked(folder, wait=False):
            _remove(folder)
            log.info("removed an abandoned scratch folder", folder=folder.name)


def _remove(folder: Path) -> None:
    remove_partials_of(folder)
    shutil.rmtree(folder, ignore_errors=True)
