"""Lets OpenMP's threads spin only while they have the cores to themselves.

llama.cpp's threads meet hundreds of times for each token. Spinning as they wait is half again as fast as sleeping, but
once a neighbour takes a core they spin for a thread that is not running, and generation slows twentyfold. libgomp reads
its settings only at start. It does, however, cut its spin short whenever it has more threads than there are CPUs (see
GOMP_SPINCOUNT in its manual), and idle threads count. So while the machine is crowded, this keeps a spare team alive.
"""

import ctypes
import os
import threading
import time
from typing import NoReturn

import psutil

_INTERVAL_SECONDS = 0.1
_GLANCE_SECONDS = 0.04
_CALM_INTERVALS = 2
# Relaying the tokens takes less of a core than this, and a neighbour that competes for one gets more.
_TOLERATED_CORES = 0.45


def loaded_libgomp() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libgomp.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def yield_to_neighbours(libgomp: ctypes.CDLL, threads: int) -> NoReturn:
    cpus = os.sched_getaffinity(0)
    room = len(cpus) - threads + _TOLERATED_CORES
    while True:
        while _cores_used_by_others(cpus) <= room:
            pass
        # A team lasts as long as the thread that made it.
        keeper = threading.Thread(target=_keep_spare_team, args=(libgomp, cpus, room))
        keeper.start()
        keeper.join()


def _keep_spare_team(libgomp: ctypes.CDLL, cpus: set[int], room: float) -> None:
    libgomp.GOMP_parallel(libgomp.omp_get_thread_num, None, len(cpus) + 1, 0)
    calm = 0
    while calm < _CALM_INTERVALS:
        calm = calm + 1 if _cores_used_by_others(cpus) <= room else 0


def _cores_used_by_others(cpus: set[int]) -> float:
    """Over the next interval that the engine works through. What others do while it rests is no competition."""
    while True:
        if not _is_working():
            continue
        began, own, idle = time.monotonic(), time.process_time(), _idle_seconds(cpus)
        time.sleep(_INTERVAL_SECONDS)
        not_theirs = _idle_seconds(cpus) - idle + time.process_time() - own
        used = len(cpus) - not_theirs / (time.monotonic() - began)
        if _is_working():
            return used


def _is_working() -> bool:
    own = time.process_time()
    time.sleep(_GLANCE_SECONDS)
    return time.process_time() - own > _GLANCE_SECONDS / 20


def _idle_seconds(cpus: set[int]) -> float:
    return sum(times.idle + times.iowait for cpu, times in enumerate(psutil.cpu_times(percpu=True)) if cpu in cpus)
