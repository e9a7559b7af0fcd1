from collections import defaultdict
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from modelyard._bus.topology import USAGE_DAYS
from modelyard._domain.usage import Dimension, Usage
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.pages import Page
from modelyard_gateway.traffic.tally import Labels, Tally

router = APIRouter(tags=["usage"])


class UsageQuery(BaseModel, extra="forbid"):
    by: Dimension = "model"
    since: float = Field(86400, gt=0, le=USAGE_DAYS * 86400, description="Seconds before now")


class UsagePage(Page[Usage]):
    since: datetime = Field(description="The start of the minute or hour from which it counts")


@router.get("/usage")
@keeps_to_projects
async def get_usage(query: Annotated[UsageQuery, Query()], caller: AnyKey, gateway: Context) -> UsagePage:
    """The traffic through all replicas, with the busiest first. Only an admin sees other keys than their own."""
    await gateway.meter.save()
    start, rows = gateway.meter.history.since(query.since)
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    async for labels, tally in rows:
        if (name := getattr(labels, query.by)) and _may_see(caller, labels, query.by):
            tallies[name].merge(tally)
    items = [tally.as_usage(name) for name, tally in tallies.items()]
    return UsagePage(items=sorted(items, key=lambda item: (-item.requests, item.name)), since=start)


def _may_see(caller: KeyHolder, labels: Labels, by: Dimension) -> bool:
    if by != "key":
        return caller.sees(labels.project)
    is_within = labels.key_id == caller.key_id or caller.sees(labels.project)
    return is_within and (caller.role == "admin" or labels.key == caller.actor)
