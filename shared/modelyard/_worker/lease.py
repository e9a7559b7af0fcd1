"""A lock that expires when its holder dies or hangs. One service's work and removals for an id share one.

The twin has its own, because it may wait for capacity for a long time while the serving model needs healing.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import LEASES
from modelyard._domain.errors import Unavailable
from modelyard._runtime.backoff import backoff
from modelyard._runtime.event_loop import in_background

# NATS may expire the entry a little early by our clock, and a write that was begun in time must also end in time.
_SHARE_OF_TERM = 0.9


class LeaseLost(Unavailable):
    """Another worker may have the job now, so this one must change nothing more."""

    code = "lease_lost"


class Lease:
    def __init__(self, bus: Bus, key: str, seconds: float) -> None:
        self._bus = bus
        self._key = key
        self._seconds = seconds
        self._holder = uuid.uuid4().hex.encode()
        self._revision = 0
        self._writing: asyncio.Task[int] | None = None
        # On `time.monotonic`, which all processes of a machine share.
        self.expires_at = 0.0

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self.expires_at

    def require(self) -> None:
        """Call this before each write that cancelling cannot stop: in a thread, or straight after a long pause."""
        if not self.is_held:
            raise LeaseLost("the lease on this work ran out, so another worker may have it")

    async def take(self) -> bool:
        """False if someone else has it."""
        while True:
            with suppress(Raced):
                await self._write()
                return True
            current = await self._bus.get(LEASES, self._key)
            if current and current.data not in (b"", self._holder):
                return False
            self._revision = current.seq if current else 0

    async def keep(self) -> None:
        """Renews it until it is lost, or could not be renewed for a whole term."""
        pause = self._seconds / 3
        while True:
            await asyncio.sleep(min(pause, self.expires_at - time.monotonic()))
            self.require()
            try:
                async with asyncio.timeout(self.expires_at - time.monotonic()):
                    await self._renew()
                pause = self._seconds / 3
            except (Unavailable, TimeoutError):
                pause = self._seconds / 20

    async def _renew(self) -> None:
        try:
            await self._write()
        except Raced:
            current = await self._bus.get(LEASES, self._key)
            if current and current.data == self._holder:  # A renewal got there, and its answer was lost.
                self._revision = current.seq
                raise Unavailable("the lease is yet to be renewed") from None
            # Also where it is free again: whoever had it meanwhile may have changed anything.
            self.expires_at = 0.0

    async def _write(self) -> None:
        sent_at = time.monotonic()
        self._writing = asyncio.create_task(self._bus.put(LEASES, self._key, self._holder, after=self._revision))
        self._writing.add_done_callback(lambda write: write.cancelled() or write.exception())  # It may be abandoned.
        self._revision = await asyncio.shield(self._writing)
        self.expires_at = sent_at + self._seconds * _SHARE_OF_TERM

    async def release(self) -> None:
        self.expires_at = 0.0
        if self._writing:  # One that landed after the release would lock the work for a whole term.
            await asyncio.wait([self._writing])
        with suppress(Unavailable, Raced):
            if self._revision:
                with suppress(Raced):
                    await self._bus.put(LEASES, self._key, b"", after=self._revision)
                    return
            # A write whose answer was not heard may still have got there.
            current = await self._bus.get(LEASES, self._key)
            if current and current.data == self._holder:
                await self._bus.put(LEASES, self._key, b"", after=current.seq)


@asynccontextmanager
async def hold_lease(bus: Bus, submission_id: str, seconds: float, *, stage: str = "") -> AsyncIterator[Lease]:
    """Waits for the lease. If it is lost meanwhile, the block is cancelled and `LeaseLost` is raised.

    A service has one for each submission, and another for each `stage` whose work can go on beside the rest.
    """
    lease = Lease(bus, ".".join(filter(None, (bus.service, submission_id, stage))), seconds)
    try:
        tries = 0
        # A lease whose answer came late may have run out already.
        while not (await lease.take() and lease.is_held):
            await asyncio.sleep(backoff(tries := tries + 1, first=0.01, longest=0.25))
        async with in_background(lease.keep()):
            yield lease
    finally:
        await lease.release()
