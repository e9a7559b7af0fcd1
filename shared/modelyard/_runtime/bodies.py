"""Request bodies for the gateway and the predictor. Starlette's own limit would not answer in OpenAI's shape."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.types import Message, Receive

from modelyard._domain.errors import InvalidInput

_SMALLEST_PIECE = 1024


async def read_pieces(request: Request, limit: int, on_piece: Callable[[int], None] = lambda _: None) -> list[bytes]:
    """Refuses a body as soon as it is known to be over the limit. `on_piece` is told how many bytes have come."""
    too_large = InvalidInput(f"the body is over the limit of {limit} bytes", code="too_large")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    pieces, received = list[bytes](), 0
    async for piece in request.stream():
        if (received := received + len(piece)) > limit:
            raise too_large
        # A body that trickles in must not take many times its size, as a million tiny objects.
        is_small = pieces and len(pieces[-1]) < _SMALLEST_PIECE
        pieces.append(pieces.pop() + piece if is_small else piece)
        on_piece(received)
    return pieces


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join(await read_pieces(request, limit))


def replaying(body: bytes, receive: Receive) -> Receive:
    """Lets the app read a body that has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
