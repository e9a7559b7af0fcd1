"""Runs one wanted task to its end: a result, a failure, or the news that it is no longer wanted."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Literal

import structlog

from modelyard._bus.connection import TooLarge, patiently
from modelyard._bus.delivery import Later
from modelyard._domain.errors import InvalidInput, ModelyardError
from modelyard._domain.events import Event, StageFailed
from modelyard._domain.record import Failure
from modelyard._runtime.backoff import backoff
from modelyard._runtime.logging import redactor
from modelyard._runtime.monitoring import STAGE_OUTCOMES, STAGE_RETRIES, STAGE_SECONDS
from modelyard._worker.job import Job
from modelyard._worker.lease import LeaseLost, hold_lease

log = structlog.get_logger()

_HAND_BACK_SECONDS = 1.0
_LONGEST_MESSAGE = 2000

Run = Callable[[Job], Awaitable[Event | Sequence[Event]]]


class StageError(ModelyardError):
    """The infrastructure failed in a way that another attempt would not mend."""


async def work_until_stale(job: Job, run: Run) -> None:
    """Returns once the record has moved on, which is also how a published result ends the work."""
    await job.watch.run_until(job.is_stale, patiently(lambda: _work(job, run)))


async def _work(job: Job, run: Run) -> None:
    """Called again after a lost lease."""
    stage = job.task.stage if job.task.is_check or job.task.is_for_twin else ""
    async with hold_lease(job.bus, job.id, job.settings.lease_seconds, stage=stage) as job.lease:
        await job.watch.refresh()  # Whoever had the lease before may have finished the work.
        if job.is_stale(job.record):
            return
        # An attempt that an outage cut short is not used up, unless another worker has made one since.
        used = job.record.wanted[job.task].attempts
        job.attempt = used - 1 if 0 < job.attempt == used else used
        try:
            await _report(job, await _attempts(job, run))
        except asyncio.CancelledError:
            await _hand_back(job)
            raise
        # Keeping the lease until the manager has heard stops a second wake-up from doing the work again.
        await asyncio.sleep(job.settings.lease_seconds)


async def _report(job: Job, results: Sequence[Event]) -> None:
    try:
        for event in results:
            job.lease.require()
            await job.publish(event)
    except TooLarge as error:
        await job.publish(_give_up(job, "infrastructure", error.code, error.message))


async def _hand_back(job: Job) -> None:
    if job.is_stale(job.record):
        return
    if not job.lease.is_held:
        log.warning("stopped, because the lease was lost")
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(_HAND_BACK_SECONDS):
            await job.waiting("waiting for another worker")


async def _attempts(job: Job, run: Run) -> Sequence[Event]:
    is_removal, most = job.task.is_removal, job.settings.max_attempts
    if job.attempt >= most and not is_removal:
        message = f"the {job.bus.service} died on each of {job.attempt} attempts; it may be running out of memory"
        return [_give_up(job, "infrastructure", "worker_died", message)]
    while True:
        await job.begin_attempt()
        try:
            return await _attempt(job, run)
        except LeaseLost:
            raise
        except Exception as error:
            if isinstance(error, InvalidInput) and not is_removal:
                return [_give_up(job, "input", error.code, error.message)]
            is_ours = isinstance(error, ModelyardError)
            code = error.code if isinstance(error, ModelyardError) else "internal_error"
            message = str(error) if is_ours else f"{type(error).__name__}: {error}"
            log.warning("the attempt failed", attempt=job.attempt, error=message, exc_info=not is_ours)
            if not is_removal and (job.attempt >= most or isinstance(error, StageError)):
                return [_give_up(job, "infrastructure", code, message)]
        # Only a removal gets here with its attempts used up. Dropping it would leak, so it is reported and put off.
        if job.attempt == most:
            await job.publish(_give_up(job, "infrastructure", code, message))
        is_stalled = job.attempt >= most
        await job.pause(f"trying again after: {_presentable(message)}", attempts_used=job.attempt, stalled=is_stalled)
        delay = backoff(job.attempt, first=job.settings.retry_delay, longest=60)
        if is_stalled:
            raise Later(delay)  # Frees the slot for other removals.
        await asyncio.sleep(delay)


async def _attempt(job: Job, run: Run) -> Sequence[Event]:
    log.info("started", task=job.task.value, attempt=job.attempt)
    if job.attempt > 1:
        STAGE_RETRIES.labels(job.task).inc()
    started, outcome = time.monotonic(), "error"
    try:
        # The manager keeps every other deadline, by ceasing to want the work. It never ceases to want a removal.
        async with asyncio.timeout(job.settings.stage_deadlines["teardown"] if job.task.is_removal else None):
            result = await run(job)
        outcome = "done"
    except asyncio.CancelledError:
        outcome = "cancelled"
        raise
    finally:
        seconds = time.monotonic() - started
        STAGE_SECONDS.labels(job.task).observe(seconds)
        STAGE_OUTCOMES.labels(job.task, outcome).inc()
        log.info("ended", task=job.task.value, outcome=outcome, seconds=round(seconds, 3))
    return [result] if isinstance(result, Event) else result


def _give_up(job: Job, kind: Literal["input", "infrastructure"], code: str, message: str) -> StageFailed:
    log.error("gave up", code=code, error=message)
    failure = Failure(kind=kind, code=code, stage=job.task.stage, message=_presentable(message))
    return StageFailed(task=job.task, failure=failure)


def _presentable(message: str) -> str:
    return redactor()(message)[:_LONGEST_MESSAGE]
