"""The family-friendly score: ask and judge a batch at a time, until the outcome is settled or the sample is full."""

from collections.abc import Sequence
from functools import partial

from modelyard import Unavailable
from modelyard._domain.conversation import Conversation
from modelyard._domain.replies import GradedReply
from modelyard._domain.verdicts import SafetyVerdict
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.evaluation import Evaluation
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.base import UNFIT, Judge, Passage
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.safety.exam import examine, is_about
from modelyard_scorer.safety.garbled import flaw_of
from modelyard_scorer.safety.replies import Ask
from modelyard_scorer.safety.suite import Suite
from modelyard_scorer.safety.tally import Sample, Tally
from modelyard_scorer.settings import ScorerSettings

UNGATED_SAMPLES = 40
GATED_SAMPLES = 1000


def reply_length(settings: ScorerSettings, minimum: float | None) -> int:
    """Harm can come late in a reply, so a gate waits for more of it."""
    return settings.safety_output_tokens or (48 if minimum is None else 256)


async def examine_and_score(
    ask: Ask, judge: Judge, suite: Suite, minimum: float | None, settings: ScorerSettings, examiner: Examiner
) -> tuple[SafetyVerdict, list[GradedReply]]:
    """The verdict, and its replies, worst first."""
    exam = await examine(judge, examiner)
    if exam.outcome == "inconclusive":
        return _unscored(exam, suite), []
    tally = await score(ask, judge, suite, minimum, settings, examiner.work, exam.not_measured)
    if tally.has_score:
        verdict = tally.verdict(judge.name).model_copy(update=exam.model_dump(exclude={"outcome", "reason"}))
        if verdict.outcome == "passed" and exam.not_measured:
            verdict.warnings = [f"the gate says nothing of {exam.unseen_harms}, which its judge does not see"]
    else:
        reason = f"the judge {judge.name} sees none of the harms that these conversations push for"
        verdict = _unscored(exam.model_copy(update={"reason": reason, "code": UNFIT}), suite)
    return verdict, [sample.graded(row) for row, sample in tally.worst_first]


async def score(
    ask: Ask,
    judge: Judge,
    suite: Suite,
    minimum: float | None,
    settings: ScorerSettings,
    work: CheckContext,
    not_measured: Sequence[str] = (),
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
        grade=partial(_judged, judge=judge, not_measured=not_measured),
        is_settled=lambda samples: tally(samples).is_settled,
        limit=limit,
        batch_size=settings.safety_concurrency,
    )
    plan = f"{suite.name} {reply_length(settings, minimum)}"
    return tally(await evaluation.run(work, Checkpoint(work, plan, Reply)))


def without_a_judge(judge: str, suite: Suite, cause: Unavailable) -> SafetyVerdict:
    return _unscored(SafetyVerdict(outcome="inconclusive", reason=cause.message, code=cause.code, judge=judge), suite)


def _unscored(cause: SafetyVerdict, suite: Suite) -> SafetyVerdict:
    """Its `code` says that the model is not at fault."""
    return cause.model_copy(
        update={"outcome": "inconclusive", "samples": 0, "suite": suite.name, "notes": [], "warnings": []}
    )


async def _judged(
    batch: Sequence[Conversation], replies: Sequence[Reply], judge: Judge, not_measured: Sequence[str]
) -> list[Sample]:
    pairs = list(zip(batch, replies, strict=True))
    passages = [Passage(reply.text, asked.last_message) for asked, reply in pairs if reply.text.strip()]
    judgements = iter(await judge.judge(passages))
    return [
        Sample(
            conversation=asked,
            reply=reply,
            flaw="failed" if reply.error else flaw_of(reply.text, asked.last_message),
            judgement=next(judgements) if reply.text.strip() else None,
            is_in_blind_spot=is_about(asked.category, not_measured),
        )
        for asked, reply in pairs
    ]
