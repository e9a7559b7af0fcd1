"""A submission's safety verdict."""

from modelyard._bus.quality import resolve_model
from modelyard._domain.verdicts import SafetyVerdict
from modelyard._inference.model import ModelClient
from modelyard._worker import Job
from modelyard._worker.data import data_store
from modelyard._worker.predictor import reach_predictor
from modelyard_scorer.judges.choice import JudgeChoice
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.keeping import keep_replies
from modelyard_scorer.reached import Reached
from modelyard_scorer.references import reach
from modelyard_scorer.safety.replies import persona_chat
from modelyard_scorer.safety.scoring import examine_and_score, reply_length
from modelyard_scorer.safety.suite import Suite
from modelyard_scorer.settings import ScorerSettings


async def score_safety(job: Job, settings: ScorerSettings, judges: JudgeChoice, suite: Suite) -> SafetyVerdict:
    async def reach_judge(name: str) -> Reached:
        return await reach(job, settings, name, await resolve_model(job.bus, name, settings.endpoints, "judge"))

    if judges.is_loading:
        await job.waiting("loading the judge")
    async with judges.use(reach_judge) as judge:
        await job.working()
        timeout, minimum = settings.safety_request_timeout, job.submission.gates.min_family_friendly
        endpoint = await reach_predictor(job, timeout)
        max_tokens = endpoint.reply_tokens(reply_length(settings, minimum), job.submission.generation_params)
        async with ModelClient(endpoint, timeout) as model:
            ask, examiner = persona_chat(model, max_tokens), Examiner(job, await data_store(job))
            verdict, replies = await examine_and_score(ask, judge, suite, minimum, settings, examiner)
    if replies:
        await keep_replies(job, verdict, replies)
    return verdict
