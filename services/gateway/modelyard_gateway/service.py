"""The gateway.

Hears: HTTP; changes to keys, aliases and records; and, on its callers' behalf, events, progress and logs.
Says: `submission.requested`, `<action>.requested`, `alias.requested` and `verdict.<name>`, each naming its caller.
"""

import asyncio
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
import uvicorn
from sse_starlette.sse import AppStatus

from modelyard._bus import connect
from modelyard._logging import configure_logging
from modelyard._service import run_loop
from modelyard._sockets import listener_for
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
        run_loop(_until_signalled(settings, listener))
    log.info("stopped")


async def _until_signalled(settings: GatewaySettings, listener: socket.socket) -> None:
    running = asyncio.create_task(_serve(settings, listener))
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, lambda: running.cancelling() or running.cancel())
    with suppress(asyncio.CancelledError):
        await running


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are handled above, so that they also end the wait for NATS."""
        yield


async def _serve(settings: GatewaySettings, listener: socket.socket) -> None:
    """Answers from when NATS is first reached. Once cancelled, it lets open requests finish."""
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
        server = _Server(config)
        log.info("listening", port=listener.getsockname()[1])
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = AppStatus.should_exit = True  # The second ends event streams, which clients resume.
            await serving
