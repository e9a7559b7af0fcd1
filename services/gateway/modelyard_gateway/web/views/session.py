from fastapi import APIRouter
from pydantic import BaseModel

from modelyard_gateway.dependencies import ADMINS, DEVELOPERS, AnyKey

router = APIRouter()


class Session(BaseModel):
    name: str
    role: str
    may_submit: bool
    may_move_aliases: bool


@router.get("/session")
async def session_view(caller: AnyKey) -> Session:
    role = caller.role
    return Session(name=caller.actor, role=role, may_submit=role in DEVELOPERS, may_move_aliases=role in ADMINS)
