import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from modelyard._bus.envelope import Message
from modelyard._domain.errors import Conflict, InvalidInput, TimedOut, Unavailable
from modelyard._domain.events import AliasRequested
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_id, is_name
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Alias
from modelyard._domain.rollout import Percent, RolloutPlan
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.hangup import until_hangup
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.pages import Page

router = APIRouter(prefix="/aliases", tags=["aliases"])

_POLL_SECONDS = 0.1


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    expected: str | None = Field(None, max_length=64, description="Act only if the alias points at this id now")


class Move(Rollback):
    target: str = Field(description="The id of a deployed model")
    force: bool = Field(False, description="Move it even to a model that is worse, and without waiting for a score")


class Share(Move):
    percent: Percent


class Start(Move, RolloutPlan):
    pass


class Ending(BaseModel):
    model_config = ConfigDict(extra="forbid")

    canary: str | None = Field(None, max_length=64, description="Act only if this id is the canary now")


@router.get("")
@keeps_to_projects
async def list_aliases(caller: AnyKey, gateway: Context) -> Page[Alias]:
    return Page(items=await gateway.directory.aliases_for(caller))


@router.get("/{name}")
async def get_alias(name: str, _: AnyKey, gateway: Context) -> Alias:
    return await gateway.directory.alias(name)


@router.put("/{name}")
async def set_alias(name: str, body: Move, request: Request, caller: Admin, gateway: Context) -> Alias:
    """Create or move the alias, atomically. Requests under way finish on the old target.

    It waits for a quality score that is under way, and refuses a model that is worse than the present one.
    """
    if is_id(name):
        raise InvalidInput("an alias cannot look like an id, which ends in _v and a number", code="invalid_alias")
    if not is_name(name):
        raise InvalidInput("an alias is up to 63 lower-case letters, digits, - and _", code="invalid_alias")
    if not body.force:
        await until_hangup(request.receive, _until_scored(gateway, name, body.target))
    move = AliasRequested(name=name, expected=body.expected, force=body.force)
    await gateway.send(Message(body.target, move), caller)
    alias = await gateway.directory.alias(name)
    if alias.target != body.target:
        raise Conflict(f"{name} was moved to {alias.target} meanwhile", code="unexpected_target")
    return alias


@router.put("/{name}/canary")
async def set_canary(name: str, body: Share, request: Request, caller: Admin, gateway: Context) -> Alias:
    """Send a share of the alias's requests to another model, which must meet the same rule of quality as a target.

    This replaces any other canary, and takes over from a rollout.
    """
    start = AliasRequested(name=name, expected=body.expected, force=body.force, percent=body.percent)
    return await _start_canary(gateway, request, caller, body.target, start)


@router.post("/{name}/rollout")
async def start_rollout(name: str, body: Start, request: Request, caller: Admin, gateway: Context) -> Alias:
    """Raise a canary's share step by step, and then promote it, or abort. The alias's `rollout` tells how it goes."""
    plan = RolloutPlan(**body.model_dump(include=set(RolloutPlan.model_fields)))
    start = AliasRequested(name=name, expected=body.expected, force=body.force, rollout=plan)
    return await _start_canary(gateway, request, caller, body.target, start)


@router.post("/{name}/promote")
async def promote_canary(name: str, caller: Admin, gateway: Context, body: Ending | None = None) -> Alias:
    """Move the alias to its canary."""
    return await _end_canary(gateway, caller, body, AliasRequested(name=name, promote=True))


@router.post("/{name}/abort")
async def abort_canary(name: str, caller: Admin, gateway: Context, body: Ending | None = None) -> Alias:
    """Send all of the alias's requests to its target again."""
    return await _end_canary(gateway, caller, body, AliasRequested(name=name, abort=True))


async def _start_canary(
    gateway: Gateway, request: Request, caller: KeyHolder, target: str, start: AliasRequested
) -> Alias:
    await gateway.directory.alias(start.name)
    if not start.force:
        await until_hangup(request.receive, _until_scored(gateway, start.name, target))
    await gateway.send(Message(target, start), caller)
    alias = await gateway.directory.alias(start.name)
    if alias.rollout is None or alias.rollout.target != target:
        raise Conflict(f"{alias.name} was changed meanwhile", code="unexpected_target")
    return alias


async def _end_canary(gateway: Gateway, caller: KeyHolder, body: Ending | None, end: AliasRequested) -> Alias:
    alias = await gateway.directory.alias(end.name)
    canary = (body and body.canary) or (alias.canary and alias.canary.target)
    if not canary:
        last = f": {alias.rollout.target} was {alias.rollout.status}" if alias.rollout else ""
        raise Conflict(f"{alias.name} has no canary{last}", code="no_canary")
    await gateway.send(Message(canary, end), caller)
    return await gateway.directory.alias(end.name)


async def _until_scored(gateway: Gateway, name: str, target: str) -> None:
    """The manager would wait too, but then the alias would move after its caller had given up."""
    try:
        async with asyncio.timeout(gateway.settings.stage_deadlines[Task.QUALITY.stage]):
            while (alias := await gateway.directory.aliases.fresh(name)) and alias.target != target:
                records = [await gateway.directory.record(each) for each in (target, alias.target)]
                if records[0].status != "deployed" or not any(record.awaits(Task.QUALITY) for record in records):
                    return
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise TimedOut(f"a quality score is still under way, so {name} has not moved") from None


@router.delete("/{name}")
async def remove_alias(name: str, query: Annotated[Rollback, Query()], caller: Admin, gateway: Context) -> Alias:
    """Gives the alias as it was. Its targets go on as they are, but are no longer held by it."""
    alias = await gateway.directory.alias(name)
    if query.expected not in (None, alias.target):
        raise Conflict(f"{name} points at {alias.target}, not at {query.expected}", code="unexpected_target")
    await gateway.send(Message(alias.target, AliasRequested(name=name, remove=True)), caller)
    return alias


@router.post("/{name}/rollback")
async def rollback_alias(
    name: str, request: Request, caller: Admin, gateway: Context, body: Rollback | None = None
) -> Alias:
    """Move the alias back to its previous target, after redeploying that if it is inactive.

    The request lasts until the alias has moved, but the rollback goes on without it.
    """
    alias = await gateway.directory.alias(name)
    target = alias.previous or alias.target  # Without a previous one, the manager says why there is none.
    rollback = AliasRequested(name=name, expected=(body and body.expected) or alias.target, rollback=True)
    record = await gateway.send(Message(target, rollback), caller)
    record = await until_hangup(request.receive, _until_rolled_back(gateway, record))
    alias = await gateway.directory.alias(name)
    if alias.target == target:
        return alias
    if record.status == "deployed":
        raise Conflict(f"{name} was moved to {alias.target} while {target} was redeployed", code="unexpected_target")
    cause = record.failure.message if record.failure else "it was stopped meanwhile"
    raise Conflict(f"{target} could not be redeployed, so the alias has not moved: {cause}", code="redeploy_failed")


async def _until_rolled_back(gateway: Gateway, record: LiveRecord) -> LiveRecord:
    deadlines = gateway.settings.stage_deadlines
    try:
        async with asyncio.timeout(deadlines["deploy"] + deadlines["stress"]):
            while record.urgent:
                await asyncio.sleep(_POLL_SECONDS)
                with suppress(Unavailable):
                    record = await gateway.directory.record(record.id)
    except TimeoutError:
        raise TimedOut(f"{record.id} is still being redeployed; the alias moves as soon as it serves") from None
    return record
