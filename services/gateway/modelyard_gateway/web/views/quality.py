"""The suites and the projects' policies."""

from fastapi import APIRouter
from pydantic import BaseModel

from modelyard._domain.errors import Conflict, Forbidden
from modelyard._domain.suite import SuiteInfo
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import DEVELOPERS, AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.projects import Project, list_projects
from modelyard_gateway.routes.suites import list_suites, require_changeable

router = APIRouter()


class SuiteOffer(SuiteInfo):
    may_change: bool


class QualityView(BaseModel):
    # None for a key that may not see them.
    suites: list[SuiteOffer] | None
    policies: list[Project]
    # What a baseline may name.
    baselines: list[str]


@router.get("/quality")
@keeps_to_projects
async def quality_view(caller: AnyKey, gateway: Context) -> QualityView:
    suites = None
    if caller.role in DEVELOPERS:
        listed = (await list_suites(caller, gateway)).items
        suites = [SuiteOffer(**dict(each), may_change=await _may_change(gateway, caller, each.name)) for each in listed]
    deployed = await gateway.directory.deployed(caller)
    aliases = sorted(alias for record in deployed for alias in record.aliases)
    baselines = [*aliases, *gateway.settings.endpoints, *(record.id for record in deployed)]
    return QualityView(suites=suites, policies=(await list_projects(caller, gateway)).items, baselines=baselines)


async def _may_change(gateway: Gateway, caller: KeyHolder, suite: str) -> bool:
    try:
        await require_changeable(gateway, caller, suite)
    except (Conflict, Forbidden):
        return False
    return True
