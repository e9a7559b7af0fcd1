"""A readers-writer lock between the processes of one machine, so that measurements do not measure other work.

Each who holds or waits for a turn keeps a ticket, a file named by its time of arrival. A ticket lapses unless it is
renewed, whereas the system's own file lock would stay with a frozen process for ever.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from modelyard._runtime.event_loop import in_background

_POLL_SECONDS = 0.02
_EXCLUSIVE, _SHARED = ".exclusive", ".shared"


@asynccontextmanager
async def take_turn(
    folder: Path, exclusive: bool, term: float, keep_waiting: Callable[[], Awaitable[bool]]
) -> AsyncIterator[None]:
    """`keep_waiting` is asked while others are ahead. If it says no, the turn begins beside theirs."""
    folder.mkdir(parents=True, exist_ok=True)
    ticket = folder / f"{time.monotonic_ns():020}-{uuid.uuid4().hex}{_EXCLUSIVE if exclusive else _SHARED}"
    ticket.touch()
    try:
        async with in_background(_renew(ticket, term)):
            while _is_behind_another(ticket, term) and await keep_waiting():
                await asyncio.sleep(_POLL_SECONDS)
            yield
    finally:
        ticket.unlink(missing_ok=True)


async def _renew(ticket: Path, term: float) -> None:
    while True:
        await asyncio.sleep(term / 3)
        ticket.touch()


def _is_behind_another(ticket: Path, term: float) -> bool:
    others = [other for other in ticket.parent.iterdir() if other != ticket and _is_valid(other, term)]
    return any(other.name < ticket.name and _EXCLUSIVE in (other.suffix, ticket.suffix) for other in others)


def _is_valid(ticket: Path, term: float) -> bool:
    with suppress(FileNotFoundError):
        if abs(time.time() - ticket.stat().st_mtime) < term:  # The clock may have been set back.
            return True
        ticket.unlink()
    return False
