"""The AsyncAPI 3 document."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import yaml
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from deploy.generate.channels import CHANNELS, Channel, overlaps
from deploy.generate.traffic import TRAFFIC

_SCHEMAS = "#/components/schemas/"
_DESCRIPTION = (
    "Written by `python -m deploy.generate`. Bodies are JSON, and readers ignore unknown fields. Publish through "
    "JetStream to have a message acknowledged. Whoever may publish is an admin."
)
_HEADERS = {
    "Nats-Msg-Id": "A repeat within two minutes is dropped.",
    "ce-specversion": "1.0. This and the other CloudEvents attributes are optional on input.",
    "ce-id": "The same as Nats-Msg-Id.",
    "ce-source": "/modelyard/<service>",
    "ce-type": "The subject, without the id.",
    "ce-subject": "The submission's id.",
    "ce-time": "When it was sent.",
    "ce-actor": "Who asks.",
}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _key(channel: Channel) -> str:
    return "-".join(part for part in channel.address.split(".") if part[0] not in "{$")


def _message(channel: Channel) -> dict[str, Any]:
    payload = {"payload": {"$ref": _SCHEMAS + channel.payload.__name__}}
    is_event = channel.address.startswith("modelyard.")
    return {"name": _key(channel), **payload, **({"headers": {"$ref": f"{_SCHEMAS}Headers"}} if is_event else {})}


def _channels() -> Iterator[tuple[str, dict[str, Any]]]:
    for channel in CHANNELS:
        entry = {
            "address": channel.address,
            "description": channel.description,
            "messages": {"body": _message(channel)},
        }
        parameters: dict[str, Any] = {name: {} for name in re.findall(r"{(\w+)}", channel.address)}
        yield _key(channel), entry | ({"parameters": parameters} if parameters else {})


def _operations() -> Iterator[tuple[str, dict[str, Any]]]:
    for service, traffic in TRAFFIC.items():
        heard = [*traffic.subscribes, *(consumer.subject for consumer in traffic.consumes)]
        for action, patterns in (("send", traffic.publishes), ("receive", heard)):
            for channel in CHANNELS:
                if any(overlaps(channel.address, pattern) for pattern in patterns):
                    target = f"#/channels/{_key(channel)}"
                    yield f"{service}-{action}s-{_key(channel)}", {"action": action, "channel": {"$ref": target}}


def _schemas() -> dict[str, Any]:
    models = [channel.payload for channel in CHANNELS]
    _, schemas = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)],
        ref_template=_SCHEMAS + "{model}",
        schema_generator=_Untitled,
    )
    headers = {name: {"type": "string", "description": text} for name, text in _HEADERS.items()}
    return {"Headers": {"type": "object", "properties": headers}, **schemas["$defs"]}


def text() -> str:
    document = {
        "asyncapi": "3.0.0",
        "info": {"title": "Modelyard", "version": version("modelyard"), "description": _DESCRIPTION},
        "defaultContentType": "application/json",
        "servers": {"nats": {"host": "127.0.0.1:4222", "protocol": "nats"}},
        "channels": dict(_channels()),
        "operations": dict(_operations()),
        "components": {"schemas": _schemas()},
    }
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=120)
