"""Pulls messages from durable consumers, and turns each handler's outcome into an ack or a nak."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import nats.errors
import structlog
from faststream import AckPolicy
from faststream.nats import JStream, PullSub
from faststream.nats.message import NatsMessage
from nats.aio.msg import Msg

from modelyard._bus import Bus, cancellable, inbox_prefix, patiently
from modelyard._errors import InvalidInput, Unavailable
from modelyard._service import Service
from modelyard._topology import Consumer

log = structlog.get_logger()

_PULL_SECONDS = 1.0
_LONGEST_RETRY_DELAY = 30.0
_DELIVERIES_WORTH_A_LINE = 3


class Later(Exception):
    """Have the message delivered again after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass
class Route:
    """`handle` gets the messages of these consumers, at most `slots` at a time."""

    consumers: Sequence[Consumer]
    handle: Callable[[Msg], Awaitable[None]]
    slots: int
    taken: int = 0
    last_taken_at: float = 0.0

    @property
    def free_slots(self) -> int:
        return self.slots - self.taken


async def consume(service: Service, routes: Sequence[Route]) -> None:
    """Runs until cancelled, and then hands back at once whatever is unfinished."""
    held: dict[asyncio.Task[None], Msg] = {}
    bus = service.bus
    subscribers = []
    try:
        for route in routes:
            slots = _Slots(route, held)
            for consumer in route.consumers:
                await patiently(partial(bus.consumer_info, consumer))  # Until the manager has declared it.
                pull = PullSub(batch_size=1, timeout=_PULL_SECONDS)
                subscriber = bus.broker.subscriber(
                    consumer.subject,
                    stream=JStream(consumer.stream.name, declare=False),
                    durable=consumer.name,
                    pull_sub=pull,
                    ack_policy=AckPolicy.MANUAL,
                    inbox_prefix=f"{inbox_prefix(bus.service)}.".encode(),
                    no_reply=True,
                    parser=_unparsed,
                    decoder=_undecoded,
                )
                subscriber(slots.taker(pull))
                subscribers.append(subscriber)
                service.consumers.append(consumer)
        await patiently(partial(_subscribe, bus))
        service.ready()
        while True:
            await asyncio.sleep(service.settings.lease_seconds / 3)
            for message in list(held.values()):
                await _quietly(message.in_progress())
    finally:
        # Pulling stops first, or this process would be sent what it hands back.
        for subscriber in subscribers:
            await _quietly(subscriber.stop())
        for task in held:
            task.cancel()
        await asyncio.gather(*held, return_exceptions=True)


async def _subscribe(bus: Bus) -> None:
    """Safe to repeat after an outage: a subscriber that has its subscription keeps it."""
    with bus.outages():
        await bus.broker.start()


async def _unparsed(message: Msg) -> NatsMessage:
    """The default parser draws a random id for each message, which nothing here reads."""
    return NatsMessage(message, message.data, correlation_id=message.reply)


async def _undecoded(message: NatsMessage) -> Any:
    """Handlers decode for themselves, so that bytes which are not JSON get a proper rejection."""
    return message.raw_message


class _Slots:
    def __init__(self, route: Route, held: dict[asyncio.Task[None], Msg]) -> None:
        self._route = route
        self._held = held
        self._semaphore = asyncio.Semaphore(route.slots)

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
            pull.batch_size = max(min(message.metadata.num_pending, self._route.free_slots), 1)

        return take

    def _is_in_hand(self, message: Msg) -> bool:
        """An outage loses heartbeats, so what is still being handled here may be delivered again."""
        return message.metadata.num_delivered > 1 and _identity(message) in map(_identity, self._held.values())

    async def _run(self, message: Msg) -> None:
        self._route.taken += 1
        self._route.last_taken_at = time.monotonic()
        try:
            async with self._semaphore:
                await self._route.handle(message)
        except asyncio.CancelledError:
            await _quietly(message.nak())
            raise
        except Exception as error:
            await _quietly(_refuse(message, error))
        else:
            await _quietly(message.ack())
        finally:
            self._route.taken -= 1


def _identity(message: Msg) -> tuple[str, int]:
    return message.metadata.consumer, message.metadata.sequence.stream


async def _refuse(message: Msg, error: Exception) -> None:
    if isinstance(error, InvalidInput):
        log.warning("dropped a message that cannot be read", subject=message.subject, error=error.message)
        await message.term()
        return
    if not isinstance(error, Later | Unavailable):
        log.error("a handler failed", subject=message.subject, exc_info=error)
    elif isinstance(error, Unavailable) and message.metadata.num_delivered >= _DELIVERIES_WORTH_A_LINE:
        log.warning("a message is still being tried", subject=message.subject, error=error.message)
    backoff = min(0.25 * 2 ** min(message.metadata.num_delivered, 10), _LONGEST_RETRY_DELAY)
    await message.nak(delay=error.seconds if isinstance(error, Later) else backoff)


async def _quietly(call: Awaitable[None]) -> None:
    """A lost ack or nak only means one more delivery."""
    with suppress(nats.errors.Error), cancellable():
        await call
