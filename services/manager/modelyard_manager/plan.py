"""Reads the pipeline table: what is planned for a submission, and which task comes next."""

from collections.abc import Collection

from modelyard._domain.pipeline import BUILT_IN_VERDICTS, EVALUATE, Task
from modelyard._domain.record import PlannedStage
from modelyard._domain.submission import Submission
from modelyard_manager.state import State


def make_plan(submission: Submission) -> list[PlannedStage]:
    plan = []
    for task in Task:
        if task.verdict and task.row.applies(submission):
            plan.append(PlannedStage(name=task.stage, verdict=task.verdict, gate=task.row.gates(submission)))
        elif task in (Task.QUANTIZE, Task.DEPLOY):
            plan.append(PlannedStage(name=task.stage))
    return [*plan, *(PlannedStage(name=EVALUATE, verdict=name, gate=True) for name in submission.gates.require)]


def verdicts_to_come(state: State, *, will_serve: bool) -> list[str]:
    def is_needed(stage: PlannedStage, name: str) -> bool:
        row = BUILT_IN_VERDICTS[name].row if stage.name != EVALUATE else None
        if row and row.needs_deployed and not will_serve:
            return False
        earlier = state.verdicts.get(name)
        stands = earlier and earlier.outcome in (("passed",) if stage.gate else ("passed", "measured"))
        return not stands or bool(row and row.repeats_on_redeploy)

    return [stage.verdict for stage in state.plan if stage.verdict and is_needed(stage, stage.verdict)]


def tasks_woken(state: State, event_types: Collection[str]) -> list[Task]:
    woken = [task for task in Task if any(wake in event_types for wake in task.row.woken_by)]
    return [task for task in woken if task.row.when(state) and (not task.is_check or task.verdict in state.awaiting)]
