"""Deadlines on a client's connection, which uvicorn sets only between requests."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

_LOOKS = 10


def timed_protocol(seconds: float) -> type[asyncio.Protocol]:
    """h11, because unlike httptools it bounds a request's headers, which are read before any key is checked."""
    return type("TimedProtocol", (_TimedProtocol,), {"seconds": seconds})


class _TimedProtocol(H11Protocol):
    """Drops a client that takes `seconds` over its headers, or accepts nothing of a response for as long.

    It counts looks, so a pause of the gateway is not held against the client, and a token costs no timer.
    """

    seconds: float

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._stalled_looks = 0
        self._last_seen: object = None
        self._timer = self.loop.call_later(self.seconds / _LOOKS, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._stalled_looks = 0
        super().resume_writing()

    def _look(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        is_between_requests = self.cycle is None or self.cycle.response_complete
        waits_for_client = unsent or (is_between_requests and self.timeout_keep_alive_task is None)
        seen = (self.cycle, unsent)
        self._stalled_looks = self._stalled_looks + 1 if waits_for_client and seen == self._last_seen else 0
        self._last_seen = seen
        if self._stalled_looks < _LOOKS:
            self._timer = self.loop.call_later(self.seconds / _LOOKS, self._look)
        else:
            self.transport.abort()  # Closing would wait for the client to read.
