"""What stands before the routes: the key, the queue's bound, the body's bound, and the client's hang-up."""

import asyncio
import hmac
from collections import Counter

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modelyard import Unavailable
from modelyard._domain.serving import KEY_ID_HEADER
from modelyard._runtime.bodies import read_body, replaying
from modelyard_predictor.api.http import refusal, response_to
from modelyard_predictor.concurrency import first_of
from modelyard_predictor.metrics import OPEN_REQUESTS, REQUESTS

_PUBLIC = ("/healthz", "/metrics")
_HUNG_UP = 499


class Guard:
    def __init__(self, app: ASGIApp, *, key: str, max_open: int, reserve: int, max_bytes: int) -> None:
        """`reserve` places beyond `max_open` are for keys that hold fewer than that, so none can shut out the rest."""
        self._app = app
        self._key = key.encode()
        self._max_open = max_open
        self._reserve = reserve
        self._max_bytes = max_bytes
        self._open: Counter[str] = Counter()
        OPEN_REQUESTS.set_function(lambda: self._open.total())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in _PUBLIC:
            await self._app(scope, receive, send)
            return
        request, exchange = Request(scope, receive), _Exchange(send)
        try:
            if refused := self._refusal(request):
                await refused(scope, receive, exchange.send)
            else:
                await self._admit(request, exchange)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # The drain ran out of time.
            if not exchange.status:
                await response_to(Unavailable("the predictor is stopping"))(scope, receive, exchange.send)
        except Exception as error:
            await response_to(error)(scope, receive, exchange.send)
        finally:
            REQUESTS.labels(exchange.status if exchange.is_answered else _HUNG_UP).inc()

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(key.encode("latin-1"), self._key):
            message = (
                "a predictor answers only to the platform's own key: call the model by its id at the gateway's /v1"
            )
            return refusal(401, message, "invalid_api_key", {"WWW-Authenticate": "Bearer"})
        taken, own = self._open.total(), self._open[request.headers.get(KEY_ID_HEADER, "")]
        reserve = self._reserve if own < self._reserve else 0
        if request.method == "POST" and taken >= self._max_open + reserve:
            message = f"this model is overloaded: {taken} requests are running or waiting"
            return refusal(429, message, "overloaded", {"Retry-After": "1"})
        return None

    async def _admit(self, request: Request, exchange: "_Exchange") -> None:
        place = Counter([request.headers.get(KEY_ID_HEADER, "")])
        self._open += place
        try:
            receive = replaying(await read_body(request, self._max_bytes), request.receive)
            # After the body, all that can still arrive is the hang-up, and that cancels the work.
            await first_of(self._app(request.scope, receive, exchange.send), request.receive())
        finally:
            self._open -= place


class _Exchange:
    """Notes how a response went."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status = 0
        self.is_answered = False

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
        else:
            self.is_answered = not message.get("more_body")
        await self._send(message)
