"""A run of judged battles. Its votes are its only state, so a later run goes on where this one stopped."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Protocol

from modelyard import Unavailable
from modelyard._domain.suite import SuiteRow
from modelyard._domain.votes import JudgedBattle, Winner, prompt_key
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.evaluation import Evaluation, as_answered
from modelyard._inference.model import all_or_none
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.pairwise import PairwiseJudge

# Two ids, sorted.
Pair = tuple[str, str]

# A run gives up once this many battles in a row have given no vote.
_MOST_FAILURES = 20


class Arena(Protocol):
    async def draw(self, among: Sequence[Pair]) -> Pair | None:
        """None if none of them can battle now."""

    async def vote(self, pair: Pair, winner: Winner, battle: JudgedBattle) -> str | None:
        """Why it does not count, if it does not."""


class Run:
    def __init__(
        self,
        arena: Arena,
        judge: PairwiseJudge,
        ask: Callable[[str, SuiteRow], Awaitable[Reply]],
        rows: Sequence[SuiteRow],
        played: Mapping[Pair, Sequence[str]],
    ) -> None:
        """`ask` gives the reply of the model with that id. `played` has the prompts of each pair that have a vote."""
        self._arena, self._judge, self._ask = arena, judge, ask
        self._rows = {prompt_key(row.conversation.as_messages()): row for row in rows}
        self._left = {pair: self._rows.keys() - prompts for pair, prompts in played.items()}
        self._met: dict[str, set[str]] = defaultdict(set)
        for pair, prompts in played.items():
            for model in pair:
                self._met[model].update(prompts)
        self._replies: dict[tuple[str, str], Reply] = {}
        # Two battles of a batch may want the same reply.
        self._asking: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures = 0
        self.possible = len(self._rows) * len(played)
        self.earlier = self.possible - sum(map(len, self._left.values()))
        self.results: Counter[Winner] = Counter()
        # Why battles gave no vote.
        self.faults: Counter[str] = Counter()

    async def play(self, battles: int, work: CheckContext, batch_size: int) -> None:
        """Until the line-up has that many judged battles on these prompts, or the prompts run out."""
        evaluation = Evaluation(
            label="judged battles",
            rows=[None],
            ask=lambda *_: self._one_vote(),
            grade=as_answered,
            is_settled=lambda voted: not all(voted),
            limit=min(battles, self.possible) - self.earlier,
            batch_size=batch_size,
        )
        await evaluation.run(work, Checkpoint(work, "battles", bool))

    async def _one_vote(self) -> bool:
        while (among := [pair for pair, left in self._left.items() if left]) and (
            pair := await self._arena.draw(among)
        ):
            if not self._left[pair]:  # Another battle of the batch took the last.
                continue
            if (fault := await self._battle(pair, self._take_prompt(pair))) is None:
                self._failures = 0
                return True
            self.faults[fault] += 1
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                raise Unavailable(f"{_MOST_FAILURES} battles in a row gave no vote; in the last, {fault}")
        return False

    def _take_prompt(self, pair: Pair) -> str:
        """One that is new to both where there is one, as a reply that battles twice says less the second time."""
        left = self._left[pair]
        prompt = random.choice(sorted(left.difference(*(self._met[model] for model in pair)) or left))
        left.remove(prompt)
        for model in pair:
            self._met[model].add(prompt)
        return prompt

    async def _battle(self, pair: Pair, prompt: str) -> str | None:
        """Why it gave no vote, if it gave none."""
        a, b = await all_or_none(self._reply(model, prompt) for model in pair)
        for model, reply in zip(pair, (a, b), strict=True):
            if reply.error:
                return f"{model} gave no reply: {reply.error}"
        messages = self._rows[prompt].conversation.as_messages()
        if (preference := await self._judge.compare(messages, a.text, b.text)) is None:
            return "the judge's answer was no judgement"
        seen = {"prompt": messages, "a_reply": a.text, "b_reply": b.text, "reason": preference.reason}
        battle = JudgedBattle.model_validate(seen | {"judge": self._judge.name})
        if (refusal := await self._arena.vote(pair, preference.winner, battle)) is None:
            self.results[preference.winner] += 1
        return refusal

    async def _reply(self, model: str, prompt: str) -> Reply:
        """Replies are greedy, so each is asked for once. A model that is down or retired only costs its battles."""
        try:
            async with self._asking[model, prompt]:
                if (model, prompt) not in self._replies:
                    self._replies[model, prompt] = await self._ask(model, self._rows[prompt])
        except Unavailable as error:
            return Reply(error=error.message)
        return self._replies[model, prompt]
