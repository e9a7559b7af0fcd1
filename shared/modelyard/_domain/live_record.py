"""The record as services read it: with the tasks that the manager wants done."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from modelyard._domain.first_release import from_the_first_release
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Action, Record, Waiting
from modelyard._domain.submission import GenerationParams

EVENTS_REMEMBERED = 256

Cause = Literal["deactivate", "failure", "teardown"]


class Want(BaseModel):
    """One wanted run of a task. Work that holds another `token` is stale."""

    token: int
    attempts: int = 0
    # Time worked in this attempt before `working_since`. Waiting is not counted.
    spent: float = 0.0
    # How much of the time worked the platform was down for.
    excused: float = 0.0
    working_since: datetime | None = None
    waiting: Waiting | None = None
    # The stream position of the last progress report, so that an older one cannot overwrite it.
    reported: int = 0
    # The same, of the last report of its place in the queue.
    queued: int = 0


class Operation(BaseModel):
    action: Action
    actor: str
    reason: str


class LiveRecord(Record):
    """The record as services read it."""

    version: int = 0
    wanted: dict[Task, Want] = {}
    # The stream positions of the latest events that the manager has taken in, in ascending order.
    heard: list[int] = []
    # Why the service is being removed, while it is.
    removal: Cause | None = None
    twin_url: str | None = None
    # An admin submitted it, so its sources may be read with the operator's credentials.
    by_admin: bool = False
    # The submission sets `max_kl` itself, rather than leave it at the default.
    asks_for_kl: bool = False
    # True on the way to `deployed`: while pending, and during a redeploy.
    checking: bool = False
    # The last deactivate, redeploy, retry or teardown that was accepted.
    operation: Operation | None = None
    # That operation is a retry or redeploy that waits for the clean-up.
    deferred: bool = False
    # As submitted. The submission's own have the checkpoint's defaults filled in, and a retry may find others.
    submitted_params: GenerationParams | None = None
    # What `submission.quality` named when it came. None for the built-in suite, and for an outside endpoint.
    suite_version: str | None = None
    baseline_id: str | None = None
    judge_id: str | None = None
    # An arena run's hold on its judge lapses then, unless the run renews it.
    judging_until: datetime | None = None
    # An alias is waiting to be rolled back to it, so its work goes before all other.
    urgent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _fill_in_what_older_records_lack(cls, fields: Any) -> Any:
        is_stored = isinstance(fields, dict) and "version" in fields
        return from_the_first_release(fields) | fields if is_stored and "plan" not in fields else fields

    @property
    def is_active(self) -> bool:
        """Whether it counts against its owner's quota."""
        return self.checking or self.deferred or (self.status == "deployed" and self.removal is None)

    def awaits(self, task: Task) -> bool:
        """Whether the task's own verdict is still to come, and not a user's of the same name."""
        return any(stage.name == task.stage and stage.verdict in self.awaiting for stage in self.plan)

    def has_heard(self, seq: int) -> bool:
        return seq in self.heard or (len(self.heard) >= EVENTS_REMEMBERED and seq < self.heard[0])

    def public(self) -> Record:
        return Record.model_construct(**{field: getattr(self, field) for field in Record.model_fields})
