"""Who has files in the store, and how much room is left."""

import asyncio

from modelyard._bus.connection import Bus
from modelyard._domain.capacity import Storage
from modelyard._domain.pipeline import Task
from modelyard._runtime.disk import Reserve
from modelyard._runtime.settings import Settings
from modelyard._worker.queue import woken
from modelyard_quantizer.storage.catalog import own_parent, stored_ids


async def usage(bus: Bus, settings: Settings) -> Storage:
    ids = set(await woken(bus, Task.QUANTIZE))
    # The first release stored its artifacts at the top of a bucket.
    for parent in {await own_parent(bus, settings), ""}:
        ids.update(await asyncio.to_thread(stored_ids, settings, parent))
    return Storage(disk=Reserve(settings.home, settings.disk_reserve_bytes).disk(), ids=sorted(ids))
