"""How these routes reach the votes stream and the arena."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from modelyard._bus.connection import Bus, Raced, Stored
from modelyard._bus.topology import VOTES
from modelyard._domain.errors import Conflict, Unavailable
from modelyard._domain.votes import Ballot
from modelyard_gateway.questions import ask_service

T = TypeVar("T", bound=BaseModel)

_READS_AT_ONCE = 64


class Cast(NamedTuple):
    subject: str
    seq: int
    ballot: Ballot

    @classmethod
    def of(cls, stored: Stored) -> "Cast":
        return cls(stored.subject, stored.seq, Ballot.model_validate_json(stored.data))


async def last_cast(bus: Bus, subject: str) -> Cast | None:
    stored = await bus.last(VOTES, subject)
    return Cast.of(stored) if stored else None


async def all_cast(bus: Bus, after: int = 0) -> AsyncIterator[list[Cast]]:
    """Every ballot up to now, oldest first, a few at a time. Like the arena, it passes over one that cannot be read."""
    end = await bus.last_seq(VOTES)
    for first in range(after + 1, end + 1, _READS_AT_ONCE):
        positions = range(first, min(first + _READS_AT_ONCE, end + 1))
        found = await asyncio.gather(*(bus.first_from(VOTES, VOTES.subjects[0], seq) for seq in positions))
        batch = []
        for seq, stored in zip(positions, found, strict=True):
            with suppress(ValidationError):
                batch += [Cast.of(stored)] if stored and stored.seq == seq else []
        yield batch


async def cast(bus: Bus, subject: str, ballot: Ballot, if_different: Conflict | None = None, after: int = 0) -> bool:
    """Store the ballot, once, or in place of the one at `after`. False if one is there already.

    `if_different` is raised instead where that one has another digest.
    """
    try:
        await bus.append(subject, ballot.model_dump_json().encode(), after=after)
    except Raced:
        first = await last_cast(bus, subject)
        if first is None or first.seq == after:  # In a cluster, the write that won may not be committed yet.
            raise Unavailable("this was sent twice at once; send it again", code="bus_unavailable") from None
        if if_different and first.ballot.digest != ballot.digest:
            raise if_different from None
        return False
    return True


async def ask_arena(bus: Bus, subject: str, question: BaseModel, answer: type[T]) -> T:
    return await ask_service(bus, "arena", subject, answer, question)
