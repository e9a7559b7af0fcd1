"""Where a gate finds the bus, and how it comes by an evaluator's key."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import SecretStr

from modelyard._bus.connection import patiently
from modelyard._client import Client
from modelyard._client.connection import home_connection, locate, parse_url
from modelyard._domain.errors import Forbidden, InvalidInput, ModelyardError
from modelyard._runtime.settings import Settings

T = TypeVar("T")

_LONGEST_KEY_NAME = 63


@dataclass(frozen=True)
class Access:
    client: Client
    base_url: str
    key: str = field(repr=False)


def find_bus(url: str | None, key: str | None, nats_url: str | None) -> Settings:
    """The home's bus goes only with the home's gateway: another's events would name other submissions."""
    settings = Settings.load(nats_url=nats_url)
    if "nats_url" in settings.model_fields_set:
        return settings
    local = home_connection(settings.home, locate(url, key)[0])
    if not (found := local and (local.evaluator_nats_url or local.nats_url)):
        remedy = "set MODELYARD_NATS_URL, with the NATS user `evaluator`"
        raise InvalidInput(f"no bus is known for this gateway; {remedy}", code="invalid_setting")
    return settings.model_copy(update={"nats_url": SecretStr(found)})


async def call_patiently(call: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    """A call of the synchronous client, repeated until the gateway answers."""
    return await patiently(lambda: asyncio.to_thread(call, *arguments, **keywords))


@asynccontextmanager
async def evaluator_client(name: str, url: str | None, key: str | None) -> AsyncIterator[Access]:
    url, key = locate(url, key)
    async with _evaluator_key(name, url, key) as key:
        with Client(url, key) as client:
            yield Access(client, f"{str(parse_url(url)).rstrip('/')}/v1", key)


@asynccontextmanager
async def _evaluator_key(name: str, url: str, key: str) -> AsyncIterator[str]:
    """A check hands its key to other programs, so an admin's key, such as the home's, makes a weaker one for it."""
    with Client(url, key) as client:
        role = (await call_patiently(client.request, "GET", "/keys/self"))["role"]
        if role == "evaluator":
            yield key.strip()
            return
        if role != "admin":
            remedy = f"make one with `modelyard key create {name} --role evaluator`"
            raise Forbidden(f"a gate needs a key with the role evaluator, not {role}; {remedy}")
        wanted = {"name": f"gate-{name}"[:_LONGEST_KEY_NAME], "role": "evaluator"}
        made = await call_patiently(client.request, "POST", "/keys", json=wanted)
        try:
            yield made["key"]
        finally:
            with suppress(ModelyardError):  # The gateway may have stopped first, and nobody else was told the key.
                await asyncio.to_thread(client.request, "DELETE", f"/keys/{made['id']}")
