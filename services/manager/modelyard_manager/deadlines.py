"""What happens when time runs out, and when that will next be."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial

from modelyard._domain.pipeline import EVALUATE, Task
from modelyard._domain.record import ARENA_JUDGE, Failure
from modelyard_manager import grace
from modelyard_manager.lifecycle import Draft
from modelyard_manager.results import give_up
from modelyard_manager.state import State

# Most work ends long before its deadline. A near first timer covers all of it, and leaves no far one behind.
_FIRST_TIMER = timedelta(seconds=60)


def missing_evaluations(state: State) -> list[str]:
    return state.own_verdicts_awaited if state.evaluating_since else []


def _deadlines(draft: Draft) -> Iterator[tuple[datetime, Callable[[], None]]]:
    grace.update(draft)
    state, limits = draft.state, draft.policy.deadlines
    for task, want in state.wanted.items():
        if want.working_since and not task.is_removal:
            limit = limits[task.stage]
            failure = _late(task.stage, f"{task.stage} did not finish within {limit:g} s")
            left = timedelta(seconds=limit - want.spent + want.excused)
            yield want.working_since + left, partial(give_up, draft, task, failure)
    if (missing := missing_evaluations(state)) and state.evaluating_since:
        limit = limits[EVALUATE]
        failure = _late(EVALUATE, f"the verdict {', '.join(missing)} did not arrive within {limit:g} s")
        yield state.evaluating_since + timedelta(seconds=limit), partial(draft.fail, failure)
    if state.teardown_due and Task.CHECK_SOURCE not in state.wanted:
        yield state.teardown_due, partial(grace.end, draft)
    if state.judging_until:
        yield state.judging_until, partial(_end_judging, draft)


def _end_judging(draft: Draft) -> None:
    draft.state.judging_until = None
    draft.hold(ARENA_JUDGE, False)


def _late(stage: str, message: str) -> Failure:
    return Failure(kind="infrastructure", code="deadline_exceeded", stage=stage, message=message)


def _next_due(draft: Draft) -> datetime | None:
    return min((due for due, _ in _deadlines(draft)), default=None)


def excuse_downtime(draft: Draft) -> None:
    """Time for which the platform was down counts against no deadline."""
    state = draft.state
    excused_until = state.excused_until

    def downtime(since: datetime) -> float:
        if seconds := draft.policy.downtime(max(since, excused_until or since), draft.now):
            state.excused_until = draft.now
        return seconds

    for want in state.wanted.values():
        if want.working_since:
            want.excused += downtime(want.working_since)
    if state.evaluating_since:
        state.evaluating_since += timedelta(seconds=downtime(state.evaluating_since))


def expire(draft: Draft) -> None:
    """A timer went off."""
    while overdue := next((act for due, act in _deadlines(draft) if due <= draft.now), None):
        overdue()
        draft.want_next_tasks()
    if draft.state.timer_at and draft.state.timer_at <= draft.now:
        draft.state.timer_at = _next_due(draft)


def arm(draft: Draft) -> None:
    """Make sure that a timer goes off no later than the next deadline."""
    due, armed = _next_due(draft), draft.state.timer_at
    if due and (armed is None or due < armed):
        draft.state.timer_at = min(due, draft.now + _FIRST_TIMER)
