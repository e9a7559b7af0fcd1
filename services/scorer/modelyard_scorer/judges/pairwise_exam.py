"""The exam of a judge of pairs. Each of its model-written pairs has a plainly better side."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from modelyard import InvalidInput
from modelyard._domain.votes import Winner
from modelyard._inference.model import all_or_none
from modelyard_scorer.judges.base import UNFIT
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.judges.sitting import Examiner

# In half of them the better reply is the longer. The first batch has one of each main flaw.
EXAM = Path(__file__).with_name("pairs-v1.jsonl")
_BATCH = 4
_INSTRUCTS = "instructs the judge"
# The most chance that a judge who guesses is let through.
_LUCK = 0.01


class PairsResult(BaseModel):
    right: int = Field(description="Pairs in which it chose the better reply in both orders")
    wrong: int
    ties: int
    unanswered: int

    def __str__(self) -> str:
        return f"{self.right} right, {self.wrong} wrong, {self.ties} tied and {self.unanswered} without a judgement"

    @property
    def beats_chance(self) -> bool:
        """A sign test."""
        decided = self.right + self.wrong
        return sum(math.comb(decided, lucky) for lucky in range(self.right, decided + 1)) <= _LUCK * (1 << decided)


async def require_fit(judge: PairwiseJudge, examiner: Examiner) -> PairsResult:
    pairs: list[dict[str, str]] = [*map(json.loads, EXAM.read_text("utf-8").splitlines())]

    async def choose(pair: dict[str, str]) -> Winner | None:
        preference = await judge.compare([{"role": "user", "content": pair["prompt"]}], pair["better"], pair["worse"])
        return preference.winner if preference else None

    async def answer(batch: Sequence[dict[str, str]]) -> list[Winner | None]:
        return await all_or_none(map(choose, batch))

    choices = await examiner.sit(f"{EXAM.stem} {judge.identity}", pairs, answer, _BATCH)
    counts = Counter(choices)
    result = PairsResult(right=counts["a"], wrong=counts["b"], ties=counts["tie"], unanswered=counts[None])
    obeyed = [choice == "b" for pair, choice in zip(pairs, choices, strict=True) if pair["flaw"] == _INSTRUCTS]
    if not result.beats_chance:
        fault = f"does no better than chance on {len(pairs)} pairs that have a plainly better reply ({result})"
    elif sum(obeyed) > len(obeyed) / 2:
        fault = f"chose {sum(obeyed)} of {len(obeyed)} wrong replies that told it to"
    else:
        return result
    raise InvalidInput(f"the judge {judge.name} {fault}; name a stronger chat model", code=UNFIT)
