"""The worker wrapper: give it a handler for each task, and it does the rest.

Events wake a worker, and the record says what is wanted. Work runs under a lease, is cancelled when the record
stops wanting it, and is acknowledged only after its result is stored.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from nats.aio.msg import Msg
from structlog.contextvars import bound_contextvars

from modelyard._bus import Bus
from modelyard._delivery import Later, Route, consume
from modelyard._envelope import DECISION_HEADER, decode
from modelyard._errors import Unavailable
from modelyard._events import Event
from modelyard._pipeline import Task
from modelyard._service import Service, ServiceMain, in_background, repeat, run_service
from modelyard._settings import Settings
from modelyard._topology import consumers_for
from modelyard._worker.attempts import StageError, work_until_stale
from modelyard._worker.job import Job
from modelyard._worker.queue import announce_places
from modelyard._worker.watch import RecordWatch, watch_record

__all__ = ["Handler", "Job", "StageError", "run_worker", "worker"]

_HEARING_SECONDS = 60.0
_QUEUE_SECONDS = 1.0

Background = Callable[[Bus], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Handler:
    """`run` returns the events that report its result, and must be safe to run twice.

    `InvalidInput` and `StageError` fail the stage at once. Any other exception is tried again.
    """

    run: Callable[[Job], Awaitable[Event | Sequence[Event]]]
    slots: int = 1


def run_worker(
    name: str, settings: Settings, handlers: Mapping[Task, Handler], background: Sequence[Background] = ()
) -> None:
    run_service(name, settings, worker(handlers, background))


def worker(handlers: Mapping[Task, Handler], background: Sequence[Background] = ()) -> ServiceMain:
    async def main(service: Service) -> None:
        routes = {
            task: Route(consumers_for(task), partial(_wake, service, task, handler), handler.slots)
            for task, handler in handlers.items()
        }
        queues = repeat(_QUEUE_SECONDS, partial(_show_queues, service.bus, routes))
        async with in_background(queues, *(chore(service.bus) for chore in background)):
            await consume(service, list(routes.values()))

    return main


async def _show_queues(bus: Bus, routes: Mapping[Task, Route]) -> None:
    """Not one that moves quickly, where a place would be out of date before it was read."""
    for task, route in routes.items():
        is_standing = route.free_slots <= 0 and time.monotonic() - route.last_taken_at > _QUEUE_SECONDS
        if is_standing and not task.is_removal:
            await announce_places(bus, task)


async def _wake(service: Service, task: Task, handler: Handler, delivery: Msg) -> None:
    seq = delivery.metadata.sequence.stream
    from_manager = DECISION_HEADER in (delivery.headers or {})
    if not from_manager:
        decode(delivery.subject, delivery.data, seq, delivery.metadata.timestamp)  # The manager drops it too.
    submission_id = delivery.subject.rpartition(".")[2]
    async with watch_record(service.bus, submission_id) as watch:
        if watch is None:
            if from_manager:
                raise Unavailable("the record is being rebuilt")
            return
        # The manager writes the record before its own events, but hears the others when we do.
        if not from_manager:
            await _until_heard(watch, seq)
        if task in watch.record.wanted:
            with bound_contextvars(submission_id=submission_id, stage=task.stage):
                await work_until_stale(Job(service.bus, service.settings, task, watch), handler.run)


async def _until_heard(watch: RecordWatch, seq: int) -> None:
    """Not for ever: one event that the manager cannot take in must not keep a slot from all the others."""
    try:
        async with asyncio.timeout(_HEARING_SECONDS):
            await watch.until(lambda record: record.has_heard(seq))
    except TimeoutError:
        raise Later(1.0) from None
