"""The pipeline, as one table with a row for each task.

The manager wants a task when it takes in or sends one of the row's `woken_by` events, and that same event wakes the
row's service. Consumers, NATS permissions, AsyncAPI and the launcher's list of services are read from here too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, Self

if TYPE_CHECKING:
    from modelyard._domain.live_record import LiveRecord
    from modelyard._domain.record import Record
    from modelyard._domain.submission import Submission

_MINUTE, _HOUR = 60, 3600


def _always(_: object) -> bool:
    return True


def _never(_: object) -> bool:
    return False


@dataclass(frozen=True)
class Row:
    service: str
    # What users see the task as part of, and the seconds that it may work by default.
    stage: str
    deadline: float
    woken_by: tuple[str, ...]
    # The last of these ends the task. If that is a verdict, the task is a check, and runs while its verdict is awaited.
    publishes: tuple[str, ...]
    when: Callable[["LiveRecord"], bool] = _always
    # Whether a submission is to get its verdict, and whether that must pass before the model is deployed.
    applies: Callable[["Submission"], bool] = _always
    gates: Callable[["Record"], bool] = _always
    # A submission that requires a verdict of this name has its own evaluator give it, and the task does not run.
    replaceable: bool = False
    # A verdict outlasts a redeploy, unless it is about the server. A parked model is never deployed.
    repeats_on_redeploy: bool = False
    needs_deployed: bool = False
    if_given_up: Literal["fail", "inconclusive", "keep_files", "keep_trying"] = "fail"


class Task(StrEnum):
    row: Row

    def __new__(cls, name: str, row: Row) -> Self:
        task = str.__new__(cls, name)
        task._value_, task.row = name, row
        return task

    # fmt: off
    QUANTIZE = "quantize", Row(
        service="quantizer", stage="quantize", deadline=4 * _HOUR,
        woken_by=("submission.accepted", "retry.started"),
        when=lambda record: record.artifact is None,
        publishes=("verdict.fidelity", "model.ready"),
        applies=lambda submission: submission.quantization.scheme != "none",
        gates=lambda record: record.submission.gates.max_kl is not None,
    )
    DEPLOY = "deploy", Row(
        service="deployer", stage="deploy", deadline=30 * _MINUTE,
        woken_by=("model.ready", "retry.started", "redeploy.started"),
        when=lambda record: record.artifact is not None,
        publishes=("service.ready",),
    )
    STRESS = "stress", Row(
        service="checker", stage="stress", deadline=30 * _MINUTE,
        woken_by=("service.ready",),
        publishes=("verdict.stress",),
        repeats_on_redeploy=True,
    )
    QUALITY = "quality", Row(
        service="scorer", stage="quality", deadline=6 * _HOUR,
        woken_by=("verdict.stress",),
        publishes=("verdict.quality",),
        gates=lambda record: record.submission.gates.has_quality_gate or record.is_suspect,
        replaceable=True,
        if_given_up="inconclusive",
    )
    SAFETY = "safety", Row(
        service="scorer", stage="safety", deadline=2 * _HOUR,
        woken_by=("verdict.stress",),
        publishes=("verdict.safety",),
        gates=lambda record: record.submission.gates.min_family_friendly is not None,
        if_given_up="inconclusive",
    )

    # The profile measures a twin of the server, so that users' traffic neither suffers from it nor shows in it.
    DEPLOY_TWIN = "deploy_twin", Row(
        service="deployer", stage="profile", deadline=4 * _HOUR,
        woken_by=("status.changed", "profiler.yielded"),
        when=lambda record: record.status == "deployed" and "profile" in record.awaiting,
        publishes=("profiler.ready",),
        if_given_up="inconclusive",
    )
    PROFILE = "profile", Row(
        service="checker", stage="profile", deadline=4 * _HOUR,
        woken_by=("profiler.ready",),
        publishes=("verdict.profile",),
        applies=lambda submission: submission.profile,
        gates=_never,
        needs_deployed=True,
        if_given_up="inconclusive",
    )
    REMOVE_TWIN = "remove_twin", Row(
        service="deployer", stage="profile", deadline=4 * _HOUR,
        woken_by=("verdict.profile",),
        publishes=("profiler.removed",),
        if_given_up="keep_trying",
    )

    CHECK_SOURCE = "check_source", Row(
        service="quantizer", stage="teardown", deadline=15 * _MINUTE,
        woken_by=("grace.ended",),
        publishes=("source.checked",),
        if_given_up="keep_files",
    )
    REMOVE_SERVICE = "remove_service", Row(
        service="deployer", stage="teardown", deadline=15 * _MINUTE,
        woken_by=("deactivate.accepted", "teardown.accepted", "cleanup.started"),
        publishes=("service.removed",),
        if_given_up="keep_trying",
    )
    REMOVE_MODEL = "remove_model", Row(
        service="quantizer", stage="teardown", deadline=15 * _MINUTE,
        woken_by=("service.removed",),
        when=lambda record: record.removal is not None,
        publishes=("model.removed",),
        if_given_up="keep_trying",
    )
    # fmt: on

    @property
    def stage(self) -> str:
        return self.row.stage

    @property
    def verdict(self) -> str | None:
        names = [event.removeprefix("verdict.") for event in self.row.publishes if event.startswith("verdict.")]
        return next(iter(names), None)

    @property
    def is_check(self) -> bool:
        return self.row.publishes[-1].startswith("verdict.")

    @property
    def is_for_twin(self) -> bool:
        return self.stage == Task.PROFILE.stage

    @property
    def is_removal(self) -> bool:
        """Giving up on a removal would leak what it removes."""
        return self.row.if_given_up == "keep_trying"


# What a service publishes by itself, outside any task.
REPORTS = {"quantizer": ("model.moved",), "deployer": ("health.changed", "profiler.yielded")}
# The stage in which users' own verdicts are waited for.
EVALUATE = "evaluate"

WORKERS = tuple(dict.fromkeys(task.row.service for task in Task))
SERVICES = ("manager", "gateway", *WORKERS, "arena", "webhooks")
BUILT_IN_VERDICTS = {task.verdict: task for task in Task if task.verdict}
# The names that a user's own verdict cannot have.
RESERVED_VERDICTS = tuple(name for name, task in BUILT_IN_VERDICTS.items() if not task.row.replaceable)
DEFAULT_DEADLINES: dict[str, float] = {task.stage: task.row.deadline for task in Task} | {EVALUATE: 6 * _HOUR}


def tasks_of(service: str) -> list[Task]:
    return [task for task in Task if task.row.service == service]
