"""Whether an alias would move to a model that is worse than the one it points at."""

from typing import NamedTuple

from modelyard._bus.connection import Bus
from modelyard._bus.quality import row_scores
from modelyard._domain.comparison import describe_difference, suites_to_compare_on
from modelyard._domain.pipeline import Task
from modelyard._domain.statistics import PairedDifference
from modelyard_manager.state import State


class Evidence(NamedTuple):
    summary: str
    is_worse: bool = False
    is_under_way: bool = False


async def weigh(bus: Bus, target: State, present: State) -> Evidence:
    if target.awaits(Task.QUALITY):
        return Evidence(f"not compared with {present.id}, as its quality score was under way", is_under_way=True)
    for suite in suites_to_compare_on(target, present):
        own, theirs = await row_scores(bus, target, suite), await row_scores(bus, present, suite)
        if own and theirs:
            summary = describe_difference(target.id, own, present.id, theirs, suite)
            return Evidence(summary, is_worse=PairedDifference.of(own, theirs).shows_a_loss)
    return Evidence(f"not compared with {present.id}, as the two have not answered the same suite")
