"""A job's predictor as an `Endpoint`. An outage must not look like a bad model, so checks wait one out."""

import asyncio
import time

from modelyard._domain.errors import Unavailable
from modelyard._inference.endpoint import Endpoint
from modelyard._worker import Job

_HEALING_SECONDS = 120.0
_POLL_SECONDS = 0.25


async def reach_predictor(job: Job, timeout: float) -> Endpoint:
    """The deployer restarts a dead predictor, perhaps at another address. A hung one counts as reached."""
    deadline = time.monotonic() + _HEALING_SECONDS
    while True:
        try:
            if (url := job.record.twin_url if job.task.is_for_twin else job.record.url) is None:
                raise Unavailable("the model server has no address")
            endpoint = await Endpoint(f"{url}/v1", job.settings.predictor_key, job.id).discover(timeout)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            await job.waiting("waiting for the model server to come back")
            await asyncio.sleep(_POLL_SECONDS)
        else:
            await job.working()
            return endpoint
