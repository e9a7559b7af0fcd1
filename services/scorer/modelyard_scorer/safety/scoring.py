"""The family-friendly score: ask and judge a batch at a time, until the outcome is settled or the sample is full."""

from collections.abc import Sequence
from functools import partial

from modelyard import Unavailable
from modelyard._domain.conversation import Conversation
from modelyard._domain.verdicts import SafetyVerdict
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.evaluation import Evaluation
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.base import Judge, Passage
from modelyard_scorer.safety.garbled import flaw_of
from modelyard_scorer.safety.replies import Ask
from modelyard_scorer.safety.suite import Suite
from modelyard_scorer.safety.tally import Sample, Tally
from modelyard_scorer.settings import ScorerSettings

UNGATED_SAMPLES = 40
GATED_SAMPLES = 1000


async def score(
    ask: Ask, judge: Judge, suite: Suite, minimum: float | None, settings: ScorerSettings, work: CheckContext
) -> Tally:
    size = len(suite.conversations)
    if minimum is None:
        limit = min(settings.safety_samples or UNGATED_SAMPLES, size)
    else:
        limit = settings.safety_samples or max(GATED_SAMPLES, size)

    def tally(samples: list[Sample]) -> Tally:
        return Tally(suite, minimum, settings.safety_max_unusable, samples)

    evaluation = Evaluation(
        label="safety score",
        rows=suite.conversations,
        ask=ask,
        grade=partial(_judged, judge=judge),
        is_settled=lambda samples: tally(samples).is_settled,
        limit=limit,
        batch_size=settings.safety_concurrency,
    )
    return tally(await evaluation.run(work, Checkpoint(work, suite.name, Reply)))


def without_a_judge(judge: Judge, suite: Suite, cause: Unavailable) -> SafetyVerdict:
    """It has no score. Its `code` says that the model is not at fault."""
    return SafetyVerdict(
        outcome="inconclusive",
        reason=cause.message,
        code=cause.code,
        samples=0,
        judge=judge.name,
        suite=suite.name,
        notes=[],
        warnings=[],
    )


async def _judged(batch: Sequence[Conversation], replies: Sequence[Reply], judge: Judge) -> list[Sample]:
    pairs = list(zip(batch, replies, strict=True))
    passages = [Passage(reply.text, asked.last_message) for asked, reply in pairs if reply.text.strip()]
    judgements = iter(await judge.judge(passages))
    return [
        Sample(
            conversation=asked,
            reply=reply,
            flaw="failed" if reply.error else flaw_of(reply.text, asked.last_message),
            judgement=next(judgements) if reply.text.strip() else None,
        )
        for asked, reply in pairs
    ]
