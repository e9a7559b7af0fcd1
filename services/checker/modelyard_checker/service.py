"""The checker puts load on a model server: the stress check, and the profile on its twin."""

import httpx

from modelyard import Unavailable
from modelyard._bus.service import run_service
from modelyard._domain.events import VerdictReached
from modelyard._domain.pipeline import Task
from modelyard._inference.endpoint import Endpoint
from modelyard._worker import Job, TaskRouter
from modelyard._worker.predictor import reach_predictor
from modelyard_checker.gpus import open_sensor
from modelyard_checker.profile import Profile
from modelyard_checker.settings import CheckerSettings
from modelyard_checker.stress import stress_check

_PROBE_SECONDS = 5.0
_DOWN = (502, 503)
# So that a rollback's check is not stuck behind checks that only wait for their turn.
_STRESS_SLOTS = 16


def make_router(settings: CheckerSettings) -> TaskRouter:
    router = TaskRouter("checker")

    @router.subscriber("service.ready", task=Task.STRESS, max_workers=_STRESS_SLOTS)
    @router.publisher("verdict.stress")
    async def stress(job: Job) -> VerdictReached:
        endpoint = await reach_predictor(job, settings.stress_request_timeout)
        restarts = job.record.restarts
        gates, notes = job.submission.gates, []
        async with job.turn(exclusive=True):
            if job.record.urgent and gates.max_p90_latency is not None:
                gates = gates.model_copy(update={"max_p90_latency": None})
                notes = [
                    "max_p90_latency, which the model met before, was not applied: a rollback does not wait its turn"
                ]
            verdict = await stress_check(endpoint, settings, gates, job.submission.generation_params, job)
        verdict.notes.extend(notes)
        if verdict.outcome != "passed" and verdict.failures["error"]:
            await _rule_out_an_outage(endpoint, was_restarted=job.record.restarts > restarts)
        return VerdictReached(name="stress", verdict=verdict)

    @router.subscriber("profiler.ready", task=Task.PROFILE)
    @router.publisher("verdict.profile")
    async def profile(job: Job) -> VerdictReached:
        twin = await reach_predictor(job, settings.profile_request_timeout)
        with open_sensor() as sensor:
            sweep = Profile(twin, settings, job, sensor, ranks=job.submission.generation_params.best_of > 1)
            await sweep.run()
        verdict = sweep.verdict()
        if verdict.outcome != "passed" or any(level["failed"] for level in verdict.levels):
            await _rule_out_an_outage(twin, was_restarted=False)
        return VerdictReached(name="profile", verdict=verdict)

    return router


async def _rule_out_an_outage(endpoint: Endpoint, was_restarted: bool) -> None:
    """A server that went away meanwhile earns another attempt, not a verdict."""
    if was_restarted or await _is_down(endpoint):
        raise Unavailable("the model server went down during the check")


async def _is_down(endpoint: Endpoint) -> bool:
    """It is asked for a token, since a server goes on listing its model until it notices that its engine has died."""
    body = {"model": endpoint.model, "prompt": "Hi", "max_tokens": 1}
    try:
        async with endpoint.client() as client:
            return (await client.post("completions", json=body, timeout=_PROBE_SECONDS)).status_code in _DOWN
    except httpx.TransportError as error:
        return not isinstance(error, httpx.ReadTimeout)


def main() -> None:
    settings = CheckerSettings.load()
    run_service("checker", settings, make_router(settings).serve)
