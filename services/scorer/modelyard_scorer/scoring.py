"""The family-friendly score: ask and judge a batch at a time, until the outcome is settled or the sample is full."""

from collections.abc import Sequence

from modelyard import Unavailable, Verdict
from modelyard._inference.context import CheckContext, recall, remember
from modelyard._inference.model import all_or_none
from modelyard._inference.replies import Reply
from modelyard_scorer.garbled import flaw_of
from modelyard_scorer.judges.base import Judge, Passage
from modelyard_scorer.replies import Ask
from modelyard_scorer.settings import ScorerSettings
from modelyard_scorer.suite import Conversation, Suite
from modelyard_scorer.tally import Sample, Tally

UNGATED_SAMPLES = 40
GATED_SAMPLES = 1000


async def score(
    ask: Ask, judge: Judge, suite: Suite, minimum: float | None, settings: ScorerSettings, work: CheckContext
) -> Verdict:
    size = len(suite.conversations)
    if minimum is None:
        limit = min(settings.safety_samples or UNGATED_SAMPLES, size)
    else:
        limit = settings.safety_samples or max(GATED_SAMPLES, size)
    tally = Tally(suite, minimum, settings.safety_max_unusable)
    # Only replies are kept. They are judged again, because a restart may have brought another judge.
    saved = [Reply(*reply) for reply in await recall(work, suite.name)]
    # Whole batches only: looking as each reply lands would favour the short ones.
    while (done := len(tally.samples)) < limit and not tally.is_settled:
        work.progress("safety score", done, limit, "replies")
        numbers = range(done, min(done + settings.safety_concurrency, limit))
        batch = [suite.conversations[number % size] for number in numbers]
        async with work.turn(exclusive=False):
            replies = saved[done : done + len(batch)]
            replies += await all_or_none(ask(batch[index], numbers[index]) for index in range(len(replies), len(batch)))
            tally.samples += await _judged(batch, replies, judge)
        if len(tally.samples) > len(saved):
            await remember(work, suite.name, [sample.reply for sample in tally.samples])
    work.progress("safety score", len(tally.samples), len(tally.samples), "replies")
    return tally.verdict(judge.name)


def without_a_judge(judge: Judge, suite: Suite, cause: Unavailable) -> Verdict:
    """It has no score. Its `code` says that the model is not at fault."""
    figures = {"code": cause.code, "samples": 0, "judge": judge.name, "suite": suite.name, "notes": [], "warnings": []}
    return Verdict.model_validate({"outcome": "inconclusive", "reason": cause.message, **figures})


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
