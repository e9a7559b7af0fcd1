"""Turns each `evaluation.started` that names a gate into one check and one verdict."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig
from structlog.contextvars import bound_contextvars

from modelyard._bus.connection import Bus, connect, patiently
from modelyard._bus.delivery import Later
from modelyard._bus.envelope import decode
from modelyard._bus.router import Router
from modelyard._bus.service import Service
from modelyard._bus.topology import EVENTS, Consumer
from modelyard._client import Client
from modelyard._domain.errors import Conflict, ModelyardError, Unavailable
from modelyard._domain.events import EvaluationStarted
from modelyard._domain.record import Record
from modelyard._domain.verdicts import Verdict
from modelyard._gate.access import call_patiently
from modelyard._runtime.backoff import backoff
from modelyard._runtime.event_loop import in_background, repeat
from modelyard._runtime.settings import Settings

log = structlog.get_logger()

_LONGEST_DELAY = 60.0
_LONGEST_BETWEEN_LOOKS = 30.0


class GateConsumer:
    def __init__(
        self, name: str, settings: Settings, client: Client, check: Callable[[Record], Coroutine[Any, Any, Verdict]]
    ) -> None:
        self._name = name
        self._settings = settings
        self._client = client
        self._check = check
        # Replicas share it. A new one starts at the stream's first event, so nothing that waits is missed.
        self._consumer = Consumer(f"gate--{name}", EVENTS, f"modelyard.{EvaluationStarted.pattern}.*")
        self._bus: Bus

    async def serve(self, concurrency: int) -> None:
        router, service = Router("evaluator"), Service(self._settings)
        router.durable_subscriber(self._consumer, max_workers=concurrency)(self._handle)
        async with connect("evaluator", self._settings) as service.bus:
            self._bus = service.bus
            await patiently(self._declare)
            log.info("waiting for models", gate=self._name)
            # Again and again, because pulling from a consumer that was deleted fails in silence.
            async with in_background(repeat(self._settings.sweep_seconds, self._declare)):
                await router.serve(service)

    async def _declare(self) -> None:
        config = ConsumerConfig(
            # With `name`, the filter is part of the request's subject, which is what NATS's permissions judge.
            name=self._consumer.name,
            durable_name=self._consumer.name,
            filter_subject=self._consumer.subject,
            ack_policy=AckPolicy.EXPLICIT,
            ack_wait=self._settings.lease_seconds,
            max_deliver=-1,
            max_ack_pending=-1,
        )
        with self._bus.outages():
            await self._bus.js.add_consumer(EVENTS.name, config)

    async def _handle(self, delivery: Msg) -> None:
        message = decode(
            delivery.subject, delivery.data, delivery.metadata.sequence.stream, delivery.metadata.timestamp
        )
        if not (message and isinstance(message.event, EvaluationStarted) and self._name in message.event.verdicts):
            return
        with bound_contextvars(submission_id=message.submission_id):
            try:
                await self._evaluate(message.submission_id, message.generation)
            except Exception as error:
                delay = backoff(delivery.metadata.num_delivered, self._settings.retry_delay, _LONGEST_DELAY)
                # As text, because structlog's default rendering shows local variables, and so keys.
                trace = "".join(traceback.format_exception(error))
                log.error(f"the check failed, and is tried again in {delay:g} s", exception=trace)
                raise Later(delay) from None

    async def _evaluate(self, submission_id: str, generation: int | None) -> None:
        record = await call_patiently(self._client.get, submission_id)
        if not self._is_wanted(record, generation or record.generation):
            return
        log.info("checking")
        checking = asyncio.create_task(self._check(record))
        watching = asyncio.create_task(patiently(partial(self._until_unwanted, record)))
        try:
            await asyncio.wait([checking, watching], return_when=asyncio.FIRST_COMPLETED)
            if watching.done():
                watching.result()
                log.info("stopped the check, which is no longer wanted")
                return
        finally:
            checking.cancel()
            watching.cancel()
            await asyncio.gather(checking, watching, return_exceptions=True)
        if checking.cancelled():
            raise Unavailable("something that the check waited for was cancelled")
        await self._post(record, checking.result())

    def _is_wanted(self, record: Record, generation: int) -> bool:
        return record.generation == generation and self._name in record.awaiting

    async def _until_unwanted(self, record: Record) -> None:
        """Any event is a reason to look. It looks again, ever less often, as an event can be early or be lost."""
        async with self._bus.listen(f"modelyard.*.*.{record.id}", backlog=1) as hints:
            looks = 0
            while True:
                with suppress(ModelyardError):
                    if not self._is_wanted(await asyncio.to_thread(self._client.get, record.id), record.generation):
                        return
                looks += 1
                with suppress(TimeoutError):
                    async with asyncio.timeout(backoff(looks, first=0.5, longest=_LONGEST_BETWEEN_LOOKS)):
                        await hints.get()
                    looks = 0

    async def _post(self, record: Record, verdict: object) -> None:
        """It waits for the gateway, so that an outage does not cost a finished check."""
        if not isinstance(verdict, Verdict):
            raise TypeError(f"a check returns a Verdict, and this one returned {type(verdict).__name__}")
        post = partial(self._client.post_verdict, record.id, self._name, generation=record.generation)
        if "generation" in (fields := verdict.model_dump()):
            raise TypeError("generation: every event has this field, so a figure needs another name")
        try:
            await call_patiently(post, **fields)
        except Conflict as error:
            log.info("the verdict came too late", reason=error.message)
        else:
            log.info("gave the verdict", outcome=verdict.outcome)
