"""Running a job in a process of its own, which can be killed or run out of memory without harm to the service."""

import asyncio
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import c_double
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import psutil
import structlog

from modelyard._domain.errors import ModelyardError, Unavailable
from modelyard._runtime.event_loop import in_background
from modelyard._runtime.exit_hook import KILL_GROUP, ExitHook
from modelyard._runtime.logging import configure_logging
from modelyard._worker.lease import Lease, LeaseLost
from modelyard_quantizer.progress import Report

log = structlog.get_logger()
T = TypeVar("T")
# Its second argument raises once the lease has run out.
Work = Callable[[Report, Callable[[], None]], T]

_ROUND_SECONDS = 0.05
_LONGEST_STOP = 15.0

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["modelyard_quantizer.jobs.preload"])


@contextmanager
def fork_server() -> Iterator[None]:
    """Starts importing torch and transformers now, so that each job begins as a fork that has them already."""
    before = set(psutil.Process().children())
    multiprocessing.forkserver.ensure_running()
    helpers = set(psutil.Process().children()) - before
    try:
        yield
    finally:
        for helper in helpers:  # They would end by themselves, but not while still importing.
            with suppress(psutil.NoSuchProcess):
                helper.kill()


async def run_in_child(work: Work[T], report: Report, lease: Lease) -> T:
    """Relays the child's progress, log lines and error. When this is cancelled, the child is gone before it returns."""
    ours, theirs = _CONTEXT.Pipe()
    expires_at = _CONTEXT.RawValue(c_double, lease.expires_at)
    process = _CONTEXT.Process(target=_serve, args=(theirs, expires_at), daemon=True)
    with ours:
        await asyncio.to_thread(_start, process, theirs)
        kill = ExitHook(KILL_GROUP, process.pid)  # The whole group, as its own children outlive it.
        try:
            expires_at.value = lease.expires_at  # Starting may have taken many terms.
            ours.send(work)
            async with in_background(_watch(process, lease, expires_at)):
                result: T = await _relay(ours, report)
            return result
        except (EOFError, ConnectionError):
            lease.require()
            await asyncio.to_thread(process.join)
            raise _death(process.exitcode) from None
        finally:
            kill.run()
            process.kill()  # It may not have made its group yet.
            await asyncio.to_thread(process.join)


async def _watch(process: BaseProcess, lease: Lease, expires_at: c_double) -> None:
    """Passes each renewal on. It counts rounds and not time, so that a pause of the whole machine does not count."""
    rounds_stopped = 0
    while rounds_stopped * _ROUND_SECONDS < _LONGEST_STOP:
        await asyncio.sleep(_ROUND_SECONDS)
        expires_at.value = lease.expires_at
        with suppress(psutil.NoSuchProcess):
            is_stopped = psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
            rounds_stopped = rounds_stopped + 1 if is_stopped else 0
    raise Unavailable(f"the job's process was frozen for {_LONGEST_STOP:g} seconds", code="job_crashed")


def _start(process: BaseProcess, pipe: Connection) -> None:
    with pipe:
        process.start()


async def _relay(pipe: Connection, report: Report) -> Any:
    while True:
        await _readable(pipe)
        match pipe.recv():
            case ("progress", figures):
                report(*figures)
            case ("log", level, event, fields):
                getattr(log, level)(event, **fields)
            case ("error", error):
                raise error
            case ("result", result):
                return result


async def _readable(pipe: Connection) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(pipe)


def _death(exit_code: int | None) -> Unavailable:
    if exit_code == -signal.SIGKILL:
        return Unavailable("the quantization was killed, most likely for running out of memory", code="out_of_memory")
    return Unavailable(f"the quantization crashed with exit code {exit_code}", code="job_crashed")


def _serve(pipe: Connection, expires_at: c_double) -> None:
    """The child's whole life. It does nothing until it is sent work."""
    os.setpgid(0, 0)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        work = pipe.recv()
    except EOFError:
        return
    threading.Thread(target=_die_with_the_lease, args=(expires_at,), daemon=True).start()
    lock = threading.Lock()

    def require_lease() -> None:
        if time.monotonic() >= expires_at.value:
            raise LeaseLost("the lease on this work ran out, so another worker may have it")

    def send(*message: object) -> None:
        with lock:
            pipe.send(message)

    def relay_line(_logger: object, level: str, line: Any) -> Any:
        send("log", level, line.pop("event"), line)
        raise structlog.DropEvent

    configure_logging("quantizer")  # For libraries' own lines, which go to standard error without their secrets.
    structlog.configure(processors=[structlog.processors.format_exc_info, relay_line])
    try:
        send("result", work(lambda *figures: send("progress", figures), require_lease))
    except ModelyardError as error:
        send("error", error)
    except Exception as error:
        log.error("the job failed", traceback=traceback.format_exc())
        is_memory = isinstance(error, MemoryError) or "allocate" in str(error)
        code = "out_of_memory" if is_memory else "internal_error"
        send("error", Unavailable(f"{type(error).__name__}: {error}", code=code))


def _die_with_the_lease(expires_at: c_double) -> None:
    """A parent that is frozen or cut off lives on, but renews no lease."""
    while (seconds := expires_at.value - time.monotonic()) > 0:
        time.sleep(seconds)
    os.killpg(0, signal.SIGKILL)
