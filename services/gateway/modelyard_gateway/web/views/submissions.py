from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from modelyard._domain.advice import advise
from modelyard._domain.headlines import describe_sampling, set_gates
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.plot import Element, Point, plot
from modelyard._domain.record import Record
from modelyard._domain.steps import by_step
from modelyard._domain.verdicts import QualityVerdict, SafetyVerdict
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import DEVELOPERS, AnyKey, Context
from modelyard_gateway.listing import MOST_SCANNED, list_records
from modelyard_gateway.privacy import is_owner_or_admin, record_for
from modelyard_gateway.routes.submissions import ListQuery
from modelyard_gateway.web.views.brief import Brief
from modelyard_gateway.web.views.offers import Offer, offers, withheld
from modelyard_gateway.web.views.stages import Stage, activity, stages
from modelyard_gateway.web.views.verdicts import Mark, Tile, mark, plots, quality_of, tiles

router = APIRouter()


class SubmissionRow(Brief):
    model_repo: str
    owner: str
    labels: dict[str, str]
    submitted: datetime
    activity: str
    quality: QualityVerdict | None
    outcomes: dict[str, Mark]
    teardown_due: datetime | None


class SubmissionList(BaseModel):
    items: list[SubmissionRow]
    next: str | None


class StepsView(BaseModel):
    plot: Element | None


class HistoryEntry(BaseModel):
    time: datetime
    event: str
    actor: str
    reason: str | None


class SubmissionView(Brief):
    record: Record
    has_files: bool
    pull_commands: list[str]
    retirement: str | None
    # What to do about its failure.
    advice: str | None
    gates: dict[str, str]
    sampling: str
    stages: list[Stage]
    quality: QualityVerdict | None
    safety: SafetyVerdict | None
    may_read_replies: bool
    tiles: list[Tile]
    plots: dict[str, Element]
    history: list[HistoryEntry]
    offers: list[Offer]
    withheld: str | None
    # What was submitted, for a caller who may submit it again.
    draft: dict[str, Any] | None


@router.get("/submissions")
@keeps_to_projects
async def list_view(query: Annotated[ListQuery, Query()], caller: AnyKey, gateway: Context) -> SubmissionList:
    page = await list_records(gateway.bus, query.filter(caller), query.limit, query.cursor)
    return SubmissionList(items=list(map(_row, page.items)), next=page.next)


@router.get("/steps")
@keeps_to_projects
async def steps_view(query: Annotated[ListQuery, Query()], caller: AnyKey, gateway: Context) -> StepsView:
    """Quality against the training step, with a line for each run and way of scoring."""
    steps = by_step((await list_records(gateway.bus, query.filter(caller), MOST_SCANNED, query.cursor)).items)
    lines = defaultdict(list)
    for step in steps:
        if step.step is not None and step.score is not None:
            interval = (step.interval[0], step.interval[1]) if step.interval else None
            lines[f"{step.run or 'No run'}, on {step.basis}"].append(Point(step.step, step.score, interval))
    return StepsView(plot=plot("Step", "Quality, with its 95% interval", lines, from_zero=False))


@router.get("/submissions/{id}")
async def submission_view(id: str, caller: AnyKey, gateway: Context) -> SubmissionView:
    live = await gateway.directory.record(id)
    record, advice = record_for(caller, live), advise(live)
    may_read_replies = is_owner_or_admin(caller, record) and record.status != "torndown"
    return SubmissionView.of(
        record,
        record=record,
        has_files=record.has_files,
        pull_commands=_pull_commands(record) if record.has_files and is_owner_or_admin(caller, record) else [],
        retirement=record.retirement,
        advice=advice and advice.step,
        gates=set_gates(record),
        sampling=describe_sampling(record.submission.generation_params),
        stages=stages(live),
        quality=quality_of(record),
        safety=safety if isinstance(safety := record.verdicts.get("safety"), SafetyVerdict) else None,
        may_read_replies=may_read_replies,
        tiles=tiles(record, may_read_replies=may_read_replies),
        plots=plots(record),
        history=[dict(zip(HistoryEntry.model_fields, entry, strict=True)) for entry in record.timeline()],
        offers=offers(live, caller),
        withheld=withheld(live, caller),
        draft=_draft(record, live) if caller.role in DEVELOPERS else None,
    )


def _row(record: LiveRecord) -> SubmissionRow:
    return SubmissionRow.of(
        record,
        model_repo=record.submission.model_repo,
        owner=record.owner,
        labels=record.submission.labels,
        submitted=record.history[0].time,
        activity=activity(record),
        quality=quality_of(record),
        outcomes={name: mark(verdict) for name, verdict in record.verdicts.items()},
        teardown_due=record.teardown_due,
    )


def _pull_commands(record: Record) -> list[str]:
    command = f"modelyard pull {record.id} ./{record.id}"
    return [command, f"{command} --gguf"] if record.artifact and record.artifact.engine == "llama.cpp" else [command]


def _draft(readable: Record, live: LiveRecord) -> dict[str, Any]:
    """Without the sampling that came from the checkpoint, as the next one may have another."""
    params = live.submitted_params or live.submission.generation_params
    submission = readable.submission.model_copy(update={"generation_params": params, "request_id": None})
    return submission.model_dump(mode="json", exclude_defaults=True)
