"""The actions that a caller is offered: those that the manager would accept, and that would do some good."""

from typing import get_args

from pydantic import BaseModel

from modelyard._bus.envelope import Caller
from modelyard._domain import actions
from modelyard._domain.advice import advise
from modelyard._domain.events import ActionRequested
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import Action
from modelyard_gateway.dependencies import ADMINS


class Offer(BaseModel):
    action: Action
    # What would be lost, where the action needs `force`.
    loss: str | None = None


def offers(record: LiveRecord, caller: Caller) -> list[Offer]:
    found = []
    for action in _wanted(record, caller):
        if not actions.protected(record, ActionRequested(action=action), caller.role):
            found.append(Offer(action=action))
        elif caller.role in ADMINS:
            found.append(Offer(action=action, loss=_loss(record, action)))
    return found


def withheld(record: LiveRecord, caller: Caller) -> str | None:
    """Why an owner is not offered all that an owner usually is."""
    missing = {*_wanted(record, caller)} - {offer.action for offer in offers(record, caller)}
    if not missing:
        return None
    names = ", ".join([*record.held_by("alias"), *record.held_by("canary"), *record.held_by("rollback")])
    cause = f"the alias {names} needs it" if names else "it is pinned"
    return f"Only an admin can {'stop it' if 'deactivate' in missing else 'tear it down'}, because {cause}."


def _wanted(record: LiveRecord, caller: Caller) -> list[Action]:
    advice = advise(record)
    is_useful = {"retry": bool(advice and advice.retry_helps), "pin": record.status != "failed" or record.has_files}
    return [
        action
        for action in get_args(Action)
        if is_useful.get(action, True)
        and not actions.not_permitted(record, action, caller.actor, caller.role)
        and not actions.is_fulfilled(record, action)
        and not actions.not_possible(record, action)
    ]


def _loss(record: LiveRecord, action: Action) -> str:
    losses = [f"calls to {', '.join(record.aliases)} will fail"] if record.aliases else []
    if names := record.held_by("canary"):
        losses.append(f"{', '.join(names)} would lose its canary")
    if action == "teardown" and (names := record.held_by("rollback")):
        losses.append(f"{', '.join(names)} could not be rolled back")
    return " and ".join(losses) or f"it is held by {', '.join(record.holds)}"
