"""A submission's large data, such as its replies. It outlasts a failure, whose evidence it is, but not teardown."""

import asyncio

from modelyard._bus.connection import Bus
from modelyard._runtime.settings import Settings
from modelyard._store.data import SUBMISSIONS, open_data_store, submission_prefix
from modelyard._worker import Job
from modelyard._worker.data import data_store
from modelyard_quantizer.storage.uploads import release_uploads, sweep_uploads


async def remove_data(job: Job) -> None:
    if job.record.removal == "teardown":
        store = await data_store(job)
        await asyncio.to_thread(store.delete, submission_prefix(job.id))
        await release_uploads(job, store)


async def sweep_data(bus: Bus, settings: Settings) -> None:
    """For what another service was still writing at teardown, which is final and so needs no lease."""
    store = await asyncio.to_thread(open_data_store, settings, await bus.installation())
    for submission_id in await asyncio.to_thread(store.names, SUBMISSIONS):
        if (record := await bus.record(submission_id)) and record.status == "torndown":
            await asyncio.to_thread(store.delete, submission_prefix(submission_id))
    await sweep_uploads(bus, settings, store)
