import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.support.waiting import until

# An engine that wants every core, and has work to do.
ENGINE = """
import os, threading, xllamacpp
from modelyard_predictor.engines.spin_wait import loaded_libgomp, yield_to_neighbours
threading.Thread(target=yield_to_neighbours, args=(loaded_libgomp(), len(os.sched_getaffinity(0)))).start()
print(len(os.listdir("/proc/self/task")), flush=True)
while True: pass
"""


@pytest.mark.skipif(not psutil.LINUX, reason="only the Linux build uses libgomp")
def test_beside_a_busy_neighbour_the_engine_has_more_threads_than_cpus_so_libgomp_stops_spinning():
    with ExitStack() as stack:

        def start(code):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        engine = start(ENGINE)
        threads = int(engine.stdout.readline())
        start("while True: pass")
        until(lambda: psutil.Process(engine.pid).num_threads() > threads + len(os.sched_getaffinity(0)))
