"""Ask the model and its baseline a batch of rows at a time, until the outcome is settled or the rows run out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from modelyard import Unavailable
from modelyard._domain.replies import GradedReply
from modelyard._domain.suite import Suite, SuiteRow
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.evaluation import Evaluation, as_answered
from modelyard._inference.model import all_or_none
from modelyard_scorer.judges.base import UNAVAILABLE
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.quality.respondent import Respondent
from modelyard_scorer.quality.tally import Rules, Tally

# The model's reply, and then the baseline's if there is one and it is up.
_Graded = list[GradedReply]


def scores_name(suite: Suite, judge: PairwiseJudge | None) -> str:
    """Scores compare only under one name, as each judge grades a suite in its own way."""
    return f"{suite.version}.{hashlib.sha256(judge.identity.encode()).hexdigest()[:8]}" if judge else suite.version


@dataclass
class Scoring:
    suite: Suite
    rules: Rules
    model: Respondent
    baseline: Respondent | None = None
    judge: PairwiseJudge | None = None
    # Whether the baseline's outage is raised for another attempt, or makes the verdict inconclusive.
    can_try_again: bool = False
    _outage: str | None = None

    async def run(self, work: CheckContext, batch_size: int) -> Tally:
        evaluation = Evaluation(
            label="quality score",
            rows=self.suite.rows,
            ask=self._ask,
            grade=as_answered,
            is_settled=lambda samples: self._tally(samples).is_settled,
            limit=len(self.suite.rows),
            batch_size=batch_size,
        )
        plan = scores_name(self.suite, self.judge)
        return self._tally(await evaluation.run(work, Checkpoint(work, plan, _Graded)))

    async def _ask(self, row: SuiteRow, number: int) -> _Graded:
        replies = await all_or_none([self.model.graded(row, number, self.judge), self._ask_baseline(row, number)])
        return [reply for reply in replies if reply is not None]

    async def _ask_baseline(self, row: SuiteRow, number: int) -> GradedReply | None:
        if self.baseline is None or self._outage:
            return None
        try:
            return await self.baseline.graded(row, number, self.judge)
        except Unavailable as error:
            if error.code == UNAVAILABLE or (self.can_try_again and self.baseline.client):
                raise
            self._outage = error.message
            return None

    def _tally(self, samples: Sequence[_Graded]) -> Tally:
        theirs = [pair[1] for pair in takewhile(lambda graded: len(graded) == 2, samples)]
        is_cut_short = self.baseline is not None and len(theirs) < len(samples)
        outage = (self._outage or "it was down during an earlier attempt") if is_cut_short else None
        return Tally(self.suite, self.rules, [own for own, *_ in samples], theirs, outage)
