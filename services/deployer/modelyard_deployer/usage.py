"""What the model servers have reserved, and what they really use."""

import asyncio

from modelyard._domain.capacity import Pool, Servers, ServerUse
from modelyard_deployer.backend import GPUS, MEMORY, MIB, PLACES, Backend


async def usage(backend: Backend) -> Servers:
    servers, capacity = await backend.servers(), backend.capacity()
    used = await asyncio.to_thread(lambda: {server.name: backend.memory_used(server.name) for server in servers})

    def pool(resource: str, unit: int = 1, used: int | None = None) -> Pool | None:
        reserved = round(sum(server.demand.get(resource, 0) for server in servers) * unit, 2)
        return (
            Pool(limit=int(limit) * unit, reserved=reserved, used=used) if (limit := capacity.get(resource)) else None
        )

    return Servers(
        memory=pool(MEMORY, MIB, sum(filter(None, used.values()))),
        gpus=pool(GPUS),
        places=pool(PLACES),
        servers=[
            ServerUse(
                name=server.name,
                memory_reserved=int(server.demand.get(MEMORY, 0)) * MIB,
                memory_used=used[server.name],
                gpus=server.demand.get(GPUS, 0),
                devices=list(server.devices),
            )
            for server in servers
        ],
    )
