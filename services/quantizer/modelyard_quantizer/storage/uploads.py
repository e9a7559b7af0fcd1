"""Deleting uploads: at the teardown of the last submission that needs one, and when nobody has for long."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

import structlog

from modelyard._bus.connection import Bus
from modelyard._bus.topology import UPLOADS as OWNERS
from modelyard._bus.uploads import StoredUpload, Uploads, change_uploads, owner_key, read_uploads
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import ONLY_COPY, utc_now
from modelyard._domain.submission import uploads_named
from modelyard._runtime.settings import Settings
from modelyard._store.data import DataStore
from modelyard._store.uploads import UPLOADS, UploadFiles
from modelyard._worker import Job

log = structlog.get_logger()


async def release_uploads(job: Job, store: DataStore) -> None:
    """For a teardown. The sweep deletes the files if this is cut short."""
    if uploads_named(job.submission):
        for place in await _drop_unneeded(job.bus, job.settings, owner_key(job.record.owner), leaving=job.id):
            await asyncio.to_thread(UploadFiles(store, place).delete)


async def sweep_uploads(bus: Bus, settings: Settings, store: DataStore) -> None:
    # Files are listed before entries are read, so an upload that begins meanwhile is not taken for an orphan.
    orphans = set(await asyncio.to_thread(store.names, UPLOADS))
    for key in await bus.keys(OWNERS):
        await _drop_unneeded(bus, settings, key)
        orphans -= {upload.place for upload in (await read_uploads(bus, key)).values()}
    for place in orphans:
        await asyncio.to_thread(UploadFiles(store, place).delete)


async def _drop_unneeded(bus: Bus, settings: Settings, key: str, leaving: str | None = None) -> list[str]:
    """Gives the places of those that were dropped."""
    expired_before = utc_now() - timedelta(seconds=settings.upload_expiry_seconds)
    named = {id for upload in (await read_uploads(bus, key)).values() for id in upload.submissions}
    done = {id for id in named if id == leaving or not _needs_its_uploads(await bus.record(id), expired_before)}
    dropped = await change_uploads(bus, key, partial(_drop, done, expired_before))
    for upload in dropped:
        log.info("removing an upload", upload=upload.id, bytes=upload.bytes)
    return [upload.place for upload in dropped]


def _drop(done: set[str], expired_before: datetime, uploads: Uploads) -> list[StoredUpload]:
    for upload in uploads.values():
        upload.submissions = [id for id in upload.submissions if id not in done]
    unclaimed = [upload for upload in uploads.values() if not upload.submissions]
    return [uploads.pop(each.id) for each in unclaimed if not each.awaits_submission or each.used < expired_before]


def _needs_its_uploads(record: LiveRecord | None, expired_before: datetime) -> bool:
    if record is None:  # It may be in the middle of a rebuild.
        return True
    if record.status == "torndown":
        return False
    # No grace period runs for these, so no teardown would ever come.
    is_left = not record.wanted and (ONLY_COPY in record.holds or (record.status == "failed" and not record.has_files))
    return not is_left or record.history[-1].time >= expired_before
