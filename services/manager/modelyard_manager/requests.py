"""What follows from each thing that a person or a policy asks for."""

from modelyard._bus.envelope import Caller
from modelyard._domain import events
from modelyard._domain.pipeline import BUILT_IN_VERDICTS
from modelyard._domain.record import PIN, Failure
from modelyard._domain.submission import MAX_VERDICT_BYTES
from modelyard_manager import size
from modelyard_manager.lifecycle import Draft
from modelyard_manager.results import record_verdict
from modelyard_manager.state import Operation, Refusal, State


def operate(draft: Draft, request: events.ActionRequested, caller: Caller, veto: Refusal | None = None) -> None:
    """`veto` is a refusal that rests on more than this one submission, such as its owner's quota."""
    state, action = draft.state, request.action
    operation = Operation(action=action, actor=caller.actor, reason=request.reason or f"{action} requested")
    accepted = events.ActionAccepted(action=action, reason=operation.reason)
    refusal = _not_permitted(state, action, caller)
    if refusal is None and _is_fulfilled(state, action):
        return
    if refusal := refusal or _not_allowed(state, action) or _protected(state, request, caller) or veto:
        draft.refuse(action, *refusal)
        return
    if action in ("pin", "unpin"):
        draft.hold(PIN, action == "pin")
        draft.events.append(accepted)
        return
    state.operation = operation
    if action == "teardown":
        draft.begin_removal("teardown", accepted)
    elif action == "deactivate":
        _deactivate(draft, operation, accepted)
    else:
        state.deferred = True
        draft.events.append(accepted)
        draft.begin_deferred()


def _deactivate(draft: Draft, operation: Operation, accepted: events.Event) -> None:
    state = draft.state
    if state.status == "pending" and not state.has_complete_artifact:
        message = "deactivated before its artifact was complete"
        state.failure = Failure(kind="input", code="deactivated", stage="quantize", message=message)
        draft.begin_removal("failure", accepted)
        draft.set_status("failed", message, operation.actor)
        return
    draft.begin_removal("deactivate", accepted)
    if state.status != "inactive":
        draft.set_status("inactive", operation.reason, operation.actor)


def _not_permitted(state: State, action: events.Action, caller: Caller) -> Refusal | None:
    if caller.role == "admin":
        return None
    if action in ("pin", "unpin"):
        return "forbidden", f"only an admin may {action}"
    if caller.role != "developer" or caller.actor != state.owner:
        return "forbidden", f"only its owner or an admin may {action} {state.id}"
    return None


def _is_fulfilled(state: State, action: events.Action) -> bool:
    """Whether this only repeats a request, and so changes nothing."""
    was_last = state.operation is not None and state.operation.action == action
    match action:
        case "pin" | "unpin":
            return (PIN in state.holds) == (action == "pin") and state.status != "torndown"
        case "teardown":
            return was_last
        case "deactivate":
            return was_last or (state.status == "inactive" and not state.is_active and state.removal != "teardown")
        case _:
            return was_last and state.is_active


def _not_allowed(state: State, action: events.Action) -> Refusal | None:
    if state.removal == "teardown":
        return "conflict", f"cannot {action} {state.id}: it is being torn down"
    allowed = {
        "deactivate": ("pending", "deployed", "inactive"),
        "redeploy": ("inactive",),
        "retry": ("failed",),
    }.get(action, ("pending", "deployed", "inactive", "failed"))
    return None if state.status in allowed else ("conflict", f"cannot {action} {state.id}: it is {state.status}")


def _protected(state: State, request: events.ActionRequested, caller: Caller) -> Refusal | None:
    if request.action not in ("deactivate", "teardown") or (request.force and not request.automatic):
        return None
    is_teardown = request.action == "teardown"
    if names := ", ".join(state.held_by("alias")):
        return "alias_target", f"{state.id} is the target of the alias {names}; move the alias first, or use force"
    if is_teardown and (names := ", ".join(state.held_by("rollback"))):
        return "rollback_target", f"the alias {names} would roll back to {state.id}; deactivate it, or use force"
    if PIN in state.holds and (request.automatic or (is_teardown and caller.role != "admin")):
        return "pinned", f"{state.id} is pinned, which only an admin can undo"
    if is_teardown and request.automatic and state.holds:
        return "conflict", f"{state.id} is held: {', '.join(state.holds)}"
    return None


def evaluate(draft: Draft, reached: events.VerdictReached) -> None:
    """A verdict from the user's own evaluator."""
    state, name = draft.state, reached.name
    if name in BUILT_IN_VERDICTS:
        draft.refuse("evaluation", "forbidden", f"{name} is a built-in verdict, which only the platform gives")
    elif len(reached.verdict.model_dump_json().encode()) > MAX_VERDICT_BYTES:
        draft.refuse("evaluation", "too_large", f"a verdict may have at most {MAX_VERDICT_BYTES} bytes")
    elif not size.fits(state, reached):
        draft.refuse("evaluation", "too_large", f"this would take the record over {size.MAX_RECORD_BYTES} bytes")
    elif not state.checking:
        draft.refuse("evaluation", "conflict", f"{state.id} takes no more verdicts: it is {state.status}")
    elif name not in state.own_verdicts:
        draft.refuse("evaluation", "conflict", f"{name} is not in the gates.require of {state.id}")
    elif name in state.awaiting:
        record_verdict(draft, name, reached.verdict)
    elif state.verdicts[name] != reached.verdict:
        draft.refuse("evaluation", "conflict", f"{state.id} already has another {name} verdict")
