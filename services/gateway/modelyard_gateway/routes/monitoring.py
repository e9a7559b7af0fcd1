import asyncio
import time
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from modelyard._bus.connection import Bus
from modelyard._bus.health import Unwritable, check_writes
from modelyard._domain.errors import Forbidden, Unavailable
from modelyard_gateway.dependencies import Context, presented_key
from modelyard_gateway.gateway import Gateway

router = APIRouter(tags=["monitoring"])

# The route needs no key, so its callers share one write for this long.
_SHARED_SECONDS = 1.0
_WRITE_SECONDS = 2.0


@router.get("/health", name="health")  # vLLM's name for it, which its users' tools ask for.
@router.get("/healthz")
async def healthz(gateway: Context, request: Request) -> dict[str, str]:
    """Still 200 when NATS is away or cannot store: known models are being served, which a restart would end."""
    state = request.app.state
    if time.monotonic() >= getattr(state, "next_write_check", 0):
        state.next_write_check = time.monotonic() + _SHARED_SECONDS
        state.write_check = asyncio.create_task(_problem(gateway.bus))
    problem = await asyncio.shield(state.write_check)
    return {"status": "degraded", "reason": problem} if problem else {"status": "ok"}


async def _problem(bus: Bus) -> str | None:
    try:
        async with asyncio.timeout(_WRITE_SECONDS):
            await check_writes(bus)
    except Unwritable:
        return "NATS cannot store anything"  # Its own words name files.
    except (Unavailable, TimeoutError):
        return "NATS did not confirm a write" if bus.client.is_connected else "NATS is not connected"
    return None


@router.get("/metrics", response_class=Response)
async def metrics(gateway: Context, request: Request) -> Response:
    """Usage has labels only for a key that may see every model. Anyone else gets its totals."""
    usage = gateway.meter.metrics()
    shown = usage if await _sees_every_model(gateway, request) else usage.without_labels()
    return Response(generate_latest() + generate_latest(shown), media_type=CONTENT_TYPE_LATEST)


async def _sees_every_model(gateway: Gateway, request: Request) -> bool:
    with suppress(Forbidden, Unavailable):  # A scraper may send every target a token that is meant for others.
        key = await gateway.keys.verify(presented_key(request))
        return key.role != "app" and key.projects is None
    return False
