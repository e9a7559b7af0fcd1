"""The graded replies behind a verdict, and two models' replies compared, from the data store."""

import asyncio
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from modelyard._domain.comparison import Comparison, compare_replies, suites_to_compare_on
from modelyard._domain.errors import Forbidden, NotFound
from modelyard._domain.names import is_id
from modelyard._domain.record import Record
from modelyard._domain.replies import GradedReply
from modelyard._domain.verdicts import VERDICT_MODELS, BuiltInVerdict
from modelyard._store.data import DataStore
from modelyard._store.replies import answers_key, read_answers, read_replies
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.pages import Page, streamed_page
from modelyard_gateway.privacy import is_owner_or_admin

router = APIRouter(tags=["submissions"])


class RepliesQuery(BaseModel, extra="forbid"):
    verdict: str | None = Field(
        None, description="Whose replies; else the quality verdict's, or the first that has any"
    )
    worst: int | None = Field(None, ge=1, le=10**9, description="Only this many")


@router.get("/submissions/{id}/replies", response_model=Page[GradedReply])
async def replies(
    id: str, query: Annotated[RepliesQuery, Query()], caller: AnyKey, gateway: Context
) -> StreamingResponse:
    """Worst first, and all in one streamed page. For the submission's owner and admins, until teardown."""
    record = await gateway.directory.record(id)
    if not is_owner_or_admin(caller, record):
        raise Forbidden(f"only its owner or an admin may read the replies of {id}")
    name = _verdict_with_replies(record, query.verdict)
    lines = read_replies(await gateway.data_store(), id, name)
    return await streamed_page(islice(lines, query.worst), f"the {name} replies of {id}")


def _verdict_with_replies(record: Record, wanted: str | None) -> str:
    if record.status == "torndown":
        raise NotFound(f"{record.id} is torn down, and its replies went with it")
    for name in VERDICT_MODELS:
        verdict = record.verdicts.get(name)
        if wanted in (None, name) and isinstance(verdict, BuiltInVerdict) and verdict.stored_replies:
            return name
    to_come = "; its checks have not ended yet" if record.awaiting else ""
    raise NotFound(f"{record.id} has no {wanted[:63] + ' ' if wanted else ''}verdict whose replies were kept{to_come}")


class ComparisonQuery(BaseModel, extra="forbid"):
    baseline: str = Field(description="An id or an alias")
    worst: int = Field(10, ge=0, le=1000, description="The most rows to give of those that got worse")


@router.get("/submissions/{id}/comparison")
async def comparison(
    id: str, query: Annotated[ComparisonQuery, Query()], caller: AnyKey, gateway: Context
) -> Comparison:
    """Its stored replies against another model's, on a suite that both have answered. Neither model is asked."""
    await gateway.directory.require_within(query.baseline, caller)
    baseline_id = query.baseline if is_id(query.baseline) else (await gateway.directory.alias(query.baseline)).target
    record, baseline = await gateway.directory.record(id), await gateway.directory.record(baseline_id)
    compared = await asyncio.to_thread(_compare, await gateway.data_store(), record, baseline)
    is_its_own_baseline = baseline.id == record.baseline_id and compared.suite in suites_to_compare_on(record)
    may_read = is_owner_or_admin(caller, record) and (is_its_own_baseline or is_owner_or_admin(caller, baseline))
    compared.worse = compared.worse[: query.worst if may_read else 0]
    return compared


def _compare(store: DataStore, record: Record, baseline: Record) -> Comparison:
    for suite in suites_to_compare_on(record, baseline):
        own, theirs = (read_answers(store, answers_key(each, suite)) for each in (record, baseline))
        if compared := compare_replies(record.id, own, baseline.id, theirs, suite):
            return compared
    raise NotFound(f"{record.id} and {baseline.id} have no stored replies to the same suite", code="not_comparable")
