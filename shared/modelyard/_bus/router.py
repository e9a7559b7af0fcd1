"""What a service subscribes to, on faststream."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from faststream import AckPolicy, BaseMiddleware, Response, StreamMessage
from faststream.nats import JStream, NatsRouter, PullSub
from faststream.nats.message import NatsMessage
from nats.aio.msg import Msg

from modelyard._bus.connection import Bus, inbox_prefix, patiently
from modelyard._bus.delivery import Handle, Workers, quietly, report_error
from modelyard._bus.service import Service
from modelyard._bus.topology import Consumer

# On the answer to a request whose handler failed.
ERROR_HEADER = "Nats-Service-Error"

_PULL_SECONDS = 1.0


class Router(NatsRouter):
    """faststream's router, with durable subscribers besides. A handler's error is always logged and counted."""

    def __init__(self, service: str) -> None:
        super().__init__(middlewares=[_ReportErrors])
        self.service = service
        self._consumers: list[Consumer] = []
        self._held: dict[asyncio.Task[None], Msg] = {}

    def durable_subscriber(self, *consumers: Consumer, max_workers: int = 1) -> Callable[[Handle], Workers]:
        """For consumers that the manager declares. Unlike faststream's own `max_workers`, nothing is prefetched."""

        def subscribe(handle: Handle) -> Workers:
            workers = Workers(handle, max_workers, self._held)
            for consumer in consumers:
                pull = PullSub(batch_size=1, timeout=_PULL_SECONDS)
                self.subscriber(
                    consumer.subject,
                    stream=JStream(consumer.stream.name, declare=False),
                    durable=consumer.name,
                    pull_sub=pull,
                    ack_policy=AckPolicy.MANUAL,
                    inbox_prefix=f"{inbox_prefix(self.service)}.".encode(),
                    no_reply=True,
                    parser=_unparsed,
                    decoder=_undecoded,
                )(workers.taker(pull))
            self._consumers += consumers
            return workers

        return subscribe

    async def serve(self, service: Service) -> None:
        """Runs until cancelled, and then hands back at once whatever is unfinished."""
        bus = service.bus
        for consumer in self._consumers:
            await patiently(partial(bus.consumer_info, consumer))  # Until the manager has declared it.
        service.consumers += self._consumers
        bus.broker.include_router(self)
        try:
            await patiently(partial(_subscribe, bus))
            service.ready()
            while True:
                await asyncio.sleep(service.settings.lease_seconds / 3)
                for message in list(self._held.values()):
                    await quietly(message.in_progress())
        finally:
            # Pulling stops first, or this process would be sent what it hands back.
            for subscriber in self.subscribers:
                await quietly(subscriber.stop())
            for task in self._held:
                task.cancel()
            await asyncio.gather(*self._held, return_exceptions=True)


class _ReportErrors(BaseMiddleware[Any, Any]):
    async def consume_scope(self, call_next: Callable[[Any], Awaitable[Any]], msg: StreamMessage[Msg]) -> Any:
        try:
            return await call_next(msg)
        except Exception as error:
            report_error(msg.raw_message, error)
            # Whoever asked need not wait for an answer that will not come.
            return Response(b"", headers={ERROR_HEADER: type(error).__name__})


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
