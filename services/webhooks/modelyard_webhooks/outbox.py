"""Each webhook has a queue of its own in NATS. An event stays there until its receiver has taken it."""

from typing import Any

from nats.aio.msg import Msg
from pydantic import BaseModel
from pydantic_core import to_json

from modelyard._bus.connection import Bus
from modelyard._bus.topology import WEBHOOKS, outbox_subject
from modelyard._bus.webhooks import stored_webhooks
from modelyard._domain.errors import InvalidInput
from modelyard._domain.text import parse_json
from modelyard._domain.webhooks import StoredWebhook
from modelyard.events import public_type
from modelyard_webhooks.formats import Notice, render

ID_HEADER = "Nats-Msg-Id"
# Only someone who publishes on the bus directly can send more, and it might not fit into the queue.
_LARGEST_EVENT = 768 * 1024


class Outbox:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._known: tuple[int, dict[str, StoredWebhook]] = (0, {})

    async def webhooks(self) -> dict[str, StoredWebhook]:
        """Never stale, or a new webhook would miss its first events."""
        if (revision := await self._bus.last_seq(WEBHOOKS.stream)) != self._known[0]:
            self._known = revision, {webhook.id: webhook for webhook in await stored_webhooks(self._bus)}
        return self._known[1]

    async def add(self, event: Msg) -> None:
        _, noun, verb, submission_id = event.subject.split(".")
        type, seq = f"{noun}.{verb}", event.metadata.sequence.stream
        if (kind := public_type(type)) is None:
            return
        webhooks = [webhook for webhook in (await self.webhooks()).values() if seq > webhook.after]
        if not (webhooks := [webhook for webhook in webhooks if webhook.wants_type(type)]):
            return
        record = await self._bus.record(submission_id)
        project = record.submission.project if record else None
        fields = _public_fields(kind, event)
        data = fields | {"submission_id": submission_id, "project": project}
        notice = Notice(type=type, timestamp=event.metadata.timestamp, data=data)
        for webhook in webhooks:
            if webhook.wants_project(project):
                headers = {ID_HEADER: f"msg_{webhook.id}_{seq}"}
                await self._bus.append(outbox_subject(webhook.id), render(notice, webhook.format), headers=headers)


def _public_fields(kind: type[BaseModel], event: Msg) -> dict[str, Any]:
    body = parse_json(event.data) if event.data.strip() else {}
    if not isinstance(body, dict):
        raise InvalidInput("an event's body is a JSON object", code="invalid_event")
    # A verdict's figures are fields of its own choosing.
    names = body.keys() - {"work_token"} if kind.model_config.get("extra") == "allow" else kind.model_fields.keys()
    fields = {name: value for name, value in body.items() if name in names}
    actor = (event.headers or {}).get("ce-actor")
    if len(to_json(fields)) > _LARGEST_EVENT:
        fields = {"truncated": True}
    return fields | {"actor": actor} if actor and not fields.get("actor") else fields
