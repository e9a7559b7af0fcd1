"""The manager alone says what a submission's status is, and which task is wanted next.

It publishes its decisions: `status.changed`, `alias.*`, `rollout.*`, and what is `accepted`, `rejected` or
`started`.
"""

from functools import partial

from nats.aio.msg import Msg

from modelyard._bus.connection import patiently
from modelyard._bus.router import Router
from modelyard._bus.service import Service, run_service
from modelyard._bus.topology import ALIASES_CONSUMER, EVENTS_CONSUMER, SUBMISSIONS_CONSUMER, TIMERS_CONSUMER
from modelyard._runtime.event_loop import in_background, repeat
from modelyard_manager.declare import declare
from modelyard_manager.handlers import Manager
from modelyard_manager.ids import claim_installation
from modelyard_manager.references import move_safety_hold
from modelyard_manager.rollout_watch import RolloutWatch
from modelyard_manager.settings import ManagerSettings
from modelyard_manager.upgrade import upgrade

_SECONDS_BETWEEN_LOOKS = 1.0


def make_router(manager: Manager) -> Router:
    router = Router("manager")

    @router.durable_subscriber(SUBMISSIONS_CONSUMER, max_workers=32)
    async def submission_requested(message: Msg) -> None:
        await manager.on_submission(message)

    @router.durable_subscriber(EVENTS_CONSUMER, max_workers=256)
    async def any_event(message: Msg) -> None:
        await manager.on_event(message)

    @router.durable_subscriber(ALIASES_CONSUMER)
    async def alias_requested(message: Msg) -> None:
        await manager.hear(message)

    @router.durable_subscriber(TIMERS_CONSUMER, max_workers=8)
    async def timer(message: Msg) -> None:
        await manager.on_timer(message)

    return router


async def manage(settings: ManagerSettings, service: Service) -> None:
    bus = service.bus
    lacks_records = await patiently(lambda: declare(bus, settings))
    await patiently(lambda: claim_installation(bus))
    manager = Manager(bus, settings)
    if lacks_records:
        await patiently(manager.ledger.rebuild_records)
    await patiently(lambda: upgrade(bus, manager.ledger, manager.policy))
    await patiently(lambda: move_safety_hold(bus, manager.ledger, manager.policy))
    async with in_background(manager.uptime.watch(bus), repeat(_SECONDS_BETWEEN_LOOKS, RolloutWatch(bus).look)):
        await make_router(manager).serve(service)


def main() -> None:
    settings = ManagerSettings.load()
    run_service("manager", settings, partial(manage, settings))
