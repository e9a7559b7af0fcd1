"""A model that answers a suite's rows, greedily."""

import asyncio
from collections.abc import Sequence

from modelyard import Unavailable
from modelyard._domain.replies import GradedReply
from modelyard._domain.submission import GenerationParams
from modelyard._domain.suite import SuiteRow
from modelyard._inference.model import ModelClient, NoReply
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.quality.grading import grade

_GRADED_AT_ONCE = 2


class Respondent:
    """`params` are its submission's, where Modelyard serves it. `known` is what it has answered before.

    One that cannot be reached has no client, and `fault` says why.
    """

    def __init__(
        self,
        name: str,
        client: ModelClient | None,
        concurrency: int = 1,
        params: GenerationParams | None = None,
        known: Sequence[GradedReply] = (),
        fault: str = "",
    ) -> None:
        self.name, self.client, self.params, self.known, self.fault = name, client, params, known, fault
        self._turns = asyncio.Semaphore(concurrency)
        # A judge gets two requests for each, and a pattern gets a process.
        self._grading = asyncio.Semaphore(_GRADED_AT_ONCE)

    async def graded(self, row: SuiteRow, number: int, judge: PairwiseJudge | None) -> GradedReply:
        if number < len(self.known):
            return self.known[number]
        reply = await self.ask(row)
        async with self._grading:
            return await grade(row, number, reply, judge)

    async def ask(self, row: SuiteRow) -> Reply:
        """A row that the model cannot take is a reply with an `error`. An outage says nothing of it, and is raised."""
        if self.client is None:
            raise Unavailable(self.fault)
        try:
            async with self._turns:
                return await self._ask(self.client, row)
        except NoReply as error:
            if error.is_about_the_request:
                return Reply(error=error.message)
            raise Unavailable(f"{self.name} gave no reply: {error.message}") from None

    async def _ask(self, client: ModelClient, row: SuiteRow) -> Reply:
        length = client.endpoint.reply_tokens(row.max_tokens, self.params or GenerationParams())
        # Greedy candidates are all the same, so best-of-N would only cost more.
        options = {"max_tokens": length, "temperature": 0} | ({"best_of": 1} if self.params else {})
        if row.is_persona and self.params:
            reply = await client.persona_chat(row.conversation.as_persona_chat(), **options)
        else:
            reply = await client.chat(row.conversation.as_messages(), **options)
        return Reply(reply.text)
