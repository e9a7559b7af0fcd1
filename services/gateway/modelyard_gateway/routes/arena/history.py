"""Reading votes back."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.votes import Ballot, ListedVote, Source
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.routes.arena.wire import all_cast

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
    async for batch in all_cast(gateway.bus, query.cursor):
        for _, position, ballot in batch:
            if ballot.project == query.project and query.source in (None, ballot.source):
                votes += _votes_of(ballot)
            if len(votes) >= query.limit or position >= query.cursor + _MOST_SCANNED:
                return Page(items=votes, next=str(position))
    return Page(items=votes)


def _votes_of(ballot: Ballot) -> list[ListedVote]:
    kinds = {"counted": ballot.scores, "uncounted": ballot.uncounted, "withdrawn": ballot.withdrawn}
    return [
        ListedVote(
            **dict(ballot) | dict(score) | {"a": score.a.id, "b": score.b.id, "withdrawn": kind == "withdrawn"},
            counted=kind != "uncounted",
        )
        for kind, scores in kinds.items()
        for score in scores
    ]
