from typing import Annotated

import structlog
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from modelyard._domain.names import KEY_NAME_PATTERN, NAME_PATTERN
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, AnyKey, Context
from modelyard_gateway.keys import KeyInfo, KeyLimits, NewKey, Role, StoredKey
from modelyard_gateway.pages import Page

log = structlog.get_logger()
router = APIRouter(prefix="/keys", tags=["keys"])


class KeyRequest(KeyLimits):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(
        pattern=KEY_NAME_PATTERN,
        description="Who acts with the key. Keys of one name share their submissions and quota.",
    )
    role: Role = "developer"
    projects: list[Annotated[str, Field(pattern=NAME_PATTERN)]] | None = Field(
        None, min_length=1, max_length=100, description="Limits it to these"
    )


class Identity(BaseModel):
    name: str
    role: str
    projects: list[str] | None = Field(description="Only for a key that is limited", exclude_if=lambda it: it is None)


def _page(keys: list[StoredKey]) -> Page[KeyInfo]:
    oldest_first = sorted(keys, key=lambda key: str(key.created))
    return Page(items=[KeyInfo(**key.model_dump()) for key in oldest_first])


@router.post("", status_code=201)
async def create_key(body: KeyRequest, caller: Admin, gateway: Context) -> NewKey:
    """The key is shown this once: only its hash is stored."""
    created = await gateway.keys.create(body.name, body.role, body.projects and sorted(set(body.projects)), body)
    log.info(
        "key created",
        id=created.id,
        name=created.name,
        role=created.role,
        projects=created.projects,
        actor=caller.actor,
    )
    return created


@router.get("")
async def list_keys(_: Admin, gateway: Context) -> Page[KeyInfo]:
    return _page(await gateway.keys.mirror.values())


@router.get("/self")
@keeps_to_projects
async def get_own_key(caller: AnyKey) -> Identity:
    return Identity(name=caller.actor, role=caller.role, projects=sorted(caller.projects) if caller.projects else None)


@router.delete("/{id}")
async def revoke_key(id: str, caller: Admin, gateway: Context) -> Page[KeyInfo]:
    """Revoke the key with this id, or every key with this name."""
    revoked = await gateway.keys.revoke(id)
    log.info("keys revoked", ids=[key.id for key in revoked], actor=caller.actor)
    return _page(revoked)
