"""Battles that a model judges. `modelyard arena run` plays them: these routes pair the models, and take the votes."""

import asyncio
from datetime import timedelta
from itertools import combinations
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from modelyard._bus.connection import TooLarge
from modelyard._bus.envelope import Message
from modelyard._bus.topology import VOTES
from modelyard._domain.errors import Conflict, InvalidInput
from modelyard._domain.events import HoldRequested
from modelyard._domain.leaderboard import PAIRING_SUBJECT, Pairing, PairingQuestion
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.record import utc_now
from modelyard._domain.votes import (
    Ballot,
    JudgedBattle,
    Player,
    Score,
    Winner,
    judged_subject,
    never_served,
    prompt_key,
)
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.arena.pairs import can_battle, too_few_models
from modelyard_gateway.routes.arena.wire import ask_arena, cast, last_cast

router = APIRouter(prefix="/arena")

# How long a judge stays held after its run was last heard of.
_HOLD = timedelta(hours=1)


class Run(BaseModel, extra="forbid"):
    project: str = Field(pattern=NAME_PATTERN)
    judge: str | None = Field(None, description="Its id, if it is served here. It is held, and sits the battles out.")


class Played(BaseModel):
    ids: tuple[str, str]
    prompts: list[str] = Field(description="The keys of those that have a vote")


class LineUp(BaseModel):
    pairs: list[Played]


@router.post("/runs")
@keeps_to_projects
async def begin_run(body: Run, caller: Admin, gateway: Context) -> LineUp:
    """Every pair of the project's deployed models, with the prompts that have been judged for it."""
    pairs = list(combinations([player.id for player in await _players(gateway, body, caller)], 2))
    await _keep_judge(gateway, body, caller)
    played = {pair: await _standing(gateway, pair, "*") for pair in pairs}
    return LineUp(pairs=[Played(ids=pair, prompts=[prompt for _, _, prompt in played[pair]]) for pair in pairs])


@router.delete("/runs", status_code=204)
@keeps_to_projects
async def end_run(query: Annotated[Run, Query()], caller: Admin, gateway: Context) -> None:
    """Releases the judge, which otherwise happens an hour after the run's last pairing."""
    await gateway.directory.require_within(query.judge, caller)
    if query.judge:
        request = HoldRequested(project=query.project, is_held=False, judging_seconds=0)
        await gateway.send(Message(query.judge, request), caller)


class Draw(Run):
    among: list[tuple[str, str]] = Field(fail_fast=True, description="The pairs that have prompts left")


@router.post("/pairings")
@keeps_to_projects
async def draw_pair(body: Draw, caller: Admin, gateway: Context) -> Pairing | None:
    """The pair whose judged battle should tell most. Null if none of them can battle now."""
    players, wanted = await _players(gateway, body, caller), set(map(frozenset, body.among))
    await _keep_judge(gateway, body, caller)
    pairs = list(combinations([player.id for player in players], 2))
    if len(without := [pair for pair in pairs if frozenset(pair) not in wanted]) == len(pairs):
        return None
    question = PairingQuestion(project=body.project, source="judge", players=players, without=without)
    return await ask_arena(gateway.bus, PAIRING_SUBJECT, question, Pairing)


class JudgedVote(JudgedBattle, extra="forbid"):
    a: str = Field(description="A submission's id")
    b: str = Field(description="Another id of the same project")
    winner: Winner


class Counted(BaseModel):
    counted: bool = Field(description="False if this pair had a vote on this prompt already")


@router.post("/votes")
@keeps_to_projects
async def cast_judged_vote(body: JudgedVote, caller: Admin, gateway: Context) -> Counted:
    a, b = await asyncio.gather(*map(gateway.directory.record, (body.a, body.b)))
    if a.id == b.id or a.submission.project != b.submission.project:
        raise InvalidInput("a and b must be two models of one project")
    caller.require_project(a.submission.project)
    if unserved := next((record for record in (a, b) if not record.has_served), None):
        raise InvalidInput(never_served(unserved))
    score = Score.of_battle(Player.of(a), Player.of(b), body.winner)
    judged, prompt = JudgedBattle(**dict(body)), prompt_key(body.prompt)
    ballot = Ballot(actor=caller.actor, project=a.submission.project, source="judge", judged=judged, scores=[score])
    ballot.repeats = sum(a.id in earlier or b.id in earlier for earlier in await _standing(gateway, ("*", "*"), prompt))
    subject = judged_subject((a.id, b.id), prompt)
    last = await last_cast(gateway.bus, subject)
    after = last.seq if last and last.ballot.withdrawn_by else 0
    try:
        return Counted(counted=await cast(gateway.bus, subject, ballot, after=after))
    except TooLarge:
        raise InvalidInput("the prompt and the replies are too long to keep", code="too_large") from None


async def _standing(gateway: Gateway, pair: tuple[str, str], prompt: str) -> list[list[str]]:
    """The two ids and the prompt of each matching vote. On a subject, votes and their withdrawals take turns."""
    counts = await gateway.bus.counts(VOTES, judged_subject(pair, prompt))
    return [subject.split(".")[-3:] for subject, count in counts.items() if count % 2]


async def _players(gateway: Gateway, run: Run, caller: KeyHolder) -> list[Player]:
    """A judge would favour its own replies."""
    caller.require_project(run.project)
    await gateway.directory.require_within(run.judge, caller)
    records = await gateway.directory.deployed(caller)
    deployed = [record for record in records if record.submission.project == run.project and record.id != run.judge]
    if len(players := [Player.of(each) for each in deployed if can_battle(each)]) < 2:
        is_among_them = len(deployed) < sum(record.submission.project == run.project for record in records)
        raise Conflict(
            too_few_models(run.project, deployed) + " beside the judge" * is_among_them, code="too_few_models"
        )
    return sorted(players, key=lambda player: player.id)


async def _keep_judge(gateway: Gateway, run: Run, caller: KeyHolder) -> None:
    if run.judge:
        until = (await gateway.directory.record(run.judge)).judging_until
        if until is None or until < utc_now() + _HOLD / 2:
            request = HoldRequested(project=run.project, is_held=True, judging_seconds=_HOLD.total_seconds())
            await gateway.send(Message(run.judge, request), caller)
