"""Work for child processes, which must be able to import it."""

import asyncio
import multiprocessing
import os
import subprocess
import threading
import time
from types import SimpleNamespace

import structlog

from modelyard._bus.connection import connect
from modelyard._runtime.settings import Settings
from modelyard._worker.lease import hold_lease
from modelyard_quantizer.jobs.child import run_in_child

ENDLESS_LEASE = SimpleNamespace(expires_at=time.monotonic() + 10**6, require=lambda: None)


def never_finish(report, _require_lease):
    report("started", os.getpid(), 0, "")
    threading.Event().wait()


def die_before_its_helper(report, _require_lease):
    report("started", subprocess.Popen(["sleep", "200"]).pid, 0, "")
    os._exit(1)


def divide_by_zero(*_):
    structlog.get_logger().info("dividing")
    return 1 / 0


def main():
    multiprocessing.set_forkserver_preload([])
    asyncio.run(run_in_child(never_finish, lambda _label, pid, *_: print(pid, flush=True), ENDLESS_LEASE))


async def work_under_a_lease():
    multiprocessing.set_forkserver_preload([])
    async with connect("quantizer", Settings()) as bus, hold_lease(bus, "x_v1", 4) as lease:
        await run_in_child(never_finish, lambda _label, pid, *_: print(pid, flush=True), lease)
