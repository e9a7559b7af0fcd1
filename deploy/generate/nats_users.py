"""A NATS user for each service, allowed what that service does and nothing else."""

import json

from deploy.generate.traffic import TRAFFIC, Traffic
from modelyard._bus.topology import BUCKETS, CONSUMERS, STREAMS
from modelyard_cli.launcher.evaluator import EVALUATOR, evaluator_permissions

_HEADER = """\
# Written by `python -m deploy.generate`. Include it in the server's configuration, and give the server
# NATS_<USER>_PASSWORD in its environment. A password must start with a letter. No service uses `admin`,
# nor `evaluator`, which is for your own gates and subscribers.
"""
_MANAGING = ("INFO", "CREATE", "UPDATE", "MSG.DELETE")


def _jetstream(traffic: Traffic) -> list[str]:
    subjects = [f"$JS.API.STREAM.{verb}.{stream.name}" for stream in traffic.reads for verb in ("INFO", "MSG.GET")]
    subjects += [f"$JS.API.STREAM.PURGE.{stream.name}" for stream in traffic.purges]
    subjects += [f"$JS.API.STREAM.MSG.DELETE.{stream.name}" for stream in traffic.erases]
    for consumer in traffic.consumes:
        name = f"{consumer.stream.name}.{consumer.name}"
        subjects += [f"$JS.API.CONSUMER.INFO.{name}", f"$JS.API.CONSUMER.MSG.NEXT.{name}"]
        # The second form, with a domain and an account, is that of newer servers.
        subjects += [f"$JS.ACK.{name}.>", f"$JS.ACK.*.*.{name}.>"]
    if traffic.declares:
        streams = [*STREAMS, *(bucket.stream for bucket in BUCKETS)]
        subjects += [f"$JS.API.STREAM.{verb}.{stream.name}" for stream in streams for verb in _MANAGING]
        for stream in sorted({consumer.stream.name for consumer in CONSUMERS}):
            subjects += [f"$JS.API.CONSUMER.CREATE.{stream}.>", f"$JS.API.CONSUMER.DURABLE.CREATE.{stream}.*"]
    return list(dict.fromkeys(subjects))


def _permissions(service: str, traffic: Traffic) -> dict[str, object]:
    publish = {"allow": [*traffic.publishes, *_jetstream(traffic)]}
    if traffic.never:
        publish["deny"] = traffic.never
    permissions = {"publish": publish, "subscribe": {"allow": [f"_INBOX_{service}.>", *traffic.subscribes]}}
    return permissions | ({"allow_responses": True} if traffic.replies else {})


def _user(name: str, permissions: dict[str, object] | None = None) -> str:
    fields = [f"user: {name}", f"password: $NATS_{name.upper()}_PASSWORD"]
    if permissions:
        fields.append(f"permissions: {json.dumps(permissions, indent=2)}")
    return _block("{", fields, "}")


def _block(opening: str, items: list[str], closing: str) -> str:
    return "\n".join([opening, *(f"  {line}" for item in items for line in item.splitlines()), closing])


def text() -> str:
    users = [_user("admin"), *(_user(service, _permissions(service, traffic)) for service, traffic in TRAFFIC.items())]
    users.append(_user(EVALUATOR, evaluator_permissions()))
    return _HEADER + _block("authorization {", [_block("users: [", users, "]")], "}") + "\n"
