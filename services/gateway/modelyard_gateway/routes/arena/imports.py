"""Listing imports and withdrawing them. An import is the ballots whose subjects begin with its id."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from modelyard._bus.connection import Bus, Stored
from modelyard._bus.topology import VOTES
from modelyard._domain.errors import Conflict, NotFound
from modelyard._domain.votes import Ballot, Import, vote_subject
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.routes.arena.wire import cast

router = APIRouter(prefix="/votes")

_IMPORTED = vote_subject("import", "")
_WITHDRAWN = vote_subject("void", "import.")


@router.get("/imports")
async def list_imports(
    _: Admin, gateway: Context, scores: Annotated[bool, Query(description="Add each pair's results")] = False
) -> Page[Import]:
    """Every import, oldest first."""
    withdrawn = {key async for key, _ in _stored(gateway.bus, _WITHDRAWN)}
    imports: dict[str, Import] = {}
    async for key, stored in _stored(gateway.bus, _IMPORTED):
        id, ballot = _import_of(key), Ballot.model_validate_json(stored.data)
        entry = imports.setdefault(id, Import(id=id, time=ballot.time, actor=ballot.actor, file=ballot.file))
        votes = sum(score.votes for score in ballot.scores)
        entry.votes += votes
        if key in withdrawn:
            entry.withdrawn += votes
        elif scores:
            entry.scores += ballot.scores
    return Page(items=list(imports.values()))


class Withdrawal(BaseModel, extra="forbid"):
    import_id: str = Field(alias="import", description="The id that the import was given")


class Withdrawn(BaseModel):
    withdrawn: int = Field(description="Votes that were taken out")
    repeated: int = Field(description="Votes that an earlier request had taken out")


@router.post("/void")
async def void_votes(body: Withdrawal, caller: Admin, gateway: Context) -> Withdrawn:
    """Takes an import out of the ratings and of the evidence for retirement. Sending it again is harmless."""
    result = Withdrawn(withdrawn=0, repeated=0)
    refusal = Conflict("other votes were withdrawn under this import's id")
    async for key, stored in _stored(gateway.bus, _IMPORTED):
        if _import_of(key) != body.import_id:
            continue
        first = Ballot.model_validate_json(stored.data)
        ballot = Ballot(actor=first.actor, project=first.project, withdrawn=first.scores, withdrawn_by=caller.actor)
        votes = sum(score.votes for score in ballot.withdrawn)
        if await cast(gateway.bus, _WITHDRAWN + key, ballot, refusal):
            result.withdrawn += votes
        else:
            result.repeated += votes
    if not (result.withdrawn or result.repeated):
        raise NotFound("there is no such import; `modelyard votes imports` lists them")
    return result


def _import_of(key: str) -> str:
    return key.partition("-")[0]


async def _stored(bus: Bus, prefix: str) -> AsyncIterator[tuple[str, Stored]]:
    """Each message under the prefix, with the rest of its subject."""
    position = 0
    while stored := await bus.first_from(VOTES, f"{prefix}*", position + 1):
        position = stored.seq
        yield stored.subject.removeprefix(prefix), stored
