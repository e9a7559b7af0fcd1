"""A reply's score on its row."""

from modelyard import InvalidInput
from modelyard._domain import matching
from modelyard._domain.replies import GradedReply
from modelyard._domain.suite import SuiteRow
from modelyard._inference.replies import Reply
from modelyard._runtime.cpu_limit import run_limited

_PATTERN_SECONDS = 2.0
_QUOTED = 200


async def grade(row: SuiteRow, number: int, reply: Reply) -> GradedReply:
    expected = " or ".join(row.expected)
    remark = f"{row.match}: {expected if len(expected) <= _QUOTED else expected[:_QUOTED] + '...'}"
    return GradedReply(
        row=number,
        id=row.id,
        category=row.conversation.category,
        prompt=row.conversation.last_message,
        reply=reply.text,
        score=0.0 if reply.error else round(await _score(row, reply.text), 4),
        remark=f"no reply: {reply.error}" if reply.error else remark,
        error=reply.error,
    )


async def _score(row: SuiteRow, text: str) -> float:
    if row.match not in matching.UNBOUNDED:
        return matching.score(row.match, row.expected, text)
    try:
        return await run_limited(_PATTERN_SECONDS, matching.score, row.match, row.expected, text)
    except (TimeoutError, RecursionError):  # A score of 0 would blame the model.
        reason = f"the {row.match} of the row {row.id} was still matching after {_PATTERN_SECONDS:g} s; simplify it"
        raise InvalidInput(reason, code="invalid_suite") from None
