"""`/healthz` and `/metrics`, for services that have no HTTP server of their own."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

import structlog
from prometheus_client import Counter, Gauge, Histogram, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from modelyard._runtime.settings import Settings
from modelyard._runtime.sockets import listener_for

STAGE_SECONDS = Histogram(
    "modelyard_stage_seconds",
    "How long each attempt at a task took",
    ["task"],
    buckets=(0.1, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 14400),
)
STAGE_OUTCOMES = Counter("modelyard_stage_outcomes", "How attempts ended", ["task", "outcome"])
STAGE_RETRIES = Counter("modelyard_stage_retries", "Attempts after the first", ["task"])
HANDLER_ERRORS = Counter("modelyard_handler_errors", "Messages whose handler failed", ["error"])
QUEUE_DEPTH = Gauge("modelyard_queue_depth", "Messages that no replica has taken yet", ["consumer"])
IN_FLIGHT = Gauge("modelyard_in_flight", "Messages taken and not yet acknowledged, by all replicas", ["consumer"])


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Probes would drown the log."""


@contextmanager
def serve_monitoring(settings: Settings, problem: Callable[[], str | None]) -> Iterator[None]:
    """Serves from a thread, so that a stuck event loop is reported rather than timed out on."""
    metrics = make_wsgi_app()

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return metrics(environ, start_response)  # type: ignore[no-any-return]
        if environ["PATH_INFO"] != "/healthz":
            start_response("404 Not Found", [])
            return []
        found = problem()
        start_response("503 Service Unavailable" if found else "200 OK", [("Content-Type", "application/json")])
        return [json.dumps({"status": "down", "reason": found} if found else {"status": "ok"}).encode()]

    server = ThreadingWSGIServer((settings.host, settings.port), _Quiet, bind_and_activate=False)
    server.socket.close()
    server.socket = listener_for(settings)
    server.server_name, server.server_port = server.socket.getsockname()[:2]
    server.setup_environ()
    server.set_app(app)
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    structlog.get_logger().info("serving /healthz and /metrics", port=server.server_port)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
