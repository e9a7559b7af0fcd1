"""Whether an alias would move to a model that is worse than the one it points at."""

from typing import NamedTuple

from modelyard._bus.connection import Bus
from modelyard._bus.quality import kept_row_scores
from modelyard._domain.comparison import UNSCORED_MODEL, WORSE_MODEL, describe_difference, pair_up, suites_to_compare_on
from modelyard._domain.pipeline import Task
from modelyard._domain.statistics import PairedDifference
from modelyard._domain.verdicts import QualityVerdict
from modelyard_manager.state import State


class Evidence(NamedTuple):
    summary: str
    # The code with which the move is refused, unless it is forced.
    objection: str | None = None
    is_under_way: bool = False


async def weigh(bus: Bus, target: State, present: State) -> Evidence:
    if target.awaits(Task.QUALITY):
        return Evidence(f"the quality score of {target.id} was under way", is_under_way=True)
    if present.awaits(Task.QUALITY) and present.status == "deployed":
        return Evidence(f"the quality score of {present.id} was still under way", UNSCORED_MODEL)
    for suite in suites_to_compare_on(target, present):
        own, theirs = pair_up(await kept_row_scores(bus, target, suite), await kept_row_scores(bus, present, suite))
        if own:
            summary = describe_difference(target.id, own, present.id, theirs, suite)
            return Evidence(summary, WORSE_MODEL if PairedDifference.of(own, theirs).shows_a_loss else None)
    verdict = target.verdicts.get("quality") if target.is_built_in("quality") else None
    if verdict and not isinstance(verdict, QualityVerdict) and suites_to_compare_on(present):
        return Evidence(f"{target.id} has no quality score: {verdict.reason}", UNSCORED_MODEL)
    return Evidence(f"not compared with {present.id}, as the two have not answered the same suite")
