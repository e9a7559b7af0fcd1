"""What follows from each thing that a worker reports. A report that nobody wants any more changes nothing."""

from modelyard._bus.envelope import Message
from modelyard._domain import events
from modelyard._domain.pipeline import BUILT_IN_VERDICTS, Task
from modelyard._domain.record import Failure, PlannedStage, Waiting
from modelyard._domain.sampling import with_defaults
from modelyard._domain.serving import Served
from modelyard._domain.verdicts import QualityVerdict, SafetyVerdict, Verdict
from modelyard_manager import grace, size
from modelyard_manager.lifecycle import LONGEST_REASON, MANAGER, Draft
from modelyard_manager.plan import with_the_artifacts_gates
from modelyard_manager.state import State

_TASK_ENDED_BY = {task.row.publishes[-1]: task for task in Task} | {events.ProfilerYielded.pattern: Task.PROFILE}


def hear(draft: Draft, message: Message) -> None:
    state = draft.state

    def is_wanted(task: Task | None) -> bool:
        return task in state.wanted and message.token in (None, state.wanted[task].token)

    match message.event:
        case events.StageStarted() | events.StageWaiting() as report if is_wanted(report.task):
            _progress(draft, report, message.seq)
        case events.StageFailed(task=named, failure=failure):
            task = named or next((task for task in state.wanted if task.stage == failure.stage), None)
            if task and is_wanted(task):
                give_up(draft, task, failure)
        case events.HealthChanged() as change if state.url and message.seq > state.health_reported:
            state.health_reported = message.seq
            state.health, state.url, state.restarts = change.health, change.url or state.url, change.restarts
            state.health_reason = change.reason
            _note_engine(state, change.served)
        case events.ModelMoved(uri=uri, reward_uri=reward_uri) if state.artifact:
            state.artifact = state.artifact.model_copy(update={"uri": uri, "reward_uri": reward_uri})
        case events.ServiceRemoved(cause=cause) | events.ModelRemoved(cause=cause) if cause != state.removal:
            pass
        case events.VerdictReached(name=name) as reached if not BUILT_IN_VERDICTS[name].is_check:
            # It comes beside its task's result, before or after.
            if name in state.awaiting and size.fits(state, reached):
                record_verdict(draft, name, reached.verdict)
        case result if (task := _TASK_ENDED_BY.get(result.type)) and is_wanted(task):
            if size.fits(state, result):
                draft.end(task)
                draft.result = result.type
                _take_result(draft, result)
            else:
                give_up(draft, task, size.too_large(task))


def _take_result(draft: Draft, result: events.Event) -> None:
    state = draft.state
    match result:
        case events.VerdictReached():
            record_verdict(draft, result.name, result.verdict)
        case events.ModelReady():
            state.artifact = result.artifact
            state.submitted_params = state.submitted_params or state.submission.generation_params
            params = with_defaults(state.submitted_params, result.artifact.generation_defaults)
            state.submission = state.submission.model_copy(update={"generation_params": params})
            state.plan = with_the_artifacts_gates(state)
            if Task.QUANTIZE.verdict in state.awaiting and not result.fidelity_checked:
                state.awaiting.remove(Task.QUANTIZE.verdict)
                state.plan = [PlannedStage(name=Task.QUANTIZE.stage), *state.plan[1:]]
        case events.ServiceReady():
            state.url, state.health = result.url, "ok"
            _note_engine(state, result.served)
        case events.ProfilerReady():
            state.twin_url = result.url
        case events.ProfilerYielded() | events.ProfilerRemoved():
            state.twin_url = None
        case events.SourceChecked():
            grace.conclude(draft, result.gone)
        case events.ServiceRemoved():
            removes_files = state.removal == "teardown" or (state.status == "failed" and not state.keeps_artifact)
            if not removes_files:
                _removal_done(draft)
        case events.ModelRemoved():
            _removal_done(draft)


def _note_engine(state: State, served: Served | None) -> None:
    if served and state.artifact:
        state.artifact = served.applied_to(state.artifact)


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


def record_verdict(draft: Draft, name: str, verdict: Verdict, cause: Failure | None = None) -> None:
    """`cause` is why the check could not be made, which says more than its outcome does."""
    state = draft.state
    state.verdicts[name] = verdict
    state.awaiting.remove(name)
    _discount_safety_if_broken(state)
    if verdict.outcome != "passed" and name in state.gates:
        stage = next(stage.name for stage in state.plan if stage.verdict == name)
        message = f"the {name} gate did not pass: {verdict.reason or verdict.outcome}"
        failure = cause or Failure(kind="gate", code=f"{name}_failed", stage=stage, message=message)
        draft.fail(failure, is_bad_model=verdict.outcome == "failed")
        return
    # Users' own gates come after the stress check, which their requests would disturb.
    if name == Task.STRESS.verdict and state.own_verdicts_awaited:
        state.evaluating_since = draft.now
        draft.call_gates()
    draft.conclude_checks()


def _discount_safety_if_broken(state: State) -> None:
    """A judge finds nothing harmful in nonsense."""
    quality, safety = (state.verdicts.get(name) for name in ("quality", "safety"))
    if isinstance(quality, QualityVerdict) and quality.broken and isinstance(safety, SafetyVerdict):
        state.verdicts["safety"] = safety.model_copy(update={"caveat": "meaningless, as the model is broken"})


def give_up(draft: Draft, task: Task, failure: Failure) -> None:
    match task.row.if_given_up:
        case "fail":
            draft.fail(failure)
        case "inconclusive":
            name = next(stage.verdict for stage in draft.state.plan if stage.name == task.stage and stage.verdict)
            verdict = Verdict(outcome="inconclusive", reason=failure.message[:LONGEST_REASON])
            draft.end(task)
            draft.events.append(events.VerdictReached(name=name, verdict=verdict))
            record_verdict(draft, name, verdict, failure)
        case "keep_files":
            grace.start_again(draft)
        case "keep_trying":
            pass


def _removal_done(draft: Draft) -> None:
    state = draft.state
    cause, state.removal = state.removal, None
    if cause == "teardown":
        operation, state.keeps_artifact = state.operation, False
        draft.set_status("torndown", *((operation.reason, operation.actor) if operation else ("torn down", MANAGER)))
    draft.begin_deferred()
