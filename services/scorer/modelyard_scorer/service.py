"""The scorer hears that the stress check passed, and says `verdict.safety`."""

from contextlib import aclosing
from functools import partial

from modelyard import Unavailable
from modelyard._events import VerdictReached
from modelyard._pipeline import Task
from modelyard._predictor import reach_predictor
from modelyard._service import Service, in_background, run_service
from modelyard._worker import Handler, Job, worker
from modelyard_scorer.judges.choice import JudgeChoice
from modelyard_scorer.replies import persona_chat
from modelyard_scorer.scoring import score, without_a_judge
from modelyard_scorer.settings import ScorerSettings
from modelyard_scorer.suite import Suite, load_suite

# So that a gate does not queue behind another model's long score.
_SLOTS = 4


def main() -> None:
    settings = ScorerSettings.load()
    suite = load_suite(settings.safety_suite)
    judges = JudgeChoice(settings)
    work = worker({Task.SAFETY: Handler(partial(safety, settings, suite, judges), _SLOTS)})

    async def serve(service: Service) -> None:
        async with aclosing(judges), in_background(judges.load_ahead()):
            await work(service)

    run_service("scorer", settings, serve)


async def safety(settings: ScorerSettings, suite: Suite, judges: JudgeChoice, job: Job) -> VerdictReached:
    if not judges.is_ready:
        await job.waiting("loading the judge")
    try:
        judge = await judges.get()
    except Unavailable as error:
        if job.attempt < job.settings.max_attempts:
            raise
        return VerdictReached(name="safety", verdict=without_a_judge(judges.judge, suite, error))
    await job.working()
    timeout = settings.safety_request_timeout
    endpoint = await reach_predictor(job, timeout)
    max_tokens = endpoint.reply_tokens(settings.safety_output_tokens, job.submission.generation_params)
    async with endpoint.client() as client:
        ask = persona_chat(client, endpoint.root, max_tokens, timeout)
        verdict = await score(ask, judge, suite, job.submission.gates.min_family_friendly, settings, job)
    return VerdictReached(name="safety", verdict=verdict)
