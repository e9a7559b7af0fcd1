"""The manager's core: pure functions from a state and something that happened to a decision."""

from collections.abc import Callable
from datetime import datetime

from modelyard._bus.envelope import Caller, Message
from modelyard._domain import events
from modelyard._domain.actions import Refusal
from modelyard._domain.pipeline import EVALUATE
from modelyard._domain.record import PIN, SAFETY_JUDGE, Waiting
from modelyard_manager import deadlines, requests, results, size
from modelyard_manager.lifecycle import Draft
from modelyard_manager.state import Decision, Policy, State, Terms


def admit(submission_id: str, terms: Terms, caller: Caller, now: datetime, policy: Policy) -> Decision:
    submission = terms.submission
    state = State(
        id=submission_id,
        owner=caller.actor,
        by_admin=caller.role == "admin",
        asks_for_kl="max_kl" in submission.gates.model_fields_set and submission.gates.max_kl is not None,
        status="pending",
        reason="",
        submission=submission,
        suite_version=terms.suite_version,
        baseline_id=terms.baseline_id,
        judge_id=terms.judge_id,
    )
    draft = Draft(state, now, policy)
    draft.events.append(
        events.SubmissionAccepted(request_id=submission.request_id, submission=submission.without_calibration_text())
    )
    draft.begin_pipeline("submitted", caller.actor)
    draft.want_next_tasks()
    return _conclude(draft, state)


def decide(state: State, message: Message, caller: Caller, policy: Policy, veto: Refusal | None = None) -> Decision:
    return amend(state, message.time, policy, lambda draft: _react(draft, message, caller, veto))


def tick(state: State, now: datetime, policy: Policy) -> Decision:
    return amend(state, now, policy, deadlines.expire)


def amend(state: State, now: datetime, policy: Policy, change: Callable[[Draft], None]) -> Decision:
    draft = Draft(state, now, policy)
    deadlines.excuse_downtime(draft)
    change(draft)
    draft.hold(SAFETY_JUDGE, state.id == policy.safety_judge and draft.state.status not in ("failed", "torndown"))
    draft.resume_promotions()
    draft.want_next_tasks()
    deadlines.arm(draft)
    return _conclude(draft, state)


def _react(draft: Draft, message: Message, caller: Caller, veto: Refusal | None) -> None:
    state, event = draft.state, message.event
    # Progress reports order themselves, and are so many that they would crowd the others out of `heard`.
    if not isinstance(event, events.StageStarted | events.StageWaiting) and not draft.is_first_delivery(message.seq):
        return
    is_current = message.generation in (None, state.generation)
    outdated = f"{state.id} is now in generation {state.generation}, and this was meant for {message.generation}"
    match event:
        case events.ActionRequested(automatic=True) if not is_current:
            draft.refuse(event.action, "conflict", outdated)
        case events.ActionRequested():
            requests.operate(draft, event, caller, veto)
        case events.HoldRequested():
            requests.hold(draft, event, caller)
        case events.VerdictReached() if not state.is_built_in(event.name) or caller.role != "admin":
            if is_current:
                requests.evaluate(draft, event)
            else:
                draft.refuse("evaluation", "conflict", outdated)
        case _ if is_current:
            results.hear(draft, message)


def _conclude(draft: Draft, before: State) -> Decision:
    state = draft.state
    state.stage = next((task.stage for task in state.wanted), None)
    state.waiting = next((want.waiting for want in state.wanted.values() if want.waiting), None)
    if state.stage is None and (missing := deadlines.missing_evaluations(state)):
        state.stage, state.waiting = EVALUATE, Waiting(reason=f"waiting for the verdict {', '.join(missing)}")
    state.pinned, state.aliases, state.urgent = PIN in state.holds, state.held_by("alias"), bool(state.rollbacks)
    state.redeploying = state.status == "inactive" and state.is_active
    if state.status == "torndown":
        state.submission = state.submission.without_calibration_text()
    size.trim_history(state)
    size.trim_operations(state)
    if draft.events or state != before:
        state.version += 1
    return Decision(state, draft.events, draft.refusal)
