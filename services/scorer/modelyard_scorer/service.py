"""The scorer asks a model a suite of prompts, and grades its replies."""

import asyncio
from contextlib import aclosing

from modelyard._bus.connection import Bus
from modelyard._bus.service import run_service
from modelyard._domain.events import VerdictReached
from modelyard._domain.pipeline import Task
from modelyard._inference.model import ModelClient
from modelyard._worker import Job, TaskRouter
from modelyard._worker.predictor import reach_predictor
from modelyard_scorer.judges.choice import JudgeChoice
from modelyard_scorer.keeping import keep_replies
from modelyard_scorer.quality.job import score_submission
from modelyard_scorer.safety.replies import persona_chat
from modelyard_scorer.safety.scoring import score
from modelyard_scorer.safety.suite import load_suite
from modelyard_scorer.settings import ScorerSettings

# So that a gate does not queue behind another model's long score.
_SLOTS = 4


def make_router(settings: ScorerSettings) -> TaskRouter:
    router, suite, judges = TaskRouter("scorer"), load_suite(settings.safety_suite), JudgeChoice(settings)

    @router.subscriber("verdict.stress", task=Task.QUALITY, max_workers=_SLOTS)
    @router.publisher("verdict.quality")
    async def quality(job: Job) -> VerdictReached:
        return VerdictReached(name="quality", verdict=await score_submission(job, settings))

    @router.subscriber("verdict.stress", task=Task.SAFETY, max_workers=_SLOTS)
    @router.publisher("verdict.safety")
    async def safety(job: Job) -> VerdictReached:
        if not judges.is_ready:
            await job.waiting("loading the judge")
        judge = await judges.get()
        await job.working()
        timeout = settings.safety_request_timeout
        endpoint = await reach_predictor(job, timeout)
        max_tokens = endpoint.reply_tokens(settings.safety_output_tokens, job.submission.generation_params)
        async with ModelClient(endpoint, timeout) as model:
            ask = persona_chat(model, max_tokens)
            tally = await score(ask, judge, suite, job.submission.gates.min_family_friendly, settings, job)
        verdict = tally.verdict(judge.name)
        await keep_replies(job, verdict, [sample.graded(row) for row, sample in tally.worst_first])
        return VerdictReached(name="safety", verdict=verdict)

    @router.background
    async def keep_the_judge(_: Bus) -> None:
        async with aclosing(judges):
            await judges.load_ahead()
            await asyncio.Event().wait()

    return router


def main() -> None:
    settings = ScorerSettings.load()
    run_service("scorer", settings, make_router(settings).serve)
