"""Battles, votes and the leaderboard. Votes go straight into their stream, so none is lost while the arena is down."""

from fastapi import APIRouter

from modelyard_gateway.routes.arena import (
    battles,
    export,
    feedback,
    history,
    imports,
    judged,
    leaderboard,
    votes,
    withdrawals,
)

router = APIRouter(tags=["arena"])
for module in (battles, feedback, judged, votes, imports, withdrawals, history, export, leaderboard):
    router.include_router(module.router)
