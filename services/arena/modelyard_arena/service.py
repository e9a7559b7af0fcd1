"""The arena rates models by their votes, and answers the gateway's questions about them.

Each replica reads the whole stream `modelyard-vote.>`, and publishes `deactivate.requested` for a model that has lost.
"""

from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from modelyard._bus.router import Router
from modelyard._bus.service import Service, run_service
from modelyard._domain.leaderboard import (
    PAIRING_SUBJECT,
    RANKING_SUBJECT,
    Pairing,
    PairingQuestion,
    Ranking,
    RankingQuestion,
)
from modelyard._runtime.event_loop import in_background, repeat
from modelyard_arena import pairing
from modelyard_arena.counting import Counting
from modelyard_arena.retirement import Rule
from modelyard_arena.review import RetirementReview
from modelyard_arena.settings import ArenaSettings

_SECONDS_BETWEEN_REVIEWS = 0.2


def make_router(counting: Counting, rule: Rule | None) -> Router:
    router, random = Router("arena"), np.random.default_rng()

    @router.subscriber(PAIRING_SUBJECT, queue="arena")
    async def pair(body: Any) -> Pairing:
        question = PairingQuestion.model_validate(body)
        line_up = counting.board(question.project, question.source).line_up(question.players)
        keep = rule.keep if rule and question.source == "people" else None
        (a,), (b,) = pairing.draw(line_up, keep, random, without=question.without)
        return Pairing(ids=(line_up.ids[a], line_up.ids[b]))

    @router.subscriber(RANKING_SUBJECT, queue="arena")
    async def rank(body: Any) -> Ranking:
        question = RankingQuestion.model_validate(body)
        board, judged = counting.board(question.project, question.source), counting.board(question.project, "judge")
        standings, total = board.rank(question)
        return Ranking(
            standings=standings,
            total=total,
            votes=board.votes,
            judges=judged.tally.judges,
            agreement=judged.agreement(counting.board(question.project)),
            projects=counting.projects,
        )

    return router


async def arena(settings: ArenaSettings, service: Service) -> None:
    counting = Counting(service.bus)
    rule = None if settings.retirement == "off" else Rule(settings.retirement_keep, settings.retirement_risk)
    await counting.catch_up()
    chores = [counting.follow()]
    if rule:
        review = RetirementReview(service.bus, counting, rule, dry_run=settings.retirement == "dry-run")
        chores.append(repeat(_SECONDS_BETWEEN_REVIEWS, review.review_when_due))
    async with in_background(*chores):
        await make_router(counting, rule).serve(service)


def main() -> None:
    settings = ArenaSettings.load()
    # More threads gain little at this size, and spin while model servers want the cores.
    threadpool_limits(1)
    run_service("arena", settings, partial(arena, settings))
