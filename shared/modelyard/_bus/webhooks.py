"""What NATS holds of the webhooks. The gateway writes them, and the webhook service their queues and deliveries."""

from modelyard._bus.connection import Bus
from modelyard._bus.topology import DELIVERIES, OUTBOX, WEBHOOKS, outbox_subject
from modelyard._domain.webhooks import Delivery, StoredWebhook


async def stored_webhooks(bus: Bus) -> list[StoredWebhook]:
    """Oldest first."""
    entries = [entry async for entry in bus.all_of(WEBHOOKS.stream, WEBHOOKS.subject("*"))]
    return [StoredWebhook.model_validate_json(entry.data) for entry in entries if entry.data]


async def delivery_of(bus: Bus, webhook_id: str) -> Delivery:
    stored = await bus.get(DELIVERIES, webhook_id)
    return Delivery.model_validate_json(stored.data) if stored else Delivery()


async def pending_for(bus: Bus, webhook_id: str) -> int:
    return sum((await bus.counts(OUTBOX, outbox_subject(webhook_id))).values())


async def forget_deliveries(bus: Bus, webhook_id: str) -> None:
    await bus.purge(OUTBOX, outbox_subject(webhook_id))
    await bus.forget(DELIVERIES, webhook_id)
