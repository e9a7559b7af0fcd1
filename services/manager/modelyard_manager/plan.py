"""Reads the pipeline table: what is planned for a submission, and which task comes next."""

from collections.abc import Collection

from modelyard._domain.pipeline import BUILT_IN_VERDICTS, EVALUATE, Task
from modelyard._domain.record import PlannedStage, Record
from modelyard_manager.state import State


def make_plan(record: Record) -> list[PlannedStage]:
    plan, own = [], record.submission.gates.require
    for task in Task:
        if task.verdict and task.verdict not in own and task.row.applies(record.submission):
            plan.append(PlannedStage(name=task.stage, verdict=task.verdict, gate=task.row.gates(record)))
        elif task in (Task.QUANTIZE, Task.DEPLOY):
            plan.append(PlannedStage(name=task.stage))
    return [*plan, *(PlannedStage(name=EVALUATE, verdict=name, gate=True) for name in own)]


def with_the_artifacts_gates(record: Record) -> list[PlannedStage]:
    """What the quantizer found can make a gate of a check that is planned."""
    gates = {stage.verdict for stage in make_plan(record) if stage.gate}
    return [stage.model_copy(update={"gate": stage.gate or stage.verdict in gates}) for stage in record.plan]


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
    return [task for task in woken if task.row.when(state) and (not task.is_check or state.awaits(task))]
