"""Notices when the platform stands still: NATS does not answer, or this process is paused or was not yet running."""

import asyncio
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from modelyard._bus.connection import Bus
from modelyard._bus.topology import TIMERS
from modelyard._domain.errors import Unavailable
from modelyard._domain.record import utc_now

_BEAT_SECONDS = 0.25
_SHORTEST_PAUSE = timedelta(seconds=3 * _BEAT_SECONDS)
_PAUSES_REMEMBERED = 1000


class Uptime:
    def __init__(self) -> None:
        self._last_beat = utc_now()
        # Nobody knows how long the platform was down before this start, so all of that time counts.
        self._pauses = deque([(datetime.min.replace(tzinfo=UTC), self._last_beat)], _PAUSES_REMEMBERED)

    async def watch(self, bus: Bus) -> None:
        while True:
            with suppress(Unavailable):
                await bus.last_seq(TIMERS)
                now = utc_now()
                self._pauses.extend(self._open_pause(now))
                self._last_beat = now
            await asyncio.sleep(_BEAT_SECONDS)

    def downtime(self, since: datetime, until: datetime) -> float:
        """After a pause a timer may be handled before the next beat, so the pause that is still open counts too."""
        pauses = [*self._pauses, *self._open_pause(utc_now())]
        return sum(
            max((min(end, until) - max(start, since)).total_seconds(), 0) for start, end in pauses if end > since
        )

    def _open_pause(self, now: datetime) -> list[tuple[datetime, datetime]]:
        return [(self._last_beat, now)] if now - self._last_beat > _SHORTEST_PAUSE else []
