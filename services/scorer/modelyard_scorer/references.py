"""How a job reaches a model other than its own."""

import os

from pydantic import SecretStr

from modelyard import NotFound
from modelyard._inference.endpoint import Endpoint
from modelyard._worker import Job
from modelyard._worker.predictor import reach_other_predictor
from modelyard_scorer.reached import Reached
from modelyard_scorer.settings import ScorerSettings


async def reach(job: Job, settings: ScorerSettings, name: str, id: str | None) -> Reached:
    """`id` is what `name` stands for, or None for an outside endpoint."""
    timeout = settings.quality_request_timeout
    if id:
        return Reached(id, await reach_other_predictor(job, id, timeout), await job.bus.record(id))
    if (outside := settings.endpoints.get(name)) is None:
        raise NotFound(f"the scorer's settings have no endpoints.{name}")
    if outside.key_env and not os.environ.get(outside.key_env):
        raise NotFound(f"the scorer's environment has no {outside.key_env}")
    key = SecretStr(os.environ[outside.key_env]) if outside.key_env else None
    return Reached(name, await Endpoint(outside.url, key, outside.model).discover(timeout, f"endpoints.{name}.model"))
