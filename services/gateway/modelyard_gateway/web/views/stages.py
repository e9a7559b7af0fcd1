"""How far a submission has come, stage by stage. Several stages can run at once."""

from typing import Literal

from pydantic import BaseModel

from modelyard._domain.live_record import LiveRecord
from modelyard._domain.pipeline import EVALUATE, Task
from modelyard._domain.record import Waiting

_State = Literal["running", "waiting", "done", "failed", "inconclusive", "stopped", "to come", "not run"]
_CLEAN_UP = Task.REMOVE_SERVICE.stage


class Stage(BaseModel):
    name: str
    title: str
    state: _State
    # What it waits for.
    waiting: str | None
    seconds: float | None


def stages(record: LiveRecord) -> list[Stage]:
    # The user's own verdicts show under their names.
    names = [(stage.verdict or "") if stage.name == EVALUATE else stage.name for stage in record.plan]
    seconds = {stage.name: stage.seconds for stage in record.stages}
    if _CLEAN_UP in (record.stage, *seconds):
        names.append(_CLEAN_UP)
    found = []
    for name in dict.fromkeys(names):
        waits = [want.waiting for task, want in record.wanted.items() if task.stage == name and want.waiting]
        state = _state(record, name, has_worked=name in seconds, is_waiting=bool(waits))
        # The same stage frees the compute after a deactivation or a failure.
        is_clean_up = name == _CLEAN_UP and record.removal != "teardown" and record.status != "torndown"
        title, waiting = "clean-up" if is_clean_up else name, _describe(waits[0]) if waits else None
        found.append(Stage(name=name, title=title, state=state, waiting=waiting, seconds=seconds.get(name)))
    return found


def activity(record: LiveRecord) -> str:
    """What is being done to it right now."""
    running = ", ".join(dict.fromkeys(task.stage for task in record.wanted)) or record.stage or ""
    return f"{running}: {_describe(record.waiting)}" if record.waiting else running


def _describe(waiting: Waiting) -> str:
    return waiting.reason + (f", number {waiting.position} in line" if waiting.position else "")


def _state(record: LiveRecord, name: str, *, has_worked: bool, is_waiting: bool) -> _State:
    verdict = None if name in record.awaiting else record.verdicts.get(name)
    if not verdict and any(task.stage == name for task in record.wanted):
        return "waiting" if is_waiting else "running"
    if record.failure and record.failure.stage == name:
        return "failed"
    if verdict:
        return "done" if verdict.outcome in ("passed", "measured") else verdict.outcome
    if name in record.awaiting:
        is_users = name in record.submission.gates.require
        return "waiting" if is_users and record.stage == EVALUATE else "to come"
    if _has_ended(record, name):
        return "done"
    return "stopped" if has_worked else "to come" if record.checking else "not run"


def _has_ended(record: LiveRecord, name: str) -> bool:
    """For the stages that end without a verdict."""
    begun = {*(stage.name for stage in record.stages), *(task.stage for task in record.wanted)}
    ends = {Task.QUANTIZE.stage: record.artifact is not None, Task.DEPLOY.stage: Task.STRESS.stage in begun}
    return ends.get(name, name == _CLEAN_UP)
