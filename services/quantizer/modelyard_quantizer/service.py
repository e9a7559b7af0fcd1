"""The quantizer.

Hears `submission.accepted` and `retry.started`; says `verdict.fidelity` and `model.ready`.
Hears `service.removed` after a failure or a teardown; says `model.removed`.
"""

import asyncio
from functools import partial

from modelyard._bus import Bus
from modelyard._events import Event, ModelReady, ModelRemoved, SourceChecked, VerdictReached
from modelyard._service import repeat
from modelyard._tasks import Task
from modelyard._worker import Handler, Job, run_worker
from modelyard_quantizer.child import fork_server, run_in_child
from modelyard_quantizer.cleanup import remove_stored, sweep
from modelyard_quantizer.order import Order, fulfil
from modelyard_quantizer.scratch import scratch_folder
from modelyard_quantizer.settings import QuantizerSettings


async def quantize(settings: QuantizerSettings, job: Job) -> list[Event]:
    async with job.turn(exclusive=False), scratch_folder(settings.home, job.id) as scratch:
        order = Order(job.id, job.submission, settings, scratch)
        result = await run_in_child(partial(fulfil, order), job.progress)
    events: list[Event] = []
    if result.fidelity:
        events.append(VerdictReached(name="fidelity", verdict=result.fidelity))
    if result.artifact:
        events.append(ModelReady(artifact=result.artifact, fidelity_checked=result.fidelity is not None))
    return events


async def remove(job: Job) -> ModelRemoved:
    await asyncio.to_thread(remove_stored, job.settings, job.id)
    return ModelRemoved(cause=job.record.removal or "teardown")


async def check_source(job: Job) -> SourceChecked:
    return SourceChecked()


def handlers(settings: QuantizerSettings) -> dict[Task, Handler]:
    return {
        Task.QUANTIZE: Handler(partial(quantize, settings), slots=settings.quantizer_jobs),
        Task.CHECK_SOURCE: Handler(check_source, slots=4),
        Task.REMOVE_MODEL: Handler(remove, slots=4),
    }


def main() -> None:
    settings = QuantizerSettings.load()

    async def keep_house(bus: Bus) -> None:
        with fork_server():
            await repeat(settings.sweep_seconds, partial(sweep, bus, settings))

    run_worker("quantizer", settings, handlers(settings), background=[keep_house])
