from fastapi import APIRouter
from pydantic import BaseModel

from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import ADMINS, DEVELOPERS, AnyKey

router = APIRouter()


class Session(BaseModel):
    name: str
    role: str
    may_submit: bool
    may_move_aliases: bool
    may_set_policies: bool
    may_manage_webhooks: bool


@router.get("/session")
@keeps_to_projects
async def session_view(caller: AnyKey) -> Session:
    is_admin = caller.role in ADMINS
    may = {"may_submit": caller.role in DEVELOPERS, "may_move_aliases": is_admin, "may_set_policies": is_admin}
    return Session(name=caller.actor, role=caller.role, may_manage_webhooks=caller.is_operator, **may)
