"""Usage in NATS, by the minute and by the hour.

Each replica writes its running totals under keys of its own, so a write can be repeated and none races another.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import BaseModel

from modelyard._bus.connection import Bus
from modelyard._bus.topology import USAGE_HOURS, USAGE_MINUTES, Bucket
from modelyard._domain.record import FORMAT_VERSION
from modelyard_gateway.traffic.tally import Labels, Tally

# They fit in one message, however many bins each has.
_ROWS_OF_A_SHEET = 100


class _Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    rows: list[tuple[Labels, Tally]]


@dataclass(eq=False)
class _Sheet:
    key: str
    rows: defaultdict[Labels, Tally] = field(default_factory=lambda: defaultdict(Tally))


class _Series:
    def __init__(self, bus: Bus, bucket: Bucket, seconds: int) -> None:
        self._bus = bus
        self._bucket = bucket
        self._seconds = seconds
        self._start = 0
        self._sheet_of: dict[Labels, _Sheet] = {}
        self._newest: _Sheet | None = None
        self._unsaved: set[_Sheet] = set()
        # The period in which a question begins must still be there.
        self.reach = bucket.ttl - seconds

    def start_of(self, instant: float) -> int:
        return int(instant // self._seconds * self._seconds)

    def add(self, tallies: Mapping[Labels, Tally]) -> None:
        if (start := self.start_of(time.time())) != self._start:
            self._start, self._sheet_of, self._newest = start, {}, None
        for labels, tally in tallies.items():
            if (sheet := self._sheet_of.get(labels)) is None:
                if self._newest is None or len(self._newest.rows) >= _ROWS_OF_A_SHEET:
                    self._newest = _Sheet(f"{start}.{uuid.uuid4().hex}")
                sheet = self._sheet_of[labels] = self._newest
            sheet.rows[labels].merge(tally)
            self._unsaved.add(sheet)

    async def save(self) -> None:
        for sheet in list(self._unsaved):
            await self._bus.put(self._bucket, sheet.key, _Stored(rows=[*sheet.rows.items()]).model_dump_json().encode())
            self._unsaved.remove(sheet)

    async def rows(self, start: int) -> AsyncIterator[tuple[Labels, Tally]]:
        for key in await self._bus.keys(self._bucket):
            if int(key.partition(".")[0]) >= start and (stored := await self._bus.get(self._bucket, key)):
                for row in _Stored.model_validate_json(stored.data).rows:
                    yield row


class History:
    def __init__(self, bus: Bus) -> None:
        self._minutes, self._hours = _Series(bus, USAGE_MINUTES, 60), _Series(bus, USAGE_HOURS, 3600)

    def add(self, tallies: Mapping[Labels, Tally]) -> None:
        self._minutes.add(tallies)
        self._hours.add(tallies)

    async def save(self) -> None:
        """Not beside `add`, or another `save`. What an outage keeps it from writing is written next time."""
        await self._minutes.save()
        await self._hours.save()

    def since(self, seconds: float) -> tuple[datetime, AsyncIterator[tuple[Labels, Tally]]]:
        """Every replica's rows, and the start of the minute or hour from which they run."""
        series = self._minutes if seconds <= self._minutes.reach else self._hours
        start = series.start_of(time.time() - seconds)
        return datetime.fromtimestamp(start, UTC), series.rows(start)
