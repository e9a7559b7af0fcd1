"""What follows from each thing that a person or a policy asks for."""

from datetime import timedelta

from modelyard._bus.envelope import Caller
from modelyard._domain import actions, events
from modelyard._domain.actions import Refusal
from modelyard._domain.live_record import Operation
from modelyard._domain.record import ARENA_JUDGE, PIN, Failure, policy_hold
from modelyard._domain.submission import MAX_VERDICT_BYTES
from modelyard_manager import size
from modelyard_manager.lifecycle import Draft
from modelyard_manager.results import record_verdict


def operate(draft: Draft, request: events.ActionRequested, caller: Caller, veto: Refusal | None = None) -> None:
    """`veto` is a refusal that rests on more than this one submission, such as its owner's quota."""
    state, action = draft.state, request.action
    operation = Operation(action=action, actor=caller.actor, reason=request.reason or f"{action} requested")
    accepted = events.ActionAccepted(action=action, reason=operation.reason)
    refusal = actions.not_permitted(state, action, caller.actor, caller.role)
    if refusal is None and actions.is_fulfilled(state, action):
        return
    refusal = refusal or actions.not_possible(state, action) or actions.protected(state, request, caller.role) or veto
    if refusal:
        draft.refuse(action, *refusal)
        return
    if action in ("pin", "unpin"):
        draft.hold(PIN, action == "pin")
        draft.note("pinned" if action == "pin" else "unpinned", request.reason, caller.actor)
        draft.events.append(accepted)
        return
    if action == "redeploy":
        draft.note("redeploy started", request.reason, caller.actor)
    elif state.status == "inactive" and state.is_active:
        draft.note("redeploy stopped", request.reason, caller.actor)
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


def hold(draft: Draft, request: events.HoldRequested, caller: Caller) -> None:
    state = draft.state
    hold = policy_hold(request.project) if request.judging_seconds is None else ARENA_JUDGE
    if caller.role != "admin":
        draft.refuse("hold", "forbidden", "only an admin may set a project's policy, or run a judge")
    elif request.is_held and (state.status in ("failed", "torndown") or state.removal == "teardown"):
        draft.refuse("hold", "conflict", f"{state.id} cannot be a baseline or a judge: it has failed or is torn down")
    elif request.is_held and len({*state.holds, hold}) > size.MAX_HOLDS:
        draft.refuse("hold", "conflict", f"{state.id} is at the limit of {size.MAX_HOLDS} holds")
    else:
        draft.hold(hold, request.is_held)
        if request.judging_seconds is not None:
            state.judging_until = draft.now + timedelta(seconds=request.judging_seconds) if request.is_held else None


def evaluate(draft: Draft, reached: events.VerdictReached) -> None:
    """A verdict from the user's own evaluator."""
    state, name = draft.state, reached.name
    if state.is_built_in(name):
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
