import asyncio
from collections import defaultdict
from typing import TypeVar

from fastapi import APIRouter
from pydantic import BaseModel

from modelyard._bus.connection import Bus
from modelyard._domain.capacity import (
    SERVERS_SUBJECT,
    STORAGE_SUBJECT,
    Capacity,
    ModelUse,
    Servers,
    ServerUse,
    Storage,
    Waiter,
)
from modelyard._domain.errors import ModelyardError
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import id_of
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.questions import ask_service

router = APIRouter(tags=["monitoring"])

T = TypeVar("T", bound=BaseModel)

_READS_AT_ONCE = 100


@router.get("/capacity")
async def capacity(_: AnyKey, gateway: Context) -> Capacity:
    """What uses memory and disk, and what waits. Sizes are in bytes."""
    found, _records = await survey(gateway.bus)
    return found


async def survey(bus: Bus) -> tuple[Capacity, list[LiveRecord]]:
    unknown = []

    async def ask(service: str, subject: str, answer: type[T], topic: str) -> T:
        try:
            return await ask_service(bus, service, subject, answer)
        except ModelyardError as error:
            unknown.append(f"{topic}: {error.message}")
            return answer()

    running, stored = await asyncio.gather(
        ask("deployer", SERVERS_SUBJECT, Servers, "memory"), ask("quantizer", STORAGE_SUBJECT, Storage, "disk")
    )
    servers = defaultdict(list)
    for server in running.servers:
        servers[id_of(server.name) or ""].append(server)
    ids, records = sorted({*servers, *stored.ids}), list[LiveRecord]()
    for start in range(0, len(ids), _READS_AT_ONCE):
        records += filter(None, await asyncio.gather(*map(bus.record, ids[start : start + _READS_AT_ONCE])))
    models = [_use(record, servers[record.id]) for record in records if servers[record.id] or record.has_files]
    waiting = [
        Waiter(id=record.id, stage=task.stage, reason=want.waiting.reason, position=want.waiting.position)
        for record in records
        for task, want in record.wanted.items()
        if want.waiting
    ]
    found = Capacity(
        **running.model_dump(exclude={"servers"}),
        disk=stored.disk,
        models=sorted(models, key=lambda model: (-model.memory_reserved, -model.bytes)),
        waiting=sorted(waiting, key=lambda waiter: (waiter.position is None, waiter.position, waiter.stage)),
        unknown=sorted(unknown),
    )
    return found, records


def _use(record: LiveRecord, servers: list[ServerUse]) -> ModelUse:
    return ModelUse(
        id=record.id,
        condition=record.condition,
        project=record.submission.project,
        owner=record.owner,
        servers=len(servers),
        memory_reserved=sum(server.memory_reserved for server in servers),
        memory_used=sum(server.memory_used or 0 for server in servers) or None,
        gpus=round(sum(server.gpus for server in servers), 2),
        devices=sorted({device for server in servers for device in server.devices}),
        bytes=record.artifact.bytes if record.artifact and record.has_files else 0,
        holds=record.holds,
        teardown_due=record.teardown_due,
    )
