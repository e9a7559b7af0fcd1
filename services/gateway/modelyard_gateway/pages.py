import asyncio
from collections.abc import Iterator
from typing import Generic, TypeVar

from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from modelyard._domain.errors import NotFound
from modelyard._store.data import in_chunks

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(default=None, description="The `cursor` of the next page; null on the last")


async def streamed_page(lines: Iterator[bytes], what: str) -> StreamingResponse:
    """All the lines of a file in the data store, as one page."""
    chunks = in_chunks(lines)
    try:  # Once the stream has begun, a fault can only cut it off.
        first: list[bytes] = await asyncio.to_thread(next, chunks, [])
    except NotFound:
        cause = "they were removed, or the gateway's store is not the scorer's"
        raise NotFound(f"{what} are not in the store: {cause}") from None

    def pieces() -> Iterator[bytes]:
        yield b'{"items":[\n' + b",\n".join(first)
        for chunk in chunks:
            yield b",\n" + b",\n".join(chunk)
        yield b'\n],"next":null}\n'

    return StreamingResponse(pieces(), media_type="application/json")
