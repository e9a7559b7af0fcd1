"""Is NATS reachable, does it store, is everything declared and replicated, and is each kind of work being taken?"""

import asyncio
from collections.abc import AsyncIterator, Iterator

from nats.js.api import StreamInfo
from nats.js.errors import NotFoundError, ServiceUnavailableError

from modelyard._bus.connection import Bus
from modelyard._bus.health import Unwritable, check_version, check_writes
from modelyard._bus.topology import CONSUMERS_OF, RECORDS, Consumer
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.pipeline import SERVICES
from modelyard._runtime.settings import Settings
from modelyard_cli.doctor import Finding
from modelyard_cli.launcher.home import Home
from modelyard_cli.operator_bus import operator_bus

# An idle worker has no pull open for an instant between two of them.
_LOOKS = 5
_TLS_ADVICE = "check MODELYARD_NATS_CA_FILE, the client certificate, and that the server's certificate names its host"
_DISK_ADVICE = "make room on NATS's disk and restart it, which `modelyard up` does by itself"
_JETSTREAM_ADVICE = f"start NATS with JetStream, and most servers of a cluster; or {_DISK_ADVICE}"
_ADVICE = {
    "Authorization": "correct MODELYARD_NATS_USER and MODELYARD_NATS_PASSWORD",
    "SSL": _TLS_ADVICE,
    "TLS": _TLS_ADVICE,
}


def check() -> Iterator[Finding]:
    settings = Settings.load()
    if "nats_url" not in settings.model_fields_set:
        if (running := Home(settings.home).connection()) is None:
            yield Finding(
                "failed", f"no stack runs in {settings.home}", "run `modelyard up`, or set MODELYARD_NATS_URL"
            )
            return
        settings = Settings.load(nats_url=running.nats_url)
    yield from asyncio.run(_collect(settings))


async def _collect(settings: Settings) -> list[Finding]:
    try:
        async with operator_bus(settings) as bus:
            with bus.outages():
                return [finding async for finding in _findings(bus)]
    except Unavailable as error:
        fix = next((advice for sign, advice in _ADVICE.items() if sign in error.message), None)
        return [Finding("failed", error.message, fix or "start NATS, or correct MODELYARD_NATS_URL")]


async def _findings(bus: Bus) -> AsyncIterator[Finding]:
    version = bus.client.connected_server_version
    yield Finding("ok", f"connected to NATS {version.major}.{version.minor}.{version.patch}")
    try:
        check_version(bus)
        yield _replication(await bus.js.stream_info(RECORDS.stream.name))
    except InvalidInput as error:
        yield Finding("failed", *error.message.split(". ", maxsplit=1))
        return
    except ServiceUnavailableError:
        yield Finding("failed", "JetStream does not answer", _JETSTREAM_ADVICE)
        return
    except NotFoundError:
        yield Finding("failed", "the streams do not exist", "start the manager, which declares them, and read its log")
        return
    yield await _writes(bus)
    # A service's own user may ask only about that service.
    for service, consumers in CONSUMERS_OF.items():
        if bus.service == service or bus.service not in SERVICES:
            yield await _worker(bus, service, consumers)


async def _writes(bus: Bus) -> Finding:
    try:
        await check_writes(bus, every_stream=bus.service == "manager" or bus.service not in SERVICES)
    except Unwritable as error:
        return Finding("failed", error.message, _DISK_ADVICE)
    except Unavailable:
        return Finding(
            "failed", "NATS did not confirm a write", f"give it this version's users.conf; or {_DISK_ADVICE}"
        )
    return Finding("ok", "NATS stored a write")


def _replication(info: StreamInfo) -> Finding:
    copies = info.config.num_replicas or 1
    if behind := [peer.name for peer in (info.cluster and info.cluster.replicas) or [] if not peer.current]:
        return Finding("warning", f"copies are behind or offline on {behind}", "bring those NATS servers back")
    if copies == 1 and info.cluster and info.cluster.name:
        return Finding("warning", "this is a cluster, but streams have one copy", "set MODELYARD_NATS_REPLICAS to 3")
    return Finding("ok", f"the records are stored in {copies} {'copy' if copies == 1 else 'copies'}")


async def _worker(bus: Bus, service: str, consumers: list[Consumer]) -> Finding:
    for _ in range(_LOOKS):
        try:
            infos = [await bus.js.consumer_info(consumer.stream.name, consumer.name) for consumer in consumers]
        except NotFoundError:
            return Finding(
                "failed", f"a consumer of the {service} is missing", "restart the manager, which declares it"
            )
        queued = sum(info.num_pending or 0 for info in infos)
        if any(info.num_waiting for info in infos):
            return Finding("ok", f"the {service} is taking work ({queued} queued)")
        await asyncio.sleep(0.05)
    if held := sum(info.num_ack_pending or 0 for info in infos):
        return Finding("warning", f"the {service} is full or has died ({held} taken)", "read its log, or add a replica")
    return Finding("failed", f"no {service} is taking work ({queued} queued)", f"start the {service}, or read its log")
