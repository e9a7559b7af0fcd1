"""How much one named voter's votes weigh."""

import asyncio
import json
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import VOTERS
from modelyard._domain.votes import Score, digest

VOTES_ON_A_PAIR = 5
# Eight defeats give odds of at most 21 to 1, and at the default risk retirement needs 40 or more.
EVIDENCE_ON_A_MODEL = 8

User = Annotated[
    str,
    Field(min_length=1, max_length=256, coerce_numbers_to_str=True, description="The app's own name for its user"),
]


async def is_within_share(bus: Bus, voter: str, battle: str, score: Score) -> bool:
    return await _take(bus, f"{voter}.pair.{digest(*sorted((score.a.id, score.b.id)))}", battle, VOTES_ON_A_PAIR)


async def has_had_their_say_on(bus: Bus, voter: str, battle: str, score: Score) -> list[str]:
    """The models on which this vote is beyond the voter's share of the evidence, which spans all their rivals."""
    players = (score.a, score.b)
    keys = [f"{voter}.model.{player.id}.{player.generation}" for player in players]
    taken = await asyncio.gather(*(_take(bus, key, battle, EVIDENCE_ON_A_MODEL) for key in keys))
    return [player.id for player, is_taken in zip(players, taken, strict=True) if not is_taken]


async def _take(bus: Bus, key: str, battle: str, places: int) -> bool:
    """Whether the battle has one of that many places. It is taken before the vote is cast, so no race can add one."""
    while True:
        stored = await bus.get(VOTERS, key)
        battles = json.loads(stored.data) if stored else []
        if battle in battles or len(battles) >= places:
            return battle in battles
        with suppress(Raced):
            await bus.put(VOTERS, key, json.dumps([*battles, battle]).encode(), after=stored.seq if stored else 0)
            return True
