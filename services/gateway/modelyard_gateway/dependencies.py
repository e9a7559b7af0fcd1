"""What a route may ask for in its signature."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from modelyard._domain.errors import Forbidden
from modelyard_gateway.confinement import confine
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder, Role


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


def presented_key(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Forbidden("a key is needed, in the header Authorization: Bearer KEY", code="invalid_key")
    return key.strip()


async def authenticate(request: Request) -> KeyHolder:
    """Checks the key and its rate, once for each request."""
    if "caller" not in request.scope:
        gateway = await _gateway(request)
        key = await gateway.keys.verify(presented_key(request))
        gateway.rate.spend(key.id)
        request.scope["caller"] = gateway.keys.holder_of(key)
    caller: KeyHolder = request.scope["caller"]
    return caller


# This only puts the scheme into the OpenAPI document.
_BEARER = Depends(HTTPBearer(auto_error=False))


def _with_role(*roles: Role) -> Callable[..., Awaitable[KeyHolder]]:
    async def caller_with_role(request: Request, _: Annotated[object, _BEARER]) -> KeyHolder:
        caller = await authenticate(request)
        if caller.role not in roles:
            raise Forbidden(f"this needs a key with the role {' or '.join(roles)}, not {caller.role}")
        await confine(request, caller, request.app.state.gateway.directory)
        return caller

    return caller_with_role


ADMINS: tuple[Role, ...] = ("admin",)
DEVELOPERS: tuple[Role, ...] = ("admin", "developer")

Context = Annotated[Gateway, Depends(_gateway)]
# The few routes that an app's key may use take `AppKey`. `AnyKey` is any other key.
AppKey = Annotated[KeyHolder, Depends(_with_role("admin", "developer", "evaluator", "app"))]
AnyKey = Annotated[KeyHolder, Depends(_with_role("admin", "developer", "evaluator"))]
Developer = Annotated[KeyHolder, Depends(_with_role(*DEVELOPERS))]
Evaluator = Annotated[KeyHolder, Depends(_with_role("admin", "evaluator"))]
Admin = Annotated[KeyHolder, Depends(_with_role(*ADMINS))]
