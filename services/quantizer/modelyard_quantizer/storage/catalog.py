"""Which of the stores' prefixes are this installation's."""

import asyncio

from modelyard._bus.connection import Bus
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import id_of, service_name
from modelyard._runtime.settings import Settings
from modelyard._store import open_store


async def own_parent(bus: Bus, settings: Settings) -> str:
    """Installations give out the same ids, and may share a bucket. The folder store is inside one's home."""
    return f"{await bus.installation()}/" if settings.store == "s3" else ""


async def own_prefix(bus: Bus, settings: Settings, submission_id: str) -> str:
    return await own_parent(bus, settings) + service_name(submission_id)


def stored_ids(settings: Settings, parent: str) -> list[str]:
    stores = open_store(settings, "models"), open_store(settings, "rewards")
    names = [prefix.removeprefix(parent) for store in stores for prefix in store.prefixes(parent)]
    return sorted({submission_id for name in names if (submission_id := id_of(name))})


async def stored_records(bus: Bus, settings: Settings, parent: str) -> list[LiveRecord]:
    """The records of the ids that have files under `parent`. Of files without a record, nothing is known."""
    records = [await bus.record(each) for each in await asyncio.to_thread(stored_ids, settings, parent)]
    return [record for record in records if record]


async def reusable(bus: Bus, settings: Settings, submission_id: str) -> dict[str, str]:
    """The other artifacts whose manifest a record vouches for, each with that manifest's hash."""
    records = await stored_records(bus, settings, await own_parent(bus, settings))
    artifacts = [record.artifact for record in records if record.artifact and record.id != submission_id]
    return {each.prefix: each.manifest_sha256 for each in artifacts if each.prefix and each.manifest_sha256}
