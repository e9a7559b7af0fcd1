"""A job's predictor as an `Endpoint`. An outage must not look like a bad model, so checks wait one out."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from modelyard._domain.errors import Conflict, Unavailable
from modelyard._domain.pipeline import Task
from modelyard._inference.endpoint import Endpoint
from modelyard._worker import Job

_HEALING_SECONDS = 120.0
_POLL_SECONDS = 0.25


async def reach_predictor(job: Job, timeout: float) -> Endpoint:
    """The deployer restarts a dead predictor, perhaps at another address. A hung one counts as reached."""

    async def address() -> str | None:
        return job.record.twin_url if job.task.is_for_twin else job.record.url

    return await _reach(job, job.id, address, "the model server", timeout)


async def reach_other_predictor(job: Job, submission_id: str, timeout: float) -> Endpoint:
    """Another submission's. One that is still on its way to a server is waited for, but it may need the job's place."""
    deadline = time.monotonic() + job.settings.stage_deadlines[Task.DEPLOY.stage]

    async def address() -> str | None:
        while (record := await job.bus.record(submission_id)) and Task.STRESS.verdict in record.awaiting:
            if time.monotonic() > deadline:
                raise Conflict(f"it is still at the stage {record.stage}")
            await job.waiting(f"waiting for {submission_id} to have a server")
            await asyncio.sleep(_POLL_SECONDS)
        if record is None or record.url is None:
            raise Conflict(f"it is {record.status if record else 'unknown'}")
        return None if record.health == "down" else record.url

    return await _reach(job, submission_id, address, f"the server of {submission_id}", timeout)


async def _reach(
    job: Job, model: str, address: Callable[[], Awaitable[str | None]], server: str, timeout: float
) -> Endpoint:
    deadline = None
    while True:
        try:
            if (url := await address()) is None:
                raise Unavailable(f"{server} is down")
            endpoint = await Endpoint(f"{url}/v1", job.settings.predictor_key, model).discover(timeout)
        except Unavailable:
            if time.monotonic() > (deadline := deadline or time.monotonic() + _HEALING_SECONDS):
                raise
            await job.waiting(f"waiting for {server} to come back")
            await asyncio.sleep(_POLL_SECONDS)
        else:
            await job.working()
            return endpoint
