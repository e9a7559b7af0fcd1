"""The grace period: how long the files of a model that is not in service are kept, unless something holds it."""

from datetime import timedelta

from modelyard._domain.events import ActionAccepted, GraceEnded
from modelyard._domain.live_record import Operation
from modelyard._domain.pipeline import Task
from modelyard._domain.record import ONLY_COPY
from modelyard_manager.lifecycle import MANAGER, Draft


def update(draft: Draft) -> None:
    """The period runs only while nothing protects the model, so it starts afresh whenever a protection ends."""
    state = draft.state
    has_files = state.status == "inactive" or (state.status == "failed" and state.keeps_artifact)
    if has_files and not (state.holds or state.is_active or state.removal == "teardown"):
        state.unprotected_since = state.unprotected_since or draft.now
        state.teardown_due = state.unprotected_since + timedelta(seconds=draft.policy.grace_seconds)
    else:
        state.unprotected_since = state.teardown_due = None
        draft.end(Task.CHECK_SOURCE)


def end(draft: Draft) -> None:
    """Trainers delete old checkpoints, so nothing goes before the quantizer has seen the sources."""
    draft.events.append(GraceEnded())


def conclude(draft: Draft, source_gone: str | None) -> None:
    state = draft.state
    draft.end(Task.CHECK_SOURCE)
    if source_gone:
        draft.hold(ONLY_COPY)
        state.reason = f"{state.history[-1].reason}; its files are kept as the only copy: {source_gone}"
        return
    reason = f"{state.status} for longer than the grace period"
    state.operation = Operation(action="teardown", actor=MANAGER, reason=reason)
    draft.begin_removal("teardown", ActionAccepted(action="teardown", reason=reason))


def start_again(draft: Draft) -> None:
    """For when it cannot be told whether the sources are there."""
    draft.end(Task.CHECK_SOURCE)
    draft.state.unprotected_since = None
