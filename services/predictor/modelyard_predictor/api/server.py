"""The HTTP server around the routes, from its socket to its drain."""

import asyncio
import socket

import structlog
import uvicorn
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from modelyard._runtime.sockets import listener_for
from modelyard_predictor.api.guard import Guard
from modelyard_predictor.api.http import refusal
from modelyard_predictor.api.routes import Api
from modelyard_predictor.settings import PredictorSettings

log = structlog.get_logger()

# Longer than clients keep an idle connection, so that none is closed just as it is used again.
_KEEP_ALIVE_SECONDS = 120


async def serve(api: Api, settings: PredictorSettings, key: str) -> None:
    """Returns after SIGTERM and the drain, or raises when the engine dies or hangs."""
    slots = api.predictor.slots
    max_open = slots + settings.max_queued_requests
    router = Router(api.routes(), redirect_slashes=False, default=_not_found)
    config = uvicorn.Config(
        Guard(router, key=key, max_open=max_open, reserve=slots, max_bytes=settings.max_prompt_bytes),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    server, listener = uvicorn.Server(config), listener_for(settings)
    # Connections inherit it. Without it, a token can wait 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cancel_requests() -> None:
        for request in server.server_state.tasks:
            request.cancel()

    def stop_at_once(_: object) -> None:
        server.should_exit = True
        asyncio.get_running_loop().call_later(1, cancel_requests)

    death = asyncio.create_task(api.predictor.engine.watch())
    death.add_done_callback(stop_at_once)
    engine = api.predictor.engine
    log.info("serving", engine=engine.name, context_tokens=engine.context_tokens, port=listener.getsockname()[1])
    await server.serve([listener])
    if not death.cancel():
        death.result()


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    await refusal(404, "there is no such route", "no_such_route")(scope, receive, send)
