"""A project's policy. The manager applies it to each submission as that comes."""

from dataclasses import replace
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Body, Path
from pydantic import BaseModel, Field, SkipValidation
from pydantic_core import to_json

from modelyard._bus.envelope import Message
from modelyard._bus.quality import project_policy, resolve_model
from modelyard._bus.topology import PROJECTS
from modelyard._domain.errors import Forbidden, InvalidInput, NotFound
from modelyard._domain.events import HoldRequested
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.policy import ProjectPolicy, parse_policy
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, AnyKey, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.routes.suites import find_suite

log = structlog.get_logger()
router = APIRouter(prefix="/projects", tags=["quality"])

_Name = Annotated[str, Path(pattern=NAME_PATTERN)]
_EXAMPLE = {"quality": {"suite": "support", "baseline": "support-bot"}, "gates": {"max_regression": 0.05}}


class Project(BaseModel):
    name: str
    quality: dict[str, Any] = Field(description="The fields of a submission's `quality` that the policy sets")
    gates: dict[str, Any] = Field(description="Those of its `gates`")
    keep_conversations_days: int | None = Field(None, exclude_if=lambda days: days is None)
    retire_by_judge: bool = Field(False, exclude_if=lambda is_set: not is_set)


@router.get("")
@keeps_to_projects
async def list_projects(caller: AnyKey, gateway: Context) -> Page[Project]:
    """Those that have a policy."""
    projects = [
        await get_project(name, caller, gateway) for name in await gateway.bus.keys(PROJECTS) if caller.sees(name)
    ]
    return Page(items=[project for project in projects if project != Project(name=project.name, quality={}, gates={})])


@router.get("/{name}")
async def get_project(name: _Name, _: AnyKey, gateway: Context) -> Project:
    return Project(name=name, **(await project_policy(gateway.bus, name)).as_set())


@router.put("/{name}")
async def set_project(
    name: _Name,
    body: Annotated[SkipValidation[ProjectPolicy], Body(examples=[_EXAMPLE])],
    caller: Admin,
    gateway: Context,
) -> Project:
    """Replace the policy, for the submissions to come. An empty one removes it."""
    fields: object = body
    if isinstance(fields, dict) and fields.get("name") == name:  # As `GET` gives it.
        del fields["name"]
    policy = parse_policy(fields)
    for model in (policy.quality.baseline, policy.quality.judge):
        await gateway.directory.require_within(model, caller)
    try:
        suite = await find_suite(gateway, policy.quality.suite)
        suite.require_scorable(has_judge=bool(policy.quality.judge))
    except (NotFound, InvalidInput) as error:
        raise InvalidInput(f"quality.suite: {error.message}", code="invalid_policy") from None
    before = await project_policy(gateway.bus, name)
    is_open = suite.shared or suite.owner in (None, caller.actor) or policy.quality.suite == before.quality.suite
    if not (is_open or caller.is_operator):  # Whoever submits to the project gets to read its suite.
        raise Forbidden(f"quality.suite: {policy.quality.suite} is private to {suite.owner}")
    new, old = _models_of(policy), _models_of(before)
    endpoints = gateway.settings.endpoints
    ids = [model for model, field in new.items() if await resolve_model(gateway.bus, model, endpoints, field) == model]
    # A new model is held before it counts, and an old one released after.
    for model in ids:
        await gateway.send(Message(model, HoldRequested(project=name, is_held=True)), caller)
    await gateway.bus.put(PROJECTS, name, to_json(policy.as_set()))
    await gateway.archive.policies.fresh(name)
    for model in old.keys() - new.keys():
        if await gateway.bus.record(model):
            # Someone with a wider key may have chosen it from another project.
            await gateway.send(
                Message(model, HoldRequested(project=name, is_held=False)), replace(caller, projects=None)
            )
    log.info("policy set", project=name, actor=caller.actor, **policy.as_set())
    return Project(name=name, **policy.as_set())


def _models_of(policy: ProjectPolicy) -> dict[str, str]:
    """Each model reference, with its field."""
    return {name: f"quality.{field}" for field in ("baseline", "judge") if (name := getattr(policy.quality, field))}
