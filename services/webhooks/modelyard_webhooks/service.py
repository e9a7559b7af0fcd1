"""The webhook service hears every event, queues the public ones for each webhook that wants them, and posts them.

It publishes no event. Its consumer is in `_bus/topology.py`, and its permissions in `deploy/generate/traffic.py`.
"""

from functools import partial
from typing import Any

from nats.aio.msg import Msg

from modelyard._bus.router import Router
from modelyard._bus.service import Service, run_service
from modelyard._bus.topology import WEBHOOKS_CONSUMER
from modelyard._domain.webhooks import TEST_SUBJECT, Attempt, TestRequest
from modelyard._runtime.event_loop import in_background
from modelyard_webhooks.outbox import Outbox
from modelyard_webhooks.receiver import send_test
from modelyard_webhooks.sender import send_for_ever
from modelyard_webhooks.settings import WebhooksSettings


def make_router(outbox: Outbox, settings: WebhooksSettings) -> Router:
    router = Router("webhooks")

    @router.durable_subscriber(WEBHOOKS_CONSUMER)
    async def any_event(message: Msg) -> None:
        await outbox.add(message)

    @router.subscriber(TEST_SUBJECT, queue="webhooks", max_workers=8)
    async def test(body: Any) -> Attempt:
        webhook = (await outbox.webhooks()).get(TestRequest.model_validate(body).id)
        return await send_test(webhook, settings.webhook_timeout) if webhook else Attempt(error="it has been removed")

    return router


async def notify(settings: WebhooksSettings, service: Service) -> None:
    outbox = Outbox(service.bus)
    async with in_background(send_for_ever(service.bus, outbox, settings)):
        await make_router(outbox, settings).serve(service)


def main() -> None:
    settings = WebhooksSettings.load()
    run_service("webhooks", settings, partial(notify, settings))
