from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from modelyard._domain.leaderboard import LeaderboardRow, source_notes
from modelyard._domain.plot import Element, Point, plot
from modelyard._domain.verdicts import VERDICT_MODELS
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import ADMINS, AnyKey, Context
from modelyard_gateway.routes.arena.leaderboard import Leaderboard, LeaderboardQuery, leaderboard_page
from modelyard_gateway.routes.arena.pairs import can_battle, too_few_models

router = APIRouter()


class FigureColumn(BaseModel):
    title: str
    column: str
    error_column: str | None


class LeaderboardView(Leaderboard):
    figures: list[FigureColumn]
    plot: Element | None
    notes: list[str]
    may_read_votes: bool


class BattleView(BaseModel):
    project: str
    # Those in which a battle is possible.
    projects: list[str]
    # Why none is in this one.
    obstacle: str | None


@router.get("/leaderboard")
@keeps_to_projects
async def leaderboard_view(
    query: Annotated[LeaderboardQuery, Query()], caller: AnyKey, gateway: Context
) -> LeaderboardView:
    if caller.projects and query.project == "default" and not caller.sees("default"):
        query.project = min(caller.projects)
    page = await leaderboard_page(gateway, caller, query, query.cursor, query.limit)
    figures = [figure for model in VERDICT_MODELS.values() for figure in model.headline]
    columns = [FigureColumn(**figure._asdict()) for figure in figures if figure.title and figure.column]
    return LeaderboardView(
        **dict(page),
        figures=columns,
        plot=_trade_off(page.items),
        notes=source_notes(page.source, page.judges, page.agreement),
        may_read_votes=caller.role in ADMINS,
    )


@router.get("/battle")
@keeps_to_projects
async def battle_view(caller: AnyKey, gateway: Context, project: str | None = None) -> BattleView:
    """Without a project, it chooses one."""
    deployed = defaultdict(list)
    for record in await gateway.directory.deployed(caller):
        deployed[record.submission.project].append(record)
    ready = sorted(name for name, records in deployed.items() if sum(map(can_battle, records)) >= 2)
    project = project or ("default" if "default" in ready or not ready else ready[0])
    obstacle = None if project in ready else too_few_models(project, deployed[project])
    return BattleView(project=project, projects=ready, obstacle=obstacle)


def _trade_off(rows: Sequence[LeaderboardRow]) -> Element | None:
    profiled = [row for row in rows if row.battles and row.peak_throughput]
    # A profile that never crossed the latency target has no throughput at it.
    if all(row.throughput_at_target for row in profiled):
        column, x = "throughput_at_target", "Requests a second at the latency target"
    else:
        column, x = "peak_throughput", "Most requests a second measured"
    points = [
        Point(getattr(row, column), row.rating, (row.rating_low, row.rating_high), row.id)
        for row in profiled
        if row.rating is not None and row.rating_low is not None and row.rating_high is not None
    ]
    return plot(x, "Rating, with its 95% interval", {"": points}, from_zero=False, height=300)
