"""Deleting what the quantizer stored: on request, and by a sweep for what a crash left behind."""

import asyncio

import structlog

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Message
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import ModelMoved
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import model_prefix, reward_prefix
from modelyard._domain.record import Artifact
from modelyard._runtime.settings import Settings
from modelyard._store import ArtifactStore, open_store
from modelyard._worker import Job
from modelyard._worker.lease import Lease, hold_lease
from modelyard_quantizer.storage.catalog import own_parent, own_prefix, stored_records
from modelyard_quantizer.storage.data import remove_data, sweep_data
from modelyard_quantizer.storage.scratch import remove_abandoned, remove_earlier

log = structlog.get_logger()


async def remove_stored(job: Job) -> None:
    await asyncio.to_thread(remove_earlier, job.settings.home, job.id, job.lease.require)
    own, artifact = await own_prefix(job.bus, job.settings, job.id), job.record.artifact
    await asyncio.to_thread(_delete, job.settings, job.id, job.lease, own)
    if artifact and (recorded := model_prefix(job.id, artifact.prefix)) != own:
        # The manifest is deleted first, so what it showed is kept for another attempt.
        was_recognised = await job.load() is not None
        if was_recognised or await asyncio.to_thread(_still_holds, job.settings, recorded, artifact, job.record):
            await job.save(b"ours")
            await asyncio.to_thread(_delete, job.settings, job.id, job.lease, recorded)
        else:
            log.warning("left a prefix that does not hold this model, and may be another installation's", key=recorded)
    await remove_data(job)


def _delete(settings: Settings, submission_id: str, lease: Lease, prefix: str) -> None:
    open_store(settings, "models", lease.require).delete(prefix)
    open_store(settings, "rewards", lease.require).delete(reward_prefix(submission_id, prefix))


def _still_holds(settings: Settings, prefix: str, artifact: Artifact, record: LiveRecord) -> bool:
    """Outside its own prefix, an installation deletes only what it can recognise."""
    try:
        manifest = open_store(settings, "models").manifest(prefix, artifact.manifest_sha256)
    except Unavailable as error:
        if error.code not in ("artifact_damaged", "artifact_too_new"):
            raise
        return False
    if manifest is None:
        return False
    # Fine-tunes of one model have the same size, but not the same loss.
    loss = record.verdicts["fidelity"].get("mean_kl") if "fidelity" in record.verdicts else None
    return manifest.total_bytes == artifact.bytes and (manifest.details.get("fidelity") or {}).get("mean_kl") == loss


async def sweep(bus: Bus, settings: Settings) -> None:
    """An outage raises, and so deletes nothing."""
    await asyncio.to_thread(remove_abandoned, settings.home)
    parent = await own_parent(bus, settings)
    own = await stored_records(bus, settings, parent)
    for record in filter(_should_have_no_files, own):
        async with hold_lease(bus, record.id, settings.lease_seconds) as lease:
            # A retry may have begun while the lease was being taken.
            if _should_have_no_files(await bus.record(record.id)):
                with structlog.contextvars.bound_contextvars(submission_id=record.id):
                    log.info("removing orphaned files")
                    prefix = await own_prefix(bus, settings, record.id)
                    await asyncio.to_thread(_delete, settings, record.id, lease, prefix)
    older = await stored_records(bus, settings, "") if parent else []
    models, rewards = await asyncio.to_thread(lambda: (open_store(settings, "models"), open_store(settings, "rewards")))
    for record in (*own, *older):
        await _announce_if_moved(bus, record, models, rewards)
    await sweep_data(bus, settings)


def _should_have_no_files(record: LiveRecord | None) -> bool:
    if record is None:
        return False
    return record.status == "torndown" or (record.status == "failed" and not (record.wanted or record.keeps_artifact))


async def _announce_if_moved(bus: Bus, record: LiveRecord, models: ArtifactStore, rewards: ArtifactStore) -> None:
    artifact = record.artifact
    if artifact is None or _should_have_no_files(record):
        return
    uri = models.uri(model_prefix(record.id, artifact.prefix))
    reward_uri = artifact.reward_uri and rewards.uri(reward_prefix(record.id, artifact.prefix))
    if (uri, reward_uri) != (artifact.uri, artifact.reward_uri):
        message = Message(record.id, ModelMoved(uri=uri, reward_uri=reward_uri), record.generation)
        await bus.publish(message, f"{record.id}.{record.version}.{ModelMoved.pattern}")
