"""Empties the queues. Each webhook has a task of its own, so a dead receiver holds up no other."""

import asyncio
from collections import deque
from contextlib import aclosing, suppress
from functools import partial

import structlog

from modelyard._bus.connection import Bus, Stored, patiently
from modelyard._bus.topology import DELIVERIES, OUTBOX, outbox_subject
from modelyard._bus.webhooks import delivery_of, forget_deliveries
from modelyard._domain.errors import Unavailable
from modelyard._domain.record import utc_now
from modelyard._domain.webhooks import Attempt, Delivery, StoredWebhook
from modelyard._runtime.backoff import backoff
from modelyard._runtime.event_loop import in_background
from modelyard._worker.lease import hold_lease
from modelyard_webhooks.outbox import ID_HEADER, Outbox
from modelyard_webhooks.receiver import Receiver
from modelyard_webhooks.settings import WebhooksSettings

log = structlog.get_logger()

_LOOK_SECONDS = 0.5
# These say that the receiver is away, or that the address is wrong. Any other error may be about one event.
_WHATEVER_THE_EVENT = (None, 404, 408, 410, 429, 502, 503, 504)
_TRIES_BEFORE_SETTING_ASIDE = 3
_MOST_SET_ASIDE = 1000


async def send_for_ever(bus: Bus, outbox: Outbox, settings: WebhooksSettings) -> None:
    """One replica sends at a time, which keeps each queue in order."""
    while True:
        with suppress(Unavailable):
            if await outbox.webhooks():
                async with hold_lease(bus, "senders", settings.lease_seconds):
                    await _keep_a_sender_each(bus, outbox, settings)
        await asyncio.sleep(_LOOK_SECONDS)


async def _keep_a_sender_each(bus: Bus, outbox: Outbox, settings: WebhooksSettings) -> None:
    senders: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        while True:
            webhooks = await patiently(outbox.webhooks)
            for id in senders.keys() - webhooks.keys():
                senders[id].cancel()
                await asyncio.wait([senders.pop(id)])
                await patiently(partial(forget_deliveries, bus, id))  # What was written while it was being removed.
            for id in webhooks.keys() - senders.keys():
                senders[id] = group.create_task(_send_all(bus, webhooks[id], settings))
            await asyncio.sleep(_LOOK_SECONDS)


async def _send_all(bus: Bus, webhook: StoredWebhook, settings: WebhooksSettings) -> None:
    while True:
        try:
            async with Receiver(webhook, settings.webhook_timeout) as receiver:
                await _Sender(bus, webhook.id, receiver, await delivery_of(bus, webhook.id), settings).run()
        except Unavailable:
            await asyncio.sleep(_LOOK_SECONDS)
        except Exception:
            log.exception("a webhook's sender failed", webhook=webhook.id)
            await asyncio.sleep(settings.webhook_longest_pause)


class _Sender:
    """Sends in order. Only an event that the receiver keeps refusing lets later ones pass, and is tried on the side."""

    def __init__(self, bus: Bus, id: str, receiver: Receiver, delivery: Delivery, settings: WebhooksSettings) -> None:
        self._bus = bus
        self._id = id
        self._receiver = receiver
        self._delivery = delivery
        self._settings = settings
        self._set_aside: deque[int] = deque()
        # In a row, whichever the event, and apart from the tries on the side.
        self._failures = 0
        self._has_recovered = asyncio.Event()

    async def run(self) -> None:
        queue = self._bus.follow(OUTBOX, outbox_subject(self._id))
        async with in_background(self._retry_those_set_aside()), aclosing(queue):
            async for message in queue:
                await self._deliver_or_set_aside(message)

    async def _deliver_or_set_aside(self, message: Stored) -> None:
        refusals = 0
        while (attempt := await self._try(message)).error:
            self._failures += 1
            refusals += attempt.status not in _WHATEVER_THE_EVENT
            if refusals >= _TRIES_BEFORE_SETTING_ASIDE and len(self._set_aside) < _MOST_SET_ASIDE:
                self._set_aside.append(message.seq)
                return
            await asyncio.sleep(self._pause(self._failures, attempt))
        if self._failures:
            self._has_recovered.set()
        self._failures = 0

    async def _retry_those_set_aside(self) -> None:
        failures = 0
        while True:
            if not self._set_aside:
                failures = 0
                await asyncio.sleep(_LOOK_SECONDS)
                continue
            seq = self._set_aside.popleft()
            self._has_recovered.clear()
            message = await patiently(partial(self._bus.first_from, OUTBOX, outbox_subject(self._id), seq))
            if message and message.seq == seq and (attempt := await self._try(message)).error:
                self._set_aside.append(seq)
                failures += 1
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._pause(_TRIES_BEFORE_SETTING_ASIDE + failures, attempt)):
                        await self._has_recovered.wait()

    def _pause(self, failures: int, attempt: Attempt) -> float:
        longest = self._settings.webhook_longest_pause
        return max(backoff(failures, self._settings.retry_delay / 4, longest), min(attempt.retry_after or 0, longest))

    async def _try(self, message: Stored) -> Attempt:
        attempt = await self._receiver.post(message.headers[ID_HEADER], message.data)
        if attempt.error is None:
            await patiently(partial(self._bus.erase, OUTBOX, message.seq))
        elif attempt.error != self._delivery.error:
            log.warning("a webhook's receiver failed", webhook=self._id, error=attempt.error)
        self._delivery = self._delivery.after(attempt, utc_now())
        with suppress(Unavailable):
            await self._bus.put(DELIVERIES, self._id, self._delivery.model_dump_json().encode())
        return attempt
