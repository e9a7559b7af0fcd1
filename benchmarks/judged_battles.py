"""Seeded simulations of `arena run`: its own loop, prompt, parsing, pairing and ratings, with scripted judges.

python -m benchmarks.judged_battles [--runs 200]
"""

import argparse
import asyncio
import math
import random
from collections import Counter
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from modelyard import InvalidInput
from modelyard._domain.votes import prompt_key
from modelyard._inference.context import Standalone
from modelyard._inference.endpoint import Endpoint
from modelyard._inference.replies import Reply
from modelyard._store.suites import built_in_suite
from modelyard_arena import pairing
from modelyard_arena.ratings import ELO_PER_LOGIT, design_effect, fit
from modelyard_arena.retirement import LineUp
from modelyard_scorer.battles.run import Run
from modelyard_scorer.judges.pairwise import PairwiseJudge
from modelyard_scorer.judges.pairwise_exam import FOR_BATTLES, require_fit
from modelyard_scorer.judges.sitting import Examiner
from modelyard_scorer.reached import Reached
from tests.scorer.scripted import pairwise, worth_of

MODELS = ["0", "1", "2", "3"]
BATCH = 4
# How often it is right when the better reply comes first, and when it comes second.
JUDGES = {"75% right, 70% for A": (0.95, 0.55), "62.5% right, 75% for A": (0.875, 0.375)}
# The gap between neighbours in Elo points, and the battles. At an infinite gap the better model's reply always is.
CASES = [(math.inf, 200), (200, 200), (100, 600), (0, 200), (0, 600)]


class ScriptedClient:
    def __init__(self, when_first, when_second):
        def choose(first, second):
            return (
                "A"
                if random.random() < (when_first if worth_of(first) > worth_of(second) else 1 - when_second)
                else "B"
            )

        self._answer = pairwise(choose)

    async def chat(self, messages, **_):
        return Reply(self._answer("", {"messages": messages})["choices"][0]["message"]["content"])


class Arena:
    """As the service's, whose ratings are a few votes old."""

    def __init__(self, seed):
        self.wins, self.ties = np.zeros((2, len(MODELS), len(MODELS)), np.int64)
        self._random, self._draws = np.random.default_rng(seed), 0
        self.repeats, self._battles = 0, Counter()

    async def draw(self, among):
        if self._draws % BATCH == 0:
            self._line_up = LineUp(MODELS, fit(self.wins, self.ties), self.wins, self.wins.T)
        self._draws += 1
        without = set(combinations(MODELS, 2)) - set(among)
        return tuple(sorted(MODELS[side] for (side,) in pairing.draw(self._line_up, None, self._random, 1, without)))

    async def vote(self, pair, winner, battle):
        replies = [(model, prompt_key(battle.prompt)) for model in pair]
        self.repeats += sum(self._battles[reply] for reply in replies)
        self._battles.update(replies)
        a, b = map(int, pair[::-1] if winner == "b" else pair)
        if winner == "tie":
            self.ties[[a, b], [b, a]] += 1
        else:
            self.wins[a, b] += 1


def judge_of(accuracy):
    return PairwiseJudge(Reached("scripted", Endpoint("http://127.0.0.1/v1")), ScriptedClient(*accuracy))


async def ratings_after(accuracy, gap, battles, seed):
    async def ask(model, _row):
        """Gumbel noise gives Bradley-Terry's odds. A run asks once, so a reply that is good is good in every battle."""
        luck = -math.log(-math.log(random.random()))
        return Reply(f"worth {int(model) * min(gap, 1e6) / ELO_PER_LOGIT + luck}")

    random.seed(seed)
    arena, played = Arena(seed), dict.fromkeys(combinations(MODELS, 2), ())
    await Run(arena, judge_of(accuracy), ask, built_in_suite().rows, played).play(battles, Standalone(), BATCH)
    return fit(arena.wins, arena.ties, design_effect(arena.repeats, battles))


async def is_accepted(accuracy):
    try:
        return bool(await require_fit(judge_of(accuracy), Examiner(Standalone()), FOR_BATTLES))
    except InvalidInput:
        return False


async def main(runs):
    for name, accuracy in JUDGES.items():
        random.seed(0)
        print(f"{name}: passes its exam in {np.mean([await is_accepted(accuracy) for _ in range(runs)]):.1%}")
        for gap, battles in CASES:
            results = [await ratings_after(accuracy, gap, battles, seed) for seed in range(runs)]
            if gap:
                found = f"in order {np.mean([all(np.diff(each.elo) > 0) for each in results]):.1%} (target 95%)"
            else:
                ahead = np.array([(each.elo - each.margin)[:, None] > each.elo + each.margin for each in results])
                no_winner, none_apart = np.mean(ahead.sum(axis=2).max(axis=1) < 3), np.mean(~ahead.any(axis=(1, 2)))
                found = f"no winner {no_winner:.1%} (target 95%); all intervals overlap {none_apart:.1%}"
            print(f"  gap {gap:g}, {battles} battles: {found}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    threadpool_limits(1)
    asyncio.run(main(parser.parse_args().runs))
