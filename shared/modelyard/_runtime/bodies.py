"""Request bodies for the gateway and the predictor. Starlette's own limit would not answer in OpenAI's shape."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.types import Message, Receive

from modelyard._domain.errors import InvalidInput


async def read_body(request: Request, limit: int, on_piece: Callable[[int], None] = lambda _: None) -> bytes:
    """Refuses a body as soon as it is known to be over the limit. `on_piece` is told how many bytes have come."""
    too_large = InvalidInput(f"the body is over the limit of {limit} bytes", code="too_large")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise too_large
        on_piece(len(body))
    return bytes(body)


def replaying(body: bytes, receive: Receive) -> Receive:
    """Lets the app read a body that has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
