"""A connection to NATS for the operator's commands, which also run inside a service's container."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from structlog.testing import capture_logs

from modelyard._bus.connection import Bus, connect
from modelyard._domain.errors import Unavailable
from modelyard._domain.pipeline import SERVICES
from modelyard._runtime.logging import redactor
from modelyard._runtime.settings import Settings

_CONNECT_SECONDS = 20
# After one server has refused, this is left for the others.
_AFTER_A_REFUSAL = 2


@asynccontextmanager
async def operator_bus(settings: Settings) -> AsyncIterator[Bus]:
    """Unlike a service, it gives up soon, with the reason."""
    # A service's user may listen only on that service's inboxes.
    name = next((user for user in SERVICES if user == settings.nats_user), "cli")
    async with AsyncExitStack() as stack:
        lines = stack.enter_context(capture_logs())  # Connection errors are logged and retried, never raised.
        connecting = asyncio.create_task(stack.enter_async_context(connect(name, settings)))
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not connecting.done() and time.monotonic() < deadline:
            await asyncio.wait([connecting], timeout=0.05)
            if lines:
                deadline = min(deadline, time.monotonic() + _AFTER_A_REFUSAL)
        connecting.cancel()
        [outcome] = await asyncio.gather(connecting, return_exceptions=True)
        if not isinstance(outcome, Bus):
            reason = lines[-1]["error"] if lines else str(outcome) or "it does not answer"
            raise Unavailable(redactor()(f"cannot connect to NATS: {reason}"), code="bus_unavailable")
        yield outcome
