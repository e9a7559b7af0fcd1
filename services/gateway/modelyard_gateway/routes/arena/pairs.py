"""Which two models meet in a battle."""

from collections.abc import Collection
from dataclasses import replace

from modelyard._domain.errors import Conflict, InvalidInput
from modelyard._domain.leaderboard import PAIRING_SUBJECT, Pairing, PairingQuestion
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.votes import Player
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.routes.arena.wire import ask_arena


def can_battle(record: LiveRecord) -> bool:
    return record.health != "down" and record.removal is None


def too_few_models(project: str, deployed: list[LiveRecord]) -> str:
    message = f"a battle needs two deployed models, and the project {project} has {len(deployed)}"
    away = [f"{record.id} is {record.condition}" for record in deployed if not can_battle(record)]
    return f"{message}, but {', '.join(away)}" if away else message


async def named_pair(
    gateway: Gateway, caller: KeyHolder, models: tuple[str, str], project: str | None
) -> list[LiveRecord]:
    # An evaluator may call a pending model, but only deployed ones battle.
    first, second = [await gateway.directory.route(model, replace(caller, role="app")) for model in models]
    if first.id == second.id:
        raise InvalidInput(f"models: both are {first.id}")
    project = project or first.submission.project
    if stranger := next((record for record in (first, second) if record.submission.project != project), None):
        raise InvalidInput(f"models: {stranger.id} is in the project {stranger.submission.project}, not {project}")
    return [first, second]


async def chosen_pair(
    gateway: Gateway, caller: KeyHolder, project: str | None, too_small: Collection[str]
) -> list[LiveRecord]:
    """`too_small` are the models that have no room for this conversation."""
    project = caller.project_or_usual(project)
    deployed = [record for record in await gateway.directory.deployed(caller) if record.submission.project == project]
    ready = {record.id: record for record in deployed if can_battle(record) and record.id not in too_small}
    if len(ready) < 2 and too_small:
        message = f"no two models of the project {project} have room for this conversation and a reply"
        raise InvalidInput(f'{message}; shorten it, or set truncation to "auto"', code="context_length_exceeded")
    if len(ready) < 2:
        raise Conflict(too_few_models(project, deployed), code="too_few_models")
    if len(ready) == 2:
        return list(ready.values())
    question = PairingQuestion(project=project, players=list(map(Player.of, ready.values())))
    return [ready[model] for model in (await ask_arena(gateway.bus, PAIRING_SUBJECT, question, Pairing)).ids]
