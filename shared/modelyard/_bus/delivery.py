"""Runs a handler for each message of a durable consumer, and turns its outcome into an ack or a nak."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import nats.errors
import structlog
from faststream.nats import PullSub
from nats.aio.msg import Msg

from modelyard._bus.connection import cancellable
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._runtime.backoff import backoff
from modelyard._runtime.monitoring import HANDLER_ERRORS

log = structlog.get_logger()

_DELIVERIES_WORTH_A_LINE = 3

Handle = Callable[[Msg], Awaitable[None]]


class Later(Exception):
    """Have the message delivered again after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Workers:
    """`handle` gets at most `slots` messages at a time. Those in hand are kept in `held`."""

    def __init__(self, handle: Handle, slots: int, held: dict[asyncio.Task[None], Msg]) -> None:
        self._handle = handle
        self._held = held
        self._semaphore = asyncio.Semaphore(slots)
        self._free = slots
        self._last_taken_at = 0.0

    def have_been_busy_for(self, seconds: float) -> bool:
        return self._free <= 0 and time.monotonic() - self._last_taken_at > seconds

    def taker(self, pull: PullSub) -> Callable[[Msg], Awaitable[None]]:
        async def take(message: Msg) -> None:
            if self._is_in_hand(message):
                return
            task = asyncio.create_task(self._run(message))
            self._held[task] = message
            task.add_done_callback(self._held.pop)
            # The next pull follows when this returns, so wait here until there is a slot for it.
            await asyncio.sleep(0)
            async with self._semaphore:
                pass
            # No more than is waiting, because nats-py can wait for a batch to fill. No more than there are slots
            # for, because a prefetched message would wait here while another replica is idle.
            pull.batch_size = max(min(message.metadata.num_pending, self._free), 1)

        return take

    def _is_in_hand(self, message: Msg) -> bool:
        """An outage loses heartbeats, so what is still being handled here may be delivered again."""
        return message.metadata.num_delivered > 1 and _identity(message) in map(_identity, self._held.values())

    async def _run(self, message: Msg) -> None:
        self._free -= 1
        self._last_taken_at = time.monotonic()
        try:
            async with self._semaphore:
                await self._handle(message)
        except asyncio.CancelledError:
            await quietly(message.nak())
            raise
        except Exception as error:
            await quietly(_refuse(message, error))
        else:
            await quietly(message.ack())
        finally:
            self._free += 1


def _identity(message: Msg) -> tuple[str, int]:
    return message.metadata.consumer, message.metadata.sequence.stream


def report_error(message: Msg, error: Exception) -> None:
    HANDLER_ERRORS.labels(type(error).__name__).inc()
    log.error("a handler failed", subject=message.subject, exc_info=error)


async def _refuse(message: Msg, error: Exception) -> None:
    if isinstance(error, InvalidInput):
        HANDLER_ERRORS.labels(type(error).__name__).inc()
        log.warning("dropped a message that cannot be read", subject=message.subject, error=error.message)
        await message.term()
        return
    if not isinstance(error, Later | Unavailable):
        report_error(message, error)
    elif isinstance(error, Unavailable) and message.metadata.num_delivered >= _DELIVERIES_WORTH_A_LINE:
        log.warning("a message is still being tried", subject=message.subject, error=error.message)
    delay = backoff(message.metadata.num_delivered, first=0.5, longest=30)
    await message.nak(delay=error.seconds if isinstance(error, Later) else delay)


async def quietly(call: Awaitable[None]) -> None:
    """A lost ack or nak only means one more delivery."""
    with suppress(nats.errors.Error), cancellable():
        await call
