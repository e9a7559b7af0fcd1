"""Which requests about an alias are refused, and which would change nothing. Pure."""

from modelyard._bus.envelope import Caller
from modelyard._domain.actions import Refusal
from modelyard._domain.events import AliasRequested
from modelyard._domain.names import is_id, is_name
from modelyard._domain.record import alias_hold, canary_hold, rollback_hold
from modelyard_manager.promotion import Evidence
from modelyard_manager.size import MAX_HOLDS
from modelyard_manager.state import State
from modelyard_manager.stored_alias import StoredAlias


def is_fulfilled(request: AliasRequested, target: str, alias: StoredAlias | None) -> bool:
    """So that a script can be run again, and a judgement that was overtaken is dropped."""
    if alias is None:
        return request.judgement is not None
    if request.is_move:
        return alias.target == target
    rollout = alias.rollout if alias.rollout and alias.rollout.target == target else None
    if request.judgement:
        is_current = rollout and rollout.status == "running" and rollout.step_id == request.judgement.step_id
        return not is_current or request.judgement.outcome == "waiting"
    if rollout is None:
        return False
    if rollout.status == "running":
        same_share = request.rollout is not None or rollout.percent == request.percent
        return request.starts_canary and rollout.plan == request.rollout and same_share
    return request.abort if rollout.status == "aborted" else request.promote or request.rollout is not None


def refusal_of(request: AliasRequested, state: State, caller: Caller, alias: StoredAlias | None) -> Refusal | None:
    name, current = request.name, alias and alias.target
    if caller.role != "admin":
        return "forbidden", "only an admin may move an alias"
    if not is_name(name):
        return "invalid_alias", "an alias is up to 63 lower-case letters, digits, - and _, and starts with neither sign"
    if is_id(name):
        return "invalid_alias", f"{name} looks like an id, so it cannot be an alias"
    if request.expected is not None and current != request.expected:
        return "unexpected_target", f"{name} points at {current or 'nothing'}, not at {request.expected[:80]}"
    if request.rollback and (reason := _why_no_rollback(name, alias, state.id)):
        return "no_previous_target", reason + ("; to end its canary, use alias abort" if alias and alias.canary else "")
    if not request.is_move:
        if is_fulfilled(request, state.id, alias):
            return None
        if refusal := _no_such_canary(request, state.id, alias):
            return refusal
        if request.abort or (request.judgement and request.judgement.outcome == "failed"):
            return None
    can_be_redeployed = request.rollback and state.status == "inactive"
    if state.removal == "teardown" or not (state.status == "deployed" or can_be_redeployed):
        standing = "being torn down" if state.removal == "teardown" else state.status
        return "conflict", f"an alias can point only at a deployed model, and {state.id} is {standing}"
    holds = {alias_hold(name), rollback_hold(name), canary_hold(name)}
    if len(state.holds) >= MAX_HOLDS and holds.isdisjoint(state.holds):
        return "conflict", f"{state.id} is at the limit of {MAX_HOLDS} aliases"
    return None


def refusal_of_removal(name: str, state: State, caller: Caller, alias: StoredAlias | None) -> Refusal | None:
    if caller.role != "admin":
        return "forbidden", "only an admin may remove an alias"
    if alias is None:  # A target that is still held for an alias that is gone was left by an earlier delivery.
        return None if alias_hold(name) in state.holds else ("not_found", f"there is no alias {name[:63]}")
    if alias.target != state.id:
        return "unexpected_target", f"{name} points at {alias.target}, not at {state.id}"
    return None


def objection_of(request: AliasRequested, evidence: Evidence | None) -> Refusal | None:
    if evidence is None or evidence.objection is None:
        return None
    if request.starts_canary:
        return evidence.objection, f"{request.name} has not changed: {evidence.summary}. To try it anyway, use force"
    return evidence.objection, f"{request.name} has not moved: {evidence.summary}. To move it anyway, use force"


def _no_such_canary(request: AliasRequested, target: str, alias: StoredAlias | None) -> Refusal | None:
    if alias is None:
        return "not_found", f"there is no alias {request.name}; create it with alias set"
    running = alias.running
    if not request.starts_canary:
        if running is None:
            return "no_canary", f"{alias.name} has no canary"
        if running.target != target:
            return "unexpected_target", f"the canary of {alias.name} is {running.target}, not {target}"
    elif alias.target == target:
        return "conflict", f"{alias.name} points at {target} already, so that cannot be its canary"
    elif request.rollout and running and running.target != target:
        return "canary_exists", f"{running.target} is the canary of {alias.name}; promote or abort it first"
    return None


def _why_no_rollback(name: str, alias: StoredAlias | None, target: str) -> str | None:
    if alias and (alias.rolled_back_from or alias.may_have_been_rolled_back):
        left = alias.rolled_back_from or alias.previous
        return f"{name} was already rolled back, from {left} to {alias.target}; to move it again, use alias set"
    if alias is None or alias.previous is None:
        return f"{name} has only ever pointed at {alias.target if alias else 'nothing'}"
    return None if alias.previous == target else f"{name} would roll back to {alias.previous}, not to {target}"
