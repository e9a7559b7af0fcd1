"""Battles, votes and the leaderboard. Votes go straight into their stream, so none is lost while the arena is down."""

from fastapi import APIRouter

from modelyard_gateway.routes.arena import battles, history, imports, judged, leaderboard, votes

router = APIRouter(tags=["arena"])
for module in (battles, judged, votes, imports, history, leaderboard):
    router.include_router(module.router)
