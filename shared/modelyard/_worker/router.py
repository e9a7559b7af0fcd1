"""A router whose subscribers work on tasks of the pipeline table."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

from nats.aio.msg import Msg
from pydantic import BaseModel
from structlog.contextvars import bound_contextvars

from modelyard._bus.connection import Bus
from modelyard._bus.delivery import Later, Workers
from modelyard._bus.envelope import DECISION_HEADER, decode
from modelyard._bus.router import Router
from modelyard._bus.service import Service
from modelyard._bus.topology import consumers_for
from modelyard._domain.errors import Unavailable
from modelyard._domain.pipeline import REPORTS, Task
from modelyard._runtime.event_loop import in_background, repeat
from modelyard._worker.attempts import Run, work_until_stale
from modelyard._worker.job import Job
from modelyard._worker.queue import announce_places
from modelyard._worker.watch import RecordWatch, watch_record

_HEARING_SECONDS = 60.0
_QUEUE_SECONDS = 1.0

Chore = Callable[[Bus], Coroutine[Any, Any, None]]
F = TypeVar("F", bound=Callable[..., Any])


class TaskRouter:
    """Its decorators read as faststream's do. A service whose decorators contradict the table does not start."""

    def __init__(self, service: str) -> None:
        self._router = Router(service)
        self._workers: dict[Task, Workers] = {}
        self._chores: list[Chore] = []
        self._publishes: dict[object, Sequence[str]] = {}
        self._service: Service

    def subscriber(self, *event_types: str, task: Task, max_workers: int = 1) -> Callable[[Run], Run]:
        """The handler returns the events that report its result, and must be safe to run twice.

        `InvalidInput` and `StageError` fail the stage at once. Any other exception is tried again.
        """

        def subscribe(run: Run) -> Run:
            _require(f"the events that wake {task}", event_types, task.row.woken_by)
            _require(f"the events that {task} publishes", self._publishes.get(run, ()), task.row.publishes)
            self.add_task(task, run, max_workers)
            return run

        return subscribe

    def publisher(self, *event_types: str) -> Callable[[F], F]:
        def declare(function: F) -> F:
            self._publishes[function] = event_types
            return function

        return declare

    def background(self, chore: Chore) -> Chore:
        """Runs for as long as the service does."""
        if undeclared := {*self._publishes.get(chore, ())} - {*REPORTS.get(self._router.service, ())}:
            raise ValueError(f"the pipeline's REPORTS lack {', '.join(undeclared)}")
        self._chores.append(chore)
        return chore

    def responder(self, subject: str, answer: Callable[[Bus, Any], Awaitable[BaseModel]]) -> None:
        """For a plain NATS request, which one of the replicas answers. `answer` gets its body, parsed."""

        @self._router.subscriber(subject, queue=self._router.service)
        async def respond(question: Any) -> BaseModel:
            return await answer(self._service.bus, question)

    def add_task(self, task: Task, run: Run, max_workers: int) -> None:
        async def wake(delivery: Msg) -> None:
            await _wake(self._service, task, run, delivery)

        self._workers[task] = self._router.durable_subscriber(*consumers_for(task), max_workers=max_workers)(wake)

    async def serve(self, service: Service) -> None:
        self._service = service
        queues = repeat(_QUEUE_SECONDS, partial(self._show_queues, service.bus))
        async with in_background(queues, *(chore(service.bus) for chore in self._chores)):
            await self._router.serve(service)

    async def _show_queues(self, bus: Bus) -> None:
        """Not one that moves quickly, where a place would be out of date before it was read."""
        for task, workers in self._workers.items():
            if workers.have_been_busy_for(_QUEUE_SECONDS) and not task.is_removal:
                await announce_places(bus, task)


def _require(what: str, named: Sequence[str], in_the_table: Sequence[str]) -> None:
    if {*named} != {*in_the_table}:
        raise ValueError(f"by the pipeline table, {what} are {', '.join(in_the_table)}")


async def _wake(service: Service, task: Task, run: Run, delivery: Msg) -> None:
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
                await work_until_stale(Job(service.bus, service.settings, task, watch), run)


async def _until_heard(watch: RecordWatch, seq: int) -> None:
    """Not for ever: one event that the manager cannot take in must not keep a slot from all the others."""
    try:
        async with asyncio.timeout(_HEARING_SECONDS):
            await watch.until(lambda record: record.has_heard(seq))
    except TimeoutError:
        raise Later(1.0) from None
