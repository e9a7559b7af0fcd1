import asyncio

from modelyard._store.data import DataStore, open_data_store
from modelyard._worker import Job


async def data_store(job: Job) -> DataStore:
    """It changes nothing once the job's lease is lost."""
    return await asyncio.to_thread(open_data_store, job.settings, await job.bus.installation(), job.lease.require)
