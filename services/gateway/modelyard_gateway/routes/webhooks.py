"""Webhooks. The webhook service does the sending."""

import base64
import secrets
from fnmatch import fnmatchcase
from typing import Annotated

import structlog
from fastapi import APIRouter
from pydantic import AfterValidator, AnyHttpUrl, BaseModel, ConfigDict, Field, UrlConstraints

from modelyard._bus.connection import Bus
from modelyard._bus.topology import EVENTS, WEBHOOKS
from modelyard._bus.webhooks import delivery_of, forget_deliveries, pending_for, stored_webhooks
from modelyard._domain.errors import Conflict, NotFound
from modelyard._domain.names import EVENT_TYPE_PATTERN, NAME_PATTERN
from modelyard._domain.record import utc_now
from modelyard._domain.webhooks import TEST_SUBJECT, Attempt, Format, NewWebhook, StoredWebhook, TestRequest, Webhook
from modelyard.events import PUBLIC_EVENTS, public_type
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.pages import Page
from modelyard_gateway.questions import ask_service

log = structlog.get_logger()
router = APIRouter(prefix="/webhooks", tags=["webhooks"])

_MOST_WEBHOOKS = 100
# Longer than a receiver may be given to answer.
_TEST_SECONDS = 25


def _matches_an_event(pattern: str) -> str:
    """A misspelt type would be a webhook that never fires."""
    if not public_type(pattern) and not any(fnmatchcase(type, pattern) for type in PUBLIC_EVENTS):
        raise ValueError(f"no public event is of the type {pattern}")
    return pattern


_Type = Annotated[str, Field(pattern=EVENT_TYPE_PATTERN), AfterValidator(_matches_an_event)]


class WebhookRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: Annotated[AnyHttpUrl, UrlConstraints(max_length=2000)]
    types: list[_Type] = Field([], max_length=100, description="Such as `rollout.*`. By default, every public event.")
    projects: list[Annotated[str, Field(pattern=NAME_PATTERN)]] = Field([], max_length=100)
    format: Format = "standard"


@router.post("", status_code=201)
async def add_webhook(body: WebhookRequest, caller: Admin, gateway: Context) -> NewWebhook:
    """It gets the events from now on. The secret is shown this once."""
    bus = gateway.bus
    if len(await stored_webhooks(bus)) >= _MOST_WEBHOOKS:
        raise Conflict(f"there can be no more than {_MOST_WEBHOOKS} webhooks")
    webhook = StoredWebhook(
        **body.model_dump(mode="json"),
        id=f"wh_{secrets.token_hex(6)}",
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
        after=await bus.last_seq(EVENTS),
        actor=caller.actor,
        created=utc_now(),
    )
    await bus.put(WEBHOOKS, webhook.id, webhook.model_dump_json().encode())
    log.info("webhook added", id=webhook.id, host=body.url.host, actor=caller.actor)
    return NewWebhook.model_validate(dict(webhook) | {"url": _shown_url(webhook)})


@router.get("")
async def list_webhooks(_: Admin, gateway: Context) -> Page[Webhook]:
    return Page(items=[await _described(gateway.bus, webhook) for webhook in await stored_webhooks(gateway.bus)])


@router.delete("/{id}")
async def remove_webhook(id: str, caller: Admin, gateway: Context) -> Webhook:
    """Gives it as it was. Its pending events are dropped."""
    removed = await _described(gateway.bus, await _find(gateway.bus, id))
    await gateway.bus.put(WEBHOOKS, id, b"")
    await forget_deliveries(gateway.bus, id)
    log.info("webhook removed", id=id, actor=caller.actor)
    return removed


@router.post("/{id}/test")
async def test_webhook(id: str, _: Admin, gateway: Context) -> Attempt:
    """Sends one event of the type `webhook.test`, and says how the receiver answered."""
    question = TestRequest(id=(await _find(gateway.bus, id)).id)
    return await ask_service(gateway.bus, "webhook_service", TEST_SUBJECT, Attempt, question, _TEST_SECONDS)


async def _find(bus: Bus, id: str) -> StoredWebhook:
    for webhook in await stored_webhooks(bus):
        if webhook.id == id:
            return webhook
    raise NotFound("no webhook has that id")


async def _described(bus: Bus, webhook: StoredWebhook) -> Webhook:
    known = {"url": _shown_url(webhook), "pending": await pending_for(bus, webhook.id)}
    return Webhook.model_validate(dict(webhook) | dict(await delivery_of(bus, webhook.id)) | known)


def _shown_url(webhook: StoredWebhook) -> str:
    """A password or a query may be a secret, and the path of a chat's address is one."""
    url = AnyHttpUrl(webhook.url)
    port = "" if url.port == {"http": 80, "https": 443}[url.scheme] else f":{url.port}"
    return f"{url.scheme}://{url.host}{port}{'/...' if webhook.format == 'slack' else url.path}"
