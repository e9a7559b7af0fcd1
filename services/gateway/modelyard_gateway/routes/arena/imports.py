"""An import is the ballots whose subjects begin with its id."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query

from modelyard._bus.connection import Bus
from modelyard._bus.topology import VOTES
from modelyard._domain.votes import Import, vote_subject
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.routes.arena.wire import Cast

router = APIRouter(prefix="/votes")

_IMPORTED = vote_subject("import", "")
_WITHDRAWN = vote_subject("void", "import.")


@router.get("/imports")
@keeps_to_projects
async def list_imports(
    caller: Admin, gateway: Context, scores: Annotated[bool, Query(description="Add each pair's results")] = False
) -> Page[Import]:
    """Every import, oldest first."""
    withdrawn = {stored.subject async for stored in gateway.bus.all_of(VOTES, f"{_WITHDRAWN}*")}
    imports: dict[str, Import] = {}
    async for id, (subject, _, ballot) in imported(gateway.bus):
        if not caller.sees(ballot.project):
            continue
        entry = imports.setdefault(id, Import(id=id, time=ballot.time, actor=ballot.actor, file=ballot.file))
        entry.votes += ballot.votes
        if withdrawal_subject(subject) in withdrawn:
            entry.withdrawn += ballot.votes
        elif scores:
            entry.scores += ballot.scores
    return Page(items=list(imports.values()))


async def imported(bus: Bus) -> AsyncIterator[tuple[str, Cast]]:
    """Each ballot of an import, with the import's id."""
    async for stored in bus.all_of(VOTES, f"{_IMPORTED}*"):
        yield stored.subject.removeprefix(_IMPORTED).partition("-")[0], Cast.of(stored)


def withdrawal_subject(subject: str) -> str:
    return subject.replace(_IMPORTED, _WITHDRAWN)
