"""The quantizer turns a submission into a stored artifact, and deletes it again."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from modelyard._bus.connection import Bus
from modelyard._bus.service import run_service
from modelyard._bus.uploads import claim_uploads
from modelyard._checkpoint.folder import view_of
from modelyard._domain.capacity import STORAGE_SUBJECT
from modelyard._domain.events import Event, ModelReady, ModelRemoved, SourceChecked, VerdictReached
from modelyard._domain.pipeline import Task
from modelyard._domain.uploads import FOLDER_SUBJECT, FolderSeen, FolderView
from modelyard._runtime.disk import Reserve
from modelyard._runtime.event_loop import in_background, repeat
from modelyard._worker import Job, TaskRouter
from modelyard_quantizer.jobs.child import fork_server, run_in_child
from modelyard_quantizer.jobs.entry import fulfil
from modelyard_quantizer.jobs.order import Order
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.hub_cache import prune_hub_cache, use_own_hub_cache
from modelyard_quantizer.sources.upload import ClaimedUploads
from modelyard_quantizer.storage.catalog import own_prefix, reusable
from modelyard_quantizer.storage.cleanup import remove_stored, sweep
from modelyard_quantizer.storage.origins import find_gone
from modelyard_quantizer.storage.scratch import scratch_folder
from modelyard_quantizer.storage.usage import usage

_DISK_CHECK_SECONDS = 0.1
_LONGEST_REASON = 2000


def make_router(settings: QuantizerSettings) -> TaskRouter:
    router = TaskRouter("quantizer")

    @router.subscriber("submission.accepted", "retry.started", task=Task.QUANTIZE, max_workers=settings.quantizer_jobs)
    @router.publisher("verdict.fidelity", "model.ready")
    async def quantize(job: Job) -> list[Event]:
        await _prune(settings)
        async with job.turn(exclusive=False), scratch_folder(settings.home, job.id, job.lease.require) as scratch:
            prefix = await own_prefix(job.bus, settings, job.id)
            uploads = ClaimedUploads(await job.bus.installation(), await claim_uploads(job.bus, job.record))
            order = Order(job.record, settings, scratch, prefix, await reusable(job.bus, settings, job.id), uploads)
            async with in_background(_watch_disk(Reserve(settings.home, settings.disk_reserve_bytes))):
                result = await run_in_child(partial(fulfil, order), job.progress, job.lease)
        events: list[Event] = []
        if result.fidelity:
            events.append(VerdictReached(name="fidelity", verdict=result.fidelity))
        if result.artifact:
            events.append(ModelReady(artifact=result.artifact, fidelity_checked=result.fidelity is not None))
        return events

    @router.subscriber("grace.ended", task=Task.CHECK_SOURCE, max_workers=4)
    @router.publisher("source.checked")
    async def check_source(job: Job) -> SourceChecked:
        async with scratch_folder(settings.home, job.id, job.lease.require) as scratch:
            gone = await run_in_child(partial(find_gone, job.record, settings, scratch), job.progress, job.lease)
        return SourceChecked(gone=gone and gone[:_LONGEST_REASON])

    @router.subscriber("service.removed", task=Task.REMOVE_MODEL, max_workers=4)
    @router.publisher("model.removed")
    async def remove(job: Job) -> ModelRemoved:
        await remove_stored(job)
        return ModelRemoved(cause=job.record.removal or "teardown")

    router.responder(STORAGE_SUBJECT, lambda bus, _: usage(bus, settings))
    router.responder(FOLDER_SUBJECT, lambda _, view: asyncio.to_thread(_look_at, FolderView.model_validate(view)))
    return router


async def _prune(settings: QuantizerSettings) -> None:
    with suppress(OSError):  # Another job changed the cache meanwhile. The next look will do.
        await asyncio.to_thread(prune_hub_cache, settings)


def _look_at(theirs: FolderView) -> FolderSeen:
    return FolderSeen(is_same=view_of(Path(theirs.path)) == theirs)


async def _watch_disk(reserve: Reserve) -> None:
    """From outside the job, so that it covers every writer, the hub's own downloader included."""
    while True:
        await asyncio.sleep(_DISK_CHECK_SECONDS)
        reserve.require_intact(reserve.home)


def main() -> None:
    settings = QuantizerSettings.load()
    use_own_hub_cache(settings)
    router = make_router(settings)

    @router.background
    async def bound_the_hub_cache(_: Bus) -> None:
        await repeat(settings.sweep_seconds, partial(_prune, settings))

    @router.background
    @router.publisher("model.moved")
    async def sweep_the_store(bus: Bus) -> None:
        with fork_server():
            await repeat(settings.sweep_seconds, partial(sweep, bus, settings))

    run_service("quantizer", settings, router.serve)
