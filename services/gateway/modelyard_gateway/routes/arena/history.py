"""Reading votes back."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from modelyard._bus.topology import VOTES
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.votes import Ballot, ListedVote, Source
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.pages import Page

router = APIRouter()

_MOST_SCANNED = 1000


class VotesQuery(BaseModel, extra="forbid"):
    project: str = Field("default", pattern=NAME_PATTERN)
    source: Source | None = Field(None, description="Only people's, or only those of a `judge`, which is a model")
    limit: int = Field(100, ge=1, le=_MOST_SCANNED, description="A page has more where an import is not split")
    cursor: int = Field(0, ge=0, description="The `next` of the page before")


@router.get("/votes")
@keeps_to_projects
async def list_votes(query: Annotated[VotesQuery, Query()], caller: Admin, gateway: Context) -> Page[ListedVote]:
    """Oldest first. A page may be short or empty: the list ends only where `next` is null."""
    caller.require_project(query.project)
    votes: list[ListedVote] = []
    scanned = 0
    async for stored in gateway.bus.all_of(VOTES, VOTES.subjects[0], query.cursor):
        ballot = Ballot.model_validate_json(stored.data)
        if ballot.project == query.project and query.source in (None, ballot.source):
            votes += _votes_of(ballot)
        if len(votes) >= query.limit or (scanned := scanned + 1) == _MOST_SCANNED:
            return Page(items=votes, next=str(stored.seq))
    return Page(items=votes)


def _votes_of(ballot: Ballot) -> list[ListedVote]:
    return [
        ListedVote(**dict(ballot) | dict(score) | {"a": score.a.id, "b": score.b.id, "withdrawn": is_withdrawn})
        for is_withdrawn, scores in ((False, ballot.scores), (True, ballot.withdrawn))
        for score in scores
    ]
