"""The moves that a submission can make. Pure: a draft collects a changed state and the events that announce it."""

from datetime import datetime
from typing import Literal

from modelyard._domain import events
from modelyard._domain.actions import Refusal
from modelyard._domain.live_record import EVENTS_REMEMBERED, Cause, Want
from modelyard._domain.pipeline import Task
from modelyard._domain.record import (
    ONLY_COPY,
    Action,
    Failure,
    OperationEntry,
    OperationEvent,
    StageTime,
    Status,
    StatusEntry,
)
from modelyard._domain.verdicts import Verdict
from modelyard_manager.plan import make_plan, tasks_woken, verdicts_to_come
from modelyard_manager.state import Policy, State

MANAGER = "manager"
LONGEST_REASON = 2000

_REFUSALS_REMEMBERED = 32
# After these the artifact is of no use, so a retry builds it again.
_ARTIFACT_FAULTS = ("unservable", "artifact_damaged", "artifact_missing")


class Draft:
    def __init__(self, state: State, now: datetime, policy: Policy) -> None:
        # Only what the moves change in place is copied.
        self.state = state.model_copy(
            update={
                "wanted": {task: want.model_copy() for task, want in state.wanted.items()},
                "history": [*state.history],
                "operations": [*state.operations],
                "awaiting": [*state.awaiting],
                "verdicts": {**state.verdicts},
                "rollbacks": {**state.rollbacks},
                "promotions": {**state.promotions},
            }
        )
        self.now = now
        self.policy = policy
        self.events: list[events.Event] = []
        self.refusal: Refusal | None = None
        # The type of the worker's event that was just taken in, if it was still wanted.
        self.result = ""
        self._seq = 0

    def is_first_delivery(self, seq: int) -> bool:
        """Notes the event as heard. A request that is delivered again changes nothing, and has the same answer."""
        if self.state.has_heard(seq):
            self.refusal = self.state.refusals.get(seq)
            return False
        self._seq = seq
        self.state.heard = sorted([*self.state.heard, seq])[-EVENTS_REMEMBERED:]
        return True

    def refuse(self, action: Action | Literal["alias", "evaluation", "hold"], code: str, reason: str) -> None:
        self.refusal = (code, reason[:LONGEST_REASON])
        self.state.refusals = dict([*self.state.refusals.items(), (self._seq, self.refusal)][-_REFUSALS_REMEMBERED:])
        self.events.append(events.ActionRejected(action=action, code=code, reason=self.refusal[1]))

    def hold(self, hold: str, is_held: bool = True) -> None:
        self.state.holds = sorted({*self.state.holds, hold} if is_held else {*self.state.holds} - {hold})

    def want_next_tasks(self) -> None:
        """The only way in which a task becomes wanted, so that none ever is without an event to wake its worker."""
        for task in tasks_woken(self.state, {self.result, *(event.type for event in self.events)}):
            self.state.wanted[task] = Want(token=self.state.version + 1)

    def end(self, *tasks: Task) -> None:
        for task in tasks:
            if task in self.state.wanted:
                self.stop_clock(task)
                del self.state.wanted[task]

    def stop_clock(self, task: Task) -> None:
        want = self.state.wanted[task]
        if want.working_since is None:
            return
        seconds = max((self.now - want.working_since).total_seconds(), 0.0)
        want.spent, want.working_since = want.spent + seconds, None
        stages = {entry.name: entry for entry in self.state.stages}
        earlier = stages[task.stage].seconds if task.stage in stages else 0.0
        stages[task.stage] = StageTime(name=task.stage, seconds=round(earlier + seconds, 6))
        self.state.stages = list(stages.values())

    def set_status(self, status: Status, reason: str, actor: str) -> None:
        state = self.state
        previous = state.status if state.history else None
        state.status, state.reason = status, reason
        self.hold(ONLY_COPY, False)  # The sources are looked at again when a grace period next ends.
        state.history.append(StatusEntry(status=status, reason=reason, actor=actor, time=self.now))
        self.events.append(events.StatusChanged(status=status, previous=previous, reason=reason, actor=actor))

    def note(self, event: OperationEvent, reason: str | None, actor: str) -> None:
        self.state.operations.append(OperationEntry(event=event, reason=reason, actor=actor, time=self.now))

    def begin_pipeline(self, reason: str, actor: str) -> None:
        state = self.state
        if state.keeps_artifact:  # What quantizing found stands with it.
            state.keeps_artifact, state.plan = False, [state.plan[0], *make_plan(state)[1:]]
            state.verdicts = {
                name: verdict for name, verdict in state.verdicts.items() if name == Task.QUANTIZE.verdict
            }
            state.stages = [entry for entry in state.stages if entry.name == Task.QUANTIZE.stage]
        else:
            state.artifact, state.verdicts, state.stages = None, {}, []
            state.plan = make_plan(state)
        self._begin_checks(will_serve=state.submission.after_checks == "serve")
        self.set_status("pending", reason, actor)

    def begin_redeploy(self) -> None:
        again = {Task.DEPLOY.stage, Task.REMOVE_SERVICE.stage} | {t.stage for t in Task if t.row.repeats_on_redeploy}
        self.state.stages = [entry for entry in self.state.stages if entry.name not in again]
        self._begin_checks(will_serve=True)

    def _begin_checks(self, *, will_serve: bool) -> None:
        state = self.state
        state.awaiting = verdicts_to_come(state, will_serve=will_serve)
        state.checking, state.failure, state.restarts = True, None, 0

    def call_gates(self) -> None:
        self.state.has_called_gates = True
        self.events.append(events.EvaluationStarted(verdicts=self.state.own_verdicts_awaited))

    def conclude_checks(self) -> None:
        """Serve or park, if no verdict that has to come first is missing."""
        state = self.state
        parking = state.status == "pending" and state.submission.after_checks == "park"
        if not state.checking or any(parking or name in state.gates for name in state.awaiting):
            return
        state.checking, state.evaluating_since = False, None
        if parking:
            reason = f"passed every gate ({', '.join(state.gates)}) and was parked"
            self.set_status("inactive", reason, MANAGER)
            self.begin_removal("deactivate", events.ActionAccepted(action="deactivate", reason=reason))
            return
        if state.status == "inactive" and state.operation:
            self.set_status("deployed", state.operation.reason, state.operation.actor)
        else:
            self.set_status("deployed", f"passed every gate: {', '.join(state.gates)}", MANAGER)
        for name, rollback in state.rollbacks.items():
            self.events.append(events.AliasRequested(name=name, rollback=True, **rollback.model_dump()))

    def resume_promotions(self) -> None:
        state = self.state
        if state.promotions and not state.awaits(Task.QUALITY):
            self.events += [events.AliasRequested(name=name, **dict(move)) for name, move in state.promotions.items()]
            state.promotions = {}

    def fail(self, failure: Failure, *, is_bad_model: bool = False) -> None:
        """The artifact may be the only copy, so it goes only if it is at fault. A failed redeploy always keeps it."""
        state = self.state
        state.failure = failure = failure.model_copy(update={"message": failure.message[:LONGEST_REASON]})
        if state.status == "pending":
            is_at_fault = is_bad_model or failure.code in _ARTIFACT_FAULTS
            state.keeps_artifact = state.has_complete_artifact and not is_at_fault
            self.set_status("failed", failure.message, MANAGER)
        elif state.status == "inactive":
            self.note("redeploy failed", failure.message, MANAGER)
        self.begin_removal("failure", events.CleanupStarted(reason=failure.message))

    def begin_removal(self, cause: Cause, announcement: events.Event) -> None:
        state = self.state
        if state.status == "deployed":
            for name in state.awaiting:
                state.verdicts[name] = Verdict(outcome="inconclusive", reason="the model was stopped before it ended")
        self.end(*state.wanted)
        state.checking, state.deferred, state.evaluating_since, state.awaiting = False, False, None, []
        state.url = state.twin_url = state.health = state.health_reason = None
        state.removal = cause
        self.events.append(announcement)
        if state.rollbacks:
            why = state.failure.message if cause == "failure" and state.failure else f"it was stopped for {cause}"
            reason = f"{state.id} could not be redeployed, so {', '.join(state.rollbacks)} has not moved: {why}"
            self.events.append(events.ActionRejected(action="alias", code="redeploy_failed", reason=reason))
            state.rollbacks = {}

    def begin_deferred(self) -> None:
        """A new generation starts only when nothing of the last one is left."""
        state, operation = self.state, self.state.operation
        if not (state.deferred and operation) or state.removal:
            return
        state.deferred = False
        state.generation += 1
        if operation.action == "retry":
            self.begin_pipeline(operation.reason, operation.actor)
            self.events.append(events.GenerationStarted(action="retry"))
        else:
            self.begin_redeploy()
            self.events.append(events.GenerationStarted(action="redeploy"))
