"""The screens about what is running: chat, aliases and capacity."""

import asyncio
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from modelyard._domain.capacity import Capacity
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Alias
from modelyard._domain.rollout import Rollout, RolloutPlan
from modelyard._domain.uploads import Upload
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import DEVELOPERS, AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.routes.capacity import survey
from modelyard_gateway.uploads import OwnUploads
from modelyard_gateway.web.views.brief import Brief
from modelyard_gateway.web.views.offers import Offer, offers

router = APIRouter()


class Deployed(Brief):
    max_output_tokens: int | None
    is_being_scored: bool


class DeployedModels(BaseModel):
    # Newest first.
    items: list[Deployed]


class AliasRow(BaseModel):
    name: str
    target: Brief
    previous: Brief | None
    can_roll_back: bool
    rolled_back_from: str | None
    evidence: str | None
    rollout: Rollout | None
    actor: str
    time: datetime


class AliasesView(BaseModel):
    items: list[AliasRow]
    usual_plan: RolloutPlan = RolloutPlan()


class CapacityView(Capacity):
    offers: dict[str, list[Offer]]
    uploads: list[Upload]


@router.get("/deployed")
@keeps_to_projects
async def deployed_view(caller: AnyKey, gateway: Context) -> DeployedModels:
    records = sorted(await gateway.directory.deployed(caller), key=lambda record: record.history[0].time, reverse=True)
    return DeployedModels(items=list(map(_deployed, records)))


@router.get("/aliases")
@keeps_to_projects
async def aliases_view(caller: AnyKey, gateway: Context) -> AliasesView:
    aliases = await gateway.directory.aliases_for(caller)
    return AliasesView(items=await asyncio.gather(*(_alias_row(gateway, alias) for alias in aliases)))


@router.get("/capacity")
async def capacity_view(caller: AnyKey, gateway: Context) -> CapacityView:
    capacity, records = await survey(gateway.bus)
    uploads = await OwnUploads(gateway, caller).all() if caller.role in DEVELOPERS else []
    return CapacityView(
        **dict(capacity), uploads=uploads, offers={record.id: offers(record, caller) for record in records}
    )


def _deployed(record: LiveRecord) -> Deployed:
    limit = record.submission.generation_params.max_output_tokens
    return Deployed.of(record, max_output_tokens=limit, is_being_scored=record.awaits(Task.QUALITY))


async def _alias_row(gateway: Gateway, alias: Alias) -> AliasRow:
    previous = await gateway.directory.record(alias.previous) if alias.previous else None
    return AliasRow(
        **alias.model_dump(include={"name", "rolled_back_from", "evidence", "actor", "time"}),
        rollout=alias.rollout,
        target=Brief.of(await gateway.directory.record(alias.target)),
        previous=previous and Brief.of(previous),
        can_roll_back=bool(previous and previous.status in ("deployed", "inactive") and previous.removal != "teardown"),
    )
