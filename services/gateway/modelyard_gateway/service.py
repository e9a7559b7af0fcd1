"""The gateway.

Hears: HTTP; changes to keys, aliases and records; and, on its callers' behalf, events, progress and logs.
Says: `submission.requested`, `<action>.requested`, `alias.requested` and `verdict.<name>`, each naming its caller.
"""

import socket

import structlog
import uvicorn

from modelyard._bus.connection import connect
from modelyard._runtime.event_loop import run_until_signalled
from modelyard._runtime.logging import configure_logging
from modelyard._runtime.sockets import listener_for
from modelyard_gateway.app import create_app
from modelyard_gateway.connections import timed_protocol
from modelyard_gateway.gateway import open_gateway
from modelyard_gateway.settings import GatewaySettings

log = structlog.get_logger()

_MAX_HEADER_BYTES = 64 * 1024


def main() -> None:
    """Not through `run_service`, whose monitoring server would take the port."""
    settings = GatewaySettings.load()
    configure_logging("gateway", settings.log_level)
    with listener_for(settings) as listener:
        run_until_signalled(_serve(settings, listener))


async def _serve(settings: GatewaySettings, listener: socket.socket) -> None:
    """Answers from when NATS is first reached. On SIGTERM it lets open requests finish."""
    async with connect("gateway", settings) as bus, open_gateway(settings, bus) as gateway:
        config = uvicorn.Config(
            create_app(gateway),
            http=timed_protocol(settings.gateway_stall_seconds),
            h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # Longer than load balancers keep an idle connection.
            timeout_graceful_shutdown=settings.gateway_drain_seconds,
        )
        log.info("listening", port=listener.getsockname()[1])
        await uvicorn.Server(config).serve([listener])
