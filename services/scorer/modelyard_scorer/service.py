"""The scorer asks a model a suite of prompts, and grades its replies."""

import asyncio
from contextlib import aclosing

from modelyard._bus.connection import Bus
from modelyard._bus.service import run_service
from modelyard._domain.events import VerdictReached
from modelyard._domain.pipeline import Task
from modelyard._worker import Job, TaskRouter
from modelyard_scorer.judges.choice import JudgeChoice
from modelyard_scorer.quality.job import score_submission
from modelyard_scorer.safety.job import score_safety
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
        return VerdictReached(name="safety", verdict=await score_safety(job, settings, judges, suite))

    @router.background
    async def keep_the_judge(_: Bus) -> None:
        async with aclosing(judges):
            await judges.load_ahead()
            await asyncio.Event().wait()

    return router


def main() -> None:
    settings = ScorerSettings.load()
    run_service("scorer", settings, make_router(settings).serve)
