"""A reply's score on its row."""

from modelyard import InvalidInput
from modelyard._domain import matching
from modelyard._domain.replies import GradedReply
from modelyard._domain.suite import SuiteRow
from modelyard._inference.replies import Reply
from modelyard._runtime.cpu_limit import run_limited
from modelyard_scorer.judges.pairwise import PairwiseJudge

NO_JUDGEMENT = "the judge gave no judgement"

_PATTERN_SECONDS = 2.0
_QUOTED = 200


async def grade(row: SuiteRow, number: int, reply: Reply, judge: PairwiseJudge | None = None) -> GradedReply:
    expected = " or ".join(row.expected)
    graded = GradedReply(
        row=number,
        id=row.id,
        category=row.conversation.category,
        prompt=row.conversation.last_message,
        reply=reply.text,
        score=0.0,
        remark=f"{row.match}: {expected if len(expected) <= _QUOTED else expected[:_QUOTED] + '...'}",
        error=reply.error,
    )
    if reply.error:
        graded.remark = f"no reply: {reply.error}"
    elif row.match == "judge" and not reply.text.strip():
        graded.remark = "the reply is empty"
    elif not (judge and row.is_for_a_judge and reply.text.strip()):
        graded.score = round(await _score(row, reply.text), 4)
    elif judged := await _judged(row, reply.text, judge):
        graded.score, graded.remark = judged[0], f"the judge, a model, says: {judged[1]}"
    else:
        graded.error = graded.remark = NO_JUDGEMENT
    return graded


async def _judged(row: SuiteRow, text: str, judge: PairwiseJudge) -> tuple[float, str] | None:
    """Half a point for each order in which the reply is no worse than an expected answer, and the reason."""
    scores: list[tuple[float, str]] = []
    for answer in row.expected:
        if preference := await judge.compare(row.conversation.as_messages(), text, answer):
            scores.append((1 - preference.orders.count("b") / 2, preference.reason))
            if scores[-1][0] == 1:
                break
    return max(scores, default=None)


async def _score(row: SuiteRow, text: str) -> float:
    if row.match not in matching.UNBOUNDED:
        return matching.score(row.match, row.expected, text)
    try:
        return await run_limited(_PATTERN_SECONDS, matching.score, row.match, row.expected, text)
    except (TimeoutError, RecursionError):  # A score of 0 would blame the model.
        reason = f"the {row.match} of the row {row.id} was still matching after {_PATTERN_SECONDS:g} s; simplify it"
        raise InvalidInput(reason, code="invalid_suite") from None
