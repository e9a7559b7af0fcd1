"""A run of judged battles, with stand-ins for the arena, the judge and the models."""

import asyncio
from itertools import combinations

from modelyard._domain.suite_file import parse_suite
from modelyard._inference.context import Standalone
from modelyard._inference.replies import Reply
from modelyard_scorer.battles.run import Run
from modelyard_scorer.judges.pairwise import Preference


class Arena:
    async def draw(self, among):
        return among[0]

    async def vote(self, *_):
        return None


class Judge:
    name = "scripted"

    async def compare(self, *_):
        return Preference(("a", "a"), "It is better.")


async def test_battles_of_one_batch_share_a_reply():
    asked = []

    async def ask(model, _row):
        asked.append(model)
        await asyncio.sleep(0)
        return Reply(f"From {model}")

    rows = parse_suite("one", b'{"message": "Well?"}\n').rows
    run = Run(Arena(), Judge(), ask, rows, dict.fromkeys(combinations("xyz", 2), ()))
    await run.play(3, Standalone(), batch_size=3)

    assert run.results.total() == 3
    assert sorted(asked) == ["x", "y", "z"]
