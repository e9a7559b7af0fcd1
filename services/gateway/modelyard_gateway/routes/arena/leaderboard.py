import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from modelyard._bus.connection import Bus
from modelyard._bus.topology import ARENA
from modelyard._domain.headlines import leaderboard_figures
from modelyard._domain.leaderboard import (
    RANKING_SUBJECT,
    Agreement,
    DryRunReport,
    LeaderboardRow,
    Ranking,
    RankingQuestion,
    Standing,
    leaderboard_csv,
    report_key,
)
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.record import Record
from modelyard._domain.verdicts import ProfileVerdict
from modelyard._domain.votes import Source
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.pages import Page
from modelyard_gateway.routes.arena.wire import ask_arena

router = APIRouter()

_LARGEST_PAGE = 1000
_READS_AT_ONCE = 100


class LeaderboardQuery(BaseModel, extra="forbid"):
    project: str = Field("default", pattern=NAME_PATTERN)
    source: Source = Field("people", description="Whose votes to rank by. A `judge` is a model.")
    id: list[str] = Field([], max_length=100, description="Only these models; their ranks stay the project's")
    format: Literal["json", "csv"] = Field("json", description="CSV holds every row from the cursor on")
    limit: int = Field(100, ge=1, le=_LARGEST_PAGE)
    cursor: int = Field(0, ge=0, description="The `next` of the page before")


class Leaderboard(Page[LeaderboardRow]):
    project: str
    source: Source
    votes: int = Field(description="How many the ratings rest on")
    judges: dict[str, int] = Field(description="The models that have judged battles here, and how many each")
    agreement: Agreement | None
    projects: list[str] = Field(description="Those that have votes or deployed models")


@router.get("/leaderboard", response_model=Leaderboard, responses={200: {"content": {"text/csv": {}}}})
@keeps_to_projects
async def leaderboard(
    query: Annotated[LeaderboardQuery, Query()], caller: AnyKey, gateway: Context
) -> Leaderboard | Response:
    """A project's deployed models and all that were ever voted on, best first, and the unrated last."""
    if query.format == "json":
        return await leaderboard_page(gateway, caller, query, query.cursor, query.limit)
    rows: dict[str, LeaderboardRow] = {}
    cursor = str(query.cursor)
    while cursor:
        page = await leaderboard_page(gateway, caller, query, int(cursor), _LARGEST_PAGE)
        rows, cursor = rows | {row.id: row for row in page.items}, page.next or ""
    disposition = {"Content-Disposition": f'attachment; filename="leaderboard-{query.project}.csv"'}
    return Response(leaderboard_csv(list(rows.values())), media_type="text/csv", headers=disposition)


async def leaderboard_page(
    gateway: Gateway, caller: KeyHolder, query: LeaderboardQuery, skip: int, limit: int
) -> Leaderboard:
    caller.require_project(query.project)
    projects = {record.id: record.submission.project for record in await gateway.directory.deployed(caller)}
    deployed = [model for model, project in projects.items() if project == query.project]
    question = RankingQuestion(
        project=query.project, source=query.source, deployed=deployed, only=query.id, skip=skip, limit=limit
    )
    ranking = await ask_arena(gateway.bus, RANKING_SUBJECT, question, Ranking)
    rows = []
    for start in range(0, len(ranking.standings), _READS_AT_ONCE):
        standings = ranking.standings[start : start + _READS_AT_ONCE]
        rows += await asyncio.gather(*(_row(gateway.bus, standing, query.source) for standing in standings))
    return Leaderboard(
        items=[row for row in rows if row],
        next=str(skip + limit) if skip + limit < ranking.total else None,
        project=query.project,
        source=query.source,
        votes=ranking.votes,
        judges=ranking.judges,
        agreement=ranking.agreement,
        projects=sorted(filter(caller.sees, {*ranking.projects, *projects.values()})),
    )


async def _row(bus: Bus, standing: Standing, source: Source) -> LeaderboardRow | None:
    if (record := await bus.record(standing.id)) is None:
        return None
    known = dict(record) | dict(record.artifact or {}) | dict(standing)
    known |= {"latencies": _latencies(record), "would_retire": await _dry_run_reason(bus, record)}
    known |= {"condition": record.condition, "retirement": record.retirement, "source": source}
    facts = {name: value for name, value in known.items() if name in LeaderboardRow.model_fields}
    return LeaderboardRow.model_validate(facts | leaderboard_figures(record.verdicts))


def _latencies(record: Record) -> dict[int, float | None]:
    profile = record.verdicts.get("profile")
    levels = profile.main_levels if isinstance(profile, ProfileVerdict) else []
    return {level["concurrency"]: level["latency"]["mean"] for level in levels if "concurrency" in level}


async def _dry_run_reason(bus: Bus, record: Record) -> str | None:
    is_exposed = record.status == "deployed" and not record.is_in_use
    stored = await bus.get(ARENA, report_key(record.id)) if is_exposed else None
    report = DryRunReport.model_validate_json(stored.data) if stored and stored.data else None
    return report.reason if report and report.generation == record.generation else None
