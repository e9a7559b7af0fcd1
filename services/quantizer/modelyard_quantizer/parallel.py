"""Sharing the cores among threads. Small operations scale better side by side than each split over all the cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

import torch

from modelyard_quantizer.progress import Report

Work = Callable[[Report], None]


def on_all_cores(batches: Iterable[list[Callable[[], None]]]) -> None:
    """A core for each batch."""
    with _pool(torch.get_num_threads(), cores_each=1) as pool:
        list(pool.map(lambda steps: [step() for step in steps], batches))


def side_by_side(report: Report, shown: Work, *others: Work) -> None:
    """Each gets half of the cores. After a failure or an interrupt, the rest stop at their next report."""
    is_over = threading.Event()

    def report_or_stop(work: Work, label: str, done: int, total: int, unit: str) -> None:
        if is_over.is_set():
            raise CancelledError
        if work is shown:
            report(label, done, total, unit)

    with _pool(1 + len(others), cores_each=max(1, torch.get_num_threads() // 2)) as pool:
        try:
            running = [pool.submit(work, partial(report_or_stop, work)) for work in (shown, *others)]
            ended, _ = wait(running, return_when=FIRST_EXCEPTION)
        finally:
            is_over.set()
    for each in ended:
        each.result()


@contextmanager
def _pool(workers: int, cores_each: int) -> Iterator[ThreadPoolExecutor]:
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores_each,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
