"""A bucket read through to NATS, with a copy of what must still be known when NATS is down."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from modelyard._bus.connection import Bus
from modelyard._bus.topology import Bucket
from modelyard._domain.errors import Unavailable

log = structlog.get_logger()
T = TypeVar("T", bound=BaseModel)
R = TypeVar("R")

_PATIENCE_SECONDS = 0.5


class Impatience:
    """A NATS that hangs keeps its connection open. While one read is overdue, nobody waits for another."""

    def __init__(self) -> None:
        self._overdue: set[asyncio.Task[Any]] = set()

    async def read(self, read: Callable[[], Coroutine[Any, Any, R]]) -> R:
        if not self._overdue:
            task = asyncio.create_task(read())
            task.add_done_callback(self._ended)
            await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
            if task.done():
                return task.result()
            self._overdue.add(task)
        raise Unavailable("NATS is slow to answer", code="bus_unavailable")

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._overdue.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log the error of a read that was given up.


class Mirror(Generic[T]):
    def __init__(
        self,
        bus: Bus,
        impatience: Impatience,
        bucket: Bucket,
        kind: type[T],
        keep: Callable[[T], bool] = lambda _: True,
        most: int | None = None,
    ) -> None:
        """With `most`, only that many are kept: those last asked for or changed."""
        self.known: dict[str, T] = {}
        self._most = most
        self._bus = bus
        self._impatience = impatience
        self._bucket = bucket
        self._kind = kind
        self._keep = keep
        self._position = 0

    async def fresh(self, key: str) -> T | None:
        stored = await self._bus.get(self._bucket, key)
        return self._note(key, stored.data if stored else b"")

    async def get(self, key: str) -> T | None:
        """Fresh if NATS answers, and otherwise as last seen."""
        if key in self.known:
            with suppress(Unavailable):
                return await self._impatience.read(lambda: self.fresh(key))
        return self.known.get(key) or await self.fresh(key)

    async def values(self, listed_in: Bucket | None = None) -> list[T]:
        """Fresh values for the keys of this bucket or another, in the order of their keys."""
        keys = await self._bus.keys(listed_in or self._bucket)
        return [value for value in await asyncio.gather(*map(self.fresh, keys)) if value is not None]

    async def values_or_known(self, listed_in: Bucket | None = None) -> list[T]:
        with suppress(Unavailable):
            return await self._impatience.read(lambda: self.values(listed_in))
        return [value for _, value in sorted(self.known.items())]

    async def load(self, listed_in: Bucket | None = None) -> None:
        self._position = await self._bus.last_seq(self._bucket.stream)
        keys = await self._bus.keys(listed_in or self._bucket)
        await asyncio.gather(*map(self.fresh, keys[: self._most]))

    async def follow(self) -> None:
        """Keeps the copy current from `load` on, so that it also knows what nobody has asked for yet."""
        async for stored in self._bus.follow(self._bucket.stream, self._bucket.subject(">"), self._position):
            self._position = stored.seq
            self._note(stored.subject.removeprefix(self._bucket.subject("")), stored.data)

    def _note(self, key: str, data: bytes) -> T | None:
        try:
            value = self._kind.model_validate_json(data) if data else None
        except ValidationError:
            log.error("a stored value cannot be read", bucket=self._bucket.name, entry=key)
            value = None
        self.known.pop(key, None)
        if value is not None and self._keep(value):
            self.known[key] = value
        if self._most and len(self.known) > self._most:
            del self.known[next(iter(self.known))]
        return value
