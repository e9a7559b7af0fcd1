"""Keeps one record current while work on it goes on."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from nats.aio.msg import Msg

from modelyard._bus.connection import Bus
from modelyard._bus.topology import RECORDS
from modelyard._domain.errors import Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_id

# Reading sooner would shorten a rare wait, and cost a busy bus a fifth of its throughput.
_REREAD_SECONDS = 1.0


class RecordWatch:
    """`record` moves on while `until` is being awaited."""

    def __init__(self, bus: Bus, data: bytes, writes: asyncio.Queue[Msg]) -> None:
        self.record = LiveRecord.model_validate_json(data)
        self._data = data
        self._bus = bus
        self._writes = writes

    async def until(self, condition: Callable[[LiveRecord], bool]) -> None:
        while not condition(self.record):
            # Overhearing the manager's write costs no consumer. Reading again covers what an outage hid, and a
            # write that NATS had passed on but not yet stored as the watch began.
            try:
                async with asyncio.timeout(_REREAD_SECONDS):
                    write = await self._writes.get()
                self._advance(write.data)
            except TimeoutError:
                with suppress(Unavailable):
                    await self.refresh()

    async def refresh(self) -> None:
        if stored := await self._bus.get(RECORDS, self.record.id):
            self._advance(stored.data)

    def _advance(self, data: bytes) -> None:
        # Parsing is a worker's largest cost on the bus, and most reads find nothing new.
        if data and data != self._data:
            latest = LiveRecord.model_validate_json(data)
            if latest.version > self.record.version:
                self.record, self._data = latest, data

    async def run_until(self, condition: Callable[[LiveRecord], bool], work: Coroutine[Any, Any, None]) -> None:
        """Do the work, but cancel it as soon as the record meets the condition."""
        tasks = [asyncio.create_task(work), asyncio.create_task(self.until(condition))]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def watch_record(bus: Bus, submission_id: str) -> AsyncIterator[RecordWatch | None]:
    if not is_id(submission_id):
        yield None
        return
    async with bus.listen(RECORDS.subject(submission_id), backlog=1) as writes:
        stored = await bus.get(RECORDS, submission_id)
        yield RecordWatch(bus, stored.data, writes) if stored and stored.data else None
