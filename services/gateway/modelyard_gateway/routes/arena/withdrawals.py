"""Taking votes out of the counts, and a user's text out of the store."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Self

import structlog
from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from modelyard._bus.connection import Bus, Raced
from modelyard._domain.errors import NotFound
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.votes import Ballot
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.routes.arena.imports import imported, withdrawal_subject
from modelyard_gateway.routes.arena.voters import User
from modelyard_gateway.routes.arena.wire import Cast, all_cast, last_cast

log = structlog.get_logger()
router = APIRouter(prefix="/votes")

_Project = Annotated[str | None, Field(pattern=NAME_PATTERN, description="Only in this project")]


class Withdrawal(BaseModel, extra="forbid"):
    """The votes that match all that is given."""

    import_id: str | None = Field(None, alias="import", description="The id that the import was given")
    user: User | None = None
    key: str | None = Field(None, description="The name of the key that sent them")
    judge: str | None = Field(None, description="The model that voted, as the leaderboard names it")
    project: _Project = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.import_id or self.user or self.key or self.judge):
            raise ValueError("give an import, a user, a key or a judge")
        return self

    def matches(self, ballot: Ballot, voter: str | None) -> bool:
        wanted = (voter, self.key, self.judge, self.project)
        found = (ballot.voter, ballot.actor, ballot.judged and ballot.judged.judge, ballot.project)
        return all(each in (None, other) for each, other in zip(wanted, found, strict=True))


class Withdrawn(BaseModel):
    withdrawn: int = Field(0, description="Votes and thumbs that were taken out")
    repeated: int = Field(0, description="Those that an earlier request had taken out")


@router.post("/void")
@keeps_to_projects
async def void_votes(body: Withdrawal, caller: Admin, gateway: Context) -> Withdrawn:
    """Takes votes out of the ratings, the evidence for retirement and the export. Sending it again is harmless."""
    if body.project:
        caller.require_project(body.project)
    result, voter = Withdrawn(), gateway.signer.voter(body.user)
    async for vote in _candidates(gateway.bus, body.import_id):
        if vote.ballot.votes and caller.sees(vote.ballot.project) and body.matches(vote.ballot, voter):
            await _withdraw(gateway.bus, vote, caller.actor, result)
    if not (result.withdrawn or result.repeated):
        raise NotFound(
            "there is no such import; `modelyard votes imports` lists them" if body.import_id else "no vote matches"
        )
    log.info(
        "votes withdrawn",
        votes=result.withdrawn,
        voter=voter,
        actor=caller.actor,
        **body.model_dump(exclude={"user"}, exclude_none=True),
    )
    return result


async def _candidates(bus: Bus, import_id: str | None) -> AsyncIterator[Cast]:
    if import_id is None:
        async for batch in all_cast(bus):
            for vote in batch:
                yield vote
    else:
        async for id, vote in imported(bus):
            if id == import_id:
                yield vote


async def _withdraw(bus: Bus, vote: Cast, by: str, result: Withdrawn) -> None:
    subject = withdrawal_subject(vote.subject)
    with suppress(Raced):
        withdrawal = vote.ballot.withdrawal(by).model_dump_json().encode()
        await bus.append(subject, withdrawal, after=vote.seq if subject == vote.subject else 0)
        result.withdrawn += vote.ballot.votes
        return
    # Or else it is a thumb that was changed, whose last form comes later.
    if (last := await last_cast(bus, subject)) and last.ballot.withdrawn_by and not vote.ballot.withdrawn_thumbs:
        result.repeated += vote.ballot.votes


class Erasure(BaseModel, extra="forbid"):
    # Of any length, as in a request to a model.
    user: str = Field(min_length=1, coerce_numbers_to_str=True, description="The app's own name for its user")
    project: _Project = None


class Erased(BaseModel):
    erased: int = Field(description="Conversations that were deleted")


@router.post("/erase")
@keeps_to_projects
async def erase_text(body: Erasure, caller: Admin, gateway: Context) -> Erased:
    """Deletes the text that is kept of a user. Their votes still count."""
    if body.project:
        caller.require_project(body.project)
    voter = gateway.signer.voter(body.user)
    assert voter is not None
    projects = [body.project] if body.project else filter(caller.sees, await gateway.archive.projects())
    erased = sum([await gateway.archive.erase(voter, project) for project in projects])
    log.info("text erased", conversations=erased, voter=voter, project=body.project, actor=caller.actor)
    return Erased(erased=erased)
