"""Ask the model and its baseline a batch of rows at a time, until the outcome is settled or the rows run out."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from modelyard import Unavailable
from modelyard._domain.replies import GradedReply
from modelyard._domain.suite import Suite, SuiteRow
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.evaluation import Evaluation
from modelyard._inference.model import all_or_none
from modelyard._inference.replies import Reply
from modelyard_scorer.quality.grading import grade
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.quality.tally import Rules, Tally

# The model's reply, and then the baseline's if there is one.
_Replies = list[Reply]
_Graded = list[GradedReply]


@dataclass
class Scoring:
    suite: Suite
    rules: Rules
    model: Respondent
    baseline: Respondent | None = None
    # Whether the baseline's outage is raised for another attempt, or makes the verdict inconclusive.
    can_try_again: bool = False
    _baseline_fault: str | None = None

    async def run(self, work: CheckContext, limit: int, batch_size: int) -> Tally:
        evaluation = Evaluation(
            label="quality score",
            rows=list(enumerate(self.suite.rows)),
            ask=lambda numbered, number: self._ask(numbered[1], number),
            grade=_grade,
            is_settled=lambda samples: self._tally(samples).is_settled,
            limit=limit,
            batch_size=batch_size,
        )
        return self._tally(await evaluation.run(work, Checkpoint(work, self.suite.version, _Replies)))

    async def _ask(self, row: SuiteRow, number: int) -> _Replies:
        theirs = [self._ask_baseline(self.baseline, row, number)] if self.baseline else []
        return await all_or_none([self.model.ask(row, number), *theirs])

    async def _ask_baseline(self, baseline: Respondent, row: SuiteRow, number: int) -> Reply:
        """A row that it cannot take must not count as a win, which would hide a loss on the others."""
        if self._baseline_fault:
            return Reply(error=self._baseline_fault)
        try:
            reply = await baseline.ask(row, number)
        except Unavailable as error:
            if self.can_try_again and baseline.client:
                raise
            self._baseline_fault = error.message
            return Reply(error=error.message)
        return Reply(error=f"on the row {row.id}, {reply.error}") if reply.error else reply

    def _tally(self, samples: Sequence[_Graded]) -> Tally:
        theirs = [reply for _, *others in samples for reply in others]
        answered = list(takewhile(lambda reply: not reply.error, theirs))
        fault = theirs[len(answered)].error if len(answered) < len(theirs) else None
        return Tally(self.suite, self.rules, [own for own, *_ in samples], answered, fault)


async def _grade(rows: Sequence[tuple[int, SuiteRow]], answers: Sequence[_Replies]) -> list[_Graded]:
    await asyncio.sleep(0)  # Where all is known already, nothing else lets the service's other work in.
    return [
        [await grade(row, number, reply) for reply in replies]
        for (number, row), replies in zip(rows, answers, strict=True)
    ]
