"""What the page shows of verdicts, and its plots, so that its scripts need to know no verdict."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query

from modelyard._domain.headlines import describe_sampling, main_figure, sentence
from modelyard._domain.plot import Element, Point, plot
from modelyard._domain.record import Record
from modelyard._domain.verdicts import VERDICT_MODELS, BuiltInVerdict, ProfileVerdict, StressVerdict
from modelyard._domain.votes import LeaderboardRow
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.privacy import is_owner_or_admin, record_for
from modelyard_gateway.routes.arena.leaderboard import LeaderboardQuery, leaderboard_page

router = APIRouter(prefix="/views", include_in_schema=False)


@router.get("/submissions/{id}")
async def submission_view(id: str, caller: AnyKey, gateway: Context) -> dict[str, Any]:
    record = record_for(caller, await gateway.directory.record(id))
    built_in = {name: verdict for name, verdict in record.verdicts.items() if isinstance(verdict, BuiltInVerdict)}
    return {
        "record": record,
        "headlines": {name: _headline(verdict) for name, verdict in built_in.items()},
        "plots": {title: drawn for title, drawn in _plots(record).items() if drawn},
        "sampling": describe_sampling(record.submission.generation_params),
        "may_read_replies": is_owner_or_admin(caller, record) and record.status != "torndown",
    }


@router.get("/leaderboard")
async def leaderboard_view(query: Annotated[LeaderboardQuery, Query()], _: AnyKey, gateway: Context) -> dict[str, Any]:
    page = await leaderboard_page(gateway, query, query.cursor, query.limit)
    figures = [figure for model in VERDICT_MODELS.values() for figure in model.headline]
    columns = [figure._asdict() for figure in figures if figure.title and figure.column]
    return dict(page) | {"figures": columns, "plot": _trade_off(page.items)}


def _headline(verdict: BuiltInVerdict) -> dict[str, Any]:
    main = main_figure(verdict)
    return {"sentence": sentence(verdict)} | ({"title": main.title, "value": verdict.get(main.name)} if main else {})


def _plots(record: Record) -> dict[str, Element | None]:
    plots = {}
    if isinstance(profile := record.verdicts.get("profile"), ProfileVerdict) and profile.main_levels:
        plots = _profile_plots(profile.main_levels, profile.latency_target)
    if isinstance(stress := record.verdicts.get("stress"), StressVerdict):
        points = [Point(float(rank), y) for rank, y in stress.percentiles.items() if y is not None]
        plots["Stress check"] = plot("Percentile", "Seconds", {"": points})
    return plots


def _profile_plots(levels: Sequence[Mapping[str, Any]], target: float | None) -> dict[str, Element | None]:
    """One sweep: that of the first kind of load."""
    load, x = ("concurrency", "Requests at once") if "concurrency" in levels[0] else ("rate", "Requests sent a second")
    sweep = [level for level in levels if load in level]
    ranks = ("mean", "p50", "p90", "p99")
    latencies = {rank: [Point(level[load], level["latency"][rank]) for level in sweep] for rank in ranks}
    throughputs = [Point(level[load], level["throughput"]) for level in sweep]
    return {
        "Latency": plot(x, "Seconds", latencies, target=target),
        "Throughput": plot(x, "Requests a second", {"": throughputs}),
    }


def _trade_off(rows: Sequence[LeaderboardRow]) -> Element | None:
    profiled = [row for row in rows if row.battles and row.peak_throughput]
    # A profile that never crossed the latency target has no throughput at it.
    if all(row.throughput_at_target for row in profiled):
        column, x = "throughput_at_target", "Requests a second at the latency target"
    else:
        column, x = "peak_throughput", "Most requests a second measured"
    points = [Point(getattr(row, column), row.rating, (row.rating_low, row.rating_high), row.id) for row in profiled]
    return plot(x, "Rating, with its 95% interval", {"": points}, from_zero=False, height=300)
