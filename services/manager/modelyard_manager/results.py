"""What follows from each thing that a worker reports. A report that nobody wants any more changes nothing."""

from modelyard import _events as events
from modelyard._envelope import Message
from modelyard._record import Failure, Verdict, Waiting
from modelyard._tasks import Task
from modelyard_manager import grace, size
from modelyard_manager.lifecycle import LONGEST_REASON, MANAGER, Draft


def hear(draft: Draft, message: Message) -> None:
    state = draft.state

    def is_wanted(task: Task | None) -> bool:
        return task in state.wanted and message.token in (None, state.wanted[task].token)

    match message.event:
        case events.ModelReady() | events.VerdictReached() as result if not size.fits(state, result):
            name = result.name if isinstance(result, events.VerdictReached) else "fidelity"
            if is_wanted(source := Task.QUANTIZE if name == "fidelity" else Task(name)):
                give_up(draft, source, size.too_large(source))
        case events.StageStarted() | events.StageWaiting() as report if is_wanted(report.task):
            _progress(draft, report, message.seq)
        case events.StageFailed(task=named, failure=failure):
            task = named or next((task for task in state.wanted if task.stage == failure.stage), None)
            if task and is_wanted(task):
                give_up(draft, task, failure)
        case events.ModelReady() as ready if is_wanted(Task.QUANTIZE):
            state.artifact = ready.artifact
            if "fidelity" in state.awaiting and not ready.fidelity_checked:
                state.awaiting.remove("fidelity")
            draft.end(Task.QUANTIZE)
            draft.want(Task.DEPLOY)
        case events.ServiceReady(url=url) if is_wanted(Task.DEPLOY):
            state.url, state.health = url, "ok"
            draft.end(Task.DEPLOY)
            draft.want(Task.STRESS)
        case events.VerdictReached(name="fidelity", verdict=verdict) if "fidelity" in state.awaiting:
            record_verdict(draft, "fidelity", verdict)
        case events.VerdictReached(name="stress" | "safety" | "profile" as name) as reached if is_wanted(Task(name)):
            draft.end(Task(name))
            record_verdict(draft, name, reached.verdict)
        case events.ProfilerReady(url=url) if is_wanted(Task.DEPLOY_TWIN):
            state.twin_url = url
            draft.end(Task.DEPLOY_TWIN)
            draft.want(Task.PROFILE)
        case events.ProfilerRemoved() if is_wanted(Task.REMOVE_TWIN):
            draft.end(Task.REMOVE_TWIN)
        case events.ProfilerYielded() if is_wanted(Task.PROFILE):
            state.twin_url = None
            draft.end(Task.PROFILE)
            draft.want(Task.DEPLOY_TWIN)
        case events.HealthChanged() as change if state.url and message.seq > state.health_reported:
            state.health_reported = message.seq
            state.health, state.url, state.restarts = change.health, change.url or state.url, change.restarts
            state.health_reason = change.reason
        case events.ModelMoved(uri=uri, reward_uri=reward_uri) if state.artifact:
            state.artifact = state.artifact.model_copy(update={"uri": uri, "reward_uri": reward_uri})
        case events.SourceChecked(gone=gone) if is_wanted(Task.CHECK_SOURCE):
            grace.conclude(draft, gone)
        case events.ServiceRemoved(cause=cause) if is_wanted(Task.REMOVE_SERVICE) and cause == state.removal:
            draft.end(Task.REMOVE_SERVICE)
            if cause == "teardown" or (state.status == "failed" and not state.keeps_artifact):
                draft.want(Task.REMOVE_MODEL)
            else:
                _removal_done(draft)
        case events.ModelRemoved(cause=cause) if is_wanted(Task.REMOVE_MODEL) and cause == state.removal:
            draft.end(Task.REMOVE_MODEL)
            _removal_done(draft)


def _progress(draft: Draft, report: events.StageStarted | events.StageWaiting, seq: int) -> None:
    want = draft.state.wanted[report.task]
    if isinstance(report, events.StageWaiting) and report.queued:
        if not want.reported and seq > want.queued:
            want.queued, want.waiting = seq, Waiting(reason=report.reason[:LONGEST_REASON], position=report.position)
        return
    if seq <= want.reported:
        return
    want.reported = seq
    if isinstance(report, events.StageStarted):
        # If the clock still runs, its worker died at a time unknown, and the rest was waiting for this one.
        want.attempts, want.working_since, want.waiting = report.attempt, draft.now, None
    else:
        draft.stop_clock(report.task)
        want.attempts = report.attempts
        want.waiting = Waiting(reason=report.reason[:LONGEST_REASON], position=report.position, stalled=report.stalled)


def record_verdict(draft: Draft, name: str, verdict: Verdict) -> None:
    state = draft.state
    state.verdicts[name] = verdict
    state.awaiting.remove(name)
    if verdict.outcome != "passed" and draft.is_gate(name):
        message = f"the {name} gate did not pass: {verdict.reason or verdict.outcome}"
        stage = {"fidelity": "quantize", "stress": "stress", "safety": "safety"}.get(name, "evaluate")
        # A judge that cannot be had says nothing about the model, and a build must not take it for a bad one.
        is_outage = name == "safety" and verdict.get("code") == "judge_unavailable"
        failure = Failure(
            kind="infrastructure" if is_outage else "gate", code=f"{name}_failed", stage=stage, message=message
        )
        draft.fail(failure, is_bad_model=verdict.outcome == "failed")
        return
    if name == "stress":
        state.evaluating_since = draft.now
        if "safety" in state.awaiting:
            draft.want(Task.SAFETY)
    if name == "profile":
        state.twin_url = None
        draft.want(Task.REMOVE_TWIN)
    draft.conclude_checks()


def give_up(draft: Draft, task: Task, failure: Failure) -> None:
    if task.is_removal:
        return
    if task == Task.CHECK_SOURCE:
        grace.start_again(draft)
    elif task.stage in ("safety", "profile") and not draft.is_gate(task.stage):
        verdict = Verdict(outcome="inconclusive", reason=failure.message[:LONGEST_REASON])
        draft.end(task)
        draft.events.append(events.VerdictReached(name=task.stage, verdict=verdict))
        record_verdict(draft, task.stage, verdict)
    else:
        draft.fail(failure)


def _removal_done(draft: Draft) -> None:
    state = draft.state
    cause, state.removal = state.removal, None
    if cause == "teardown":
        operation, state.keeps_artifact = state.operation, False
        draft.set_status("torndown", *((operation.reason, operation.actor) if operation else ("torn down", MANAGER)))
    draft.begin_deferred()
