"""The two ways in which these routes reach the arena."""

from typing import TypeVar

from pydantic import BaseModel

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import VOTES
from modelyard._domain.errors import Conflict, Unavailable
from modelyard._domain.votes import Ballot
from modelyard_gateway.questions import ask_service

T = TypeVar("T", bound=BaseModel)


async def cast(bus: Bus, subject: str, ballot: Ballot, if_different: Conflict) -> bool:
    """Store the ballot, once. False if the same one is already there."""
    try:
        await bus.append(subject, ballot.model_dump_json().encode(), after=0)
    except Raced:
        first = await bus.last(VOTES, subject)
        if first is None:  # In a cluster, the write that won may not be committed yet.
            raise Unavailable("this was sent twice at once; send it again", code="bus_unavailable") from None
        if Ballot.model_validate_json(first.data).digest != ballot.digest:
            raise if_different from None
        return False
    return True


async def ask_arena(bus: Bus, subject: str, question: BaseModel, answer: type[T]) -> T:
    return await ask_service(bus, "arena", subject, answer, question)
