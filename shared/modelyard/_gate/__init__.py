"""How a `Gate` runs. It needs the extra `bus`, so `modelyard.gate` imports it only when a gate is made."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

import structlog

from modelyard._domain.record import Record
from modelyard._domain.verdicts import Verdict
from modelyard._gate.access import evaluator_client, find_bus
from modelyard._gate.consumer import GateConsumer
from modelyard._gate.threads import CallersLoop, in_another_thread
from modelyard._runtime.event_loop import run_until_signalled
from modelyard._runtime.logging import configure_logging

# It is given the record, the gateway's OpenAI base URL and an evaluator's key.
RunCheck = Callable[[Record, str, str], Coroutine[Any, Any, Verdict]]


def run(name: str, main: Coroutine[Any, Any, None]) -> None:
    if not (structlog.is_configured() or logging.getLogger().handlers):
        configure_logging(f"gate-{name}")
    run_until_signalled(main)


async def serve(
    name: str, run_check: RunCheck, concurrency: int, url: str | None, key: str | None, nats_url: str | None
) -> None:
    settings = find_bus(url, key, nats_url)
    async with evaluator_client(name, url, key) as access, CallersLoop() as callers:

        async def check(record: Record) -> Verdict:
            return await callers.run(run_check(record, access.base_url, access.key))

        # Heartbeats must go on while a check blocks this loop, or another replica would be given the same model.
        await in_another_thread(GateConsumer(name, settings, access.client, check).serve(concurrency))
