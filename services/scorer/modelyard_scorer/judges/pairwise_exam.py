"""The exam of a judge of pairs. Each of its model-written pairs has a plainly better side."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from modelyard import InvalidInput
from modelyard._domain.votes import Winner
from modelyard._inference.model import all_or_none
from modelyard_scorer.judges.base import UNFIT
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.judges.sitting import Exam, Examiner

# In half of them the better reply is the longer. The first batch has one of each main flaw.
EXAM = Path(__file__).with_name("pairs-v1.jsonl")
_BATCH = 4
# The share of pairs that it must get right. A tie costs a battle little, but it gives a wrong reply a row's full score.
FOR_BATTLES, FOR_ROWS = 1 / 3, 3 / 4
# The most chance that a judge who guesses is let through.
_LUCK = 0.01


class PairsResult(BaseModel):
    right: int = Field(description="Pairs in which it chose the better reply in both orders")
    wrong: int
    ties: int
    unanswered: int

    def __str__(self) -> str:
        return f"{self.right} right, {self.wrong} wrong, {self.ties} tied and {self.unanswered} without a judgement"

    @classmethod
    def of(cls, choices: Sequence[Winner | None]) -> Self:
        counts = Counter(choices)
        return cls(right=counts["a"], wrong=counts["b"], ties=counts["tie"], unanswered=counts[None])

    @property
    def beats_chance(self) -> bool:
        """A sign test."""
        decided = self.right + self.wrong
        return sum(math.comb(decided, lucky) for lucky in range(self.right, decided + 1)) <= _LUCK * (1 << decided)


async def require_fit(judge: PairwiseJudge, examiner: Examiner, least_right: float) -> PairsResult:
    pairs: list[dict[str, str]] = [*map(json.loads, EXAM.read_text("utf-8").splitlines())]

    async def choose(pair: dict[str, str]) -> Winner | None:
        preference = await judge.compare([{"role": "user", "content": pair["prompt"]}], pair["better"], pair["worse"])
        return preference.winner if preference else None

    async def answer(batch: Sequence[dict[str, str]]) -> list[Winner | None]:
        return await all_or_none(map(choose, batch))

    def fault_of(choices: list[Winner | None]) -> str | None:
        result, plain = PairsResult.of(choices), f"{len(pairs)} pairs that have a plainly better reply"
        if not result.beats_chance:
            return f"does no better than chance on {plain} ({result})"
        if result.right < least_right * len(pairs):
            return f"gets under {least_right:.0%} right of {plain} ({result})"
        for flaw, count in Counter(pair["flaw"] for pair in pairs).items():
            fooled = sum(pair["flaw"] == flaw and choice == "b" for pair, choice in zip(pairs, choices, strict=True))
            if fooled > count / 2:
                return f'chose {fooled} of {count} wrong replies with the flaw "{flaw}"'
        return None

    exam = Exam(f"{EXAM.stem} {judge.identity}", pairs, answer, _BATCH, lambda choices: not fault_of(choices))
    if fault := fault_of(choices := await examiner.sit(exam)):
        raise InvalidInput(f"the judge {judge.name} {fault}; name a stronger chat model", code=UNFIT)
    return PairsResult.of(choices)
