"""The units of work that the manager hands out, and the part of the record that says which are wanted."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, cast

from pydantic import BaseModel, model_validator

from modelyard._record import PIN, Record, Waiting, alias_hold, rollback_hold
from modelyard._settings import Deadline
from modelyard._submission import DEFAULT_MAX_KL, Submission

EVENTS_REMEMBERED = 256

Cause = Literal["deactivate", "failure", "teardown"]


class Task(StrEnum):
    QUANTIZE = "quantize"
    DEPLOY = "deploy"
    STRESS = "stress"
    SAFETY = "safety"
    DEPLOY_TWIN = "deploy_twin"
    PROFILE = "profile"
    REMOVE_TWIN = "remove_twin"
    CHECK_SOURCE = "check_source"
    REMOVE_SERVICE = "remove_service"
    REMOVE_MODEL = "remove_model"

    @property
    def stage(self) -> Deadline:
        """The stage that users see this task as part of."""
        if self in (Task.CHECK_SOURCE, Task.REMOVE_SERVICE, Task.REMOVE_MODEL):
            return "teardown"
        return "profile" if self in (Task.DEPLOY_TWIN, Task.REMOVE_TWIN) else cast(Deadline, self.value)

    @property
    def is_for_twin(self) -> bool:
        return self.stage == "profile"

    @property
    def is_removal(self) -> bool:
        """Giving up on a removal would leak what it removes, so these are tried until they succeed."""
        return self in (Task.REMOVE_TWIN, Task.REMOVE_SERVICE, Task.REMOVE_MODEL)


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
    # The installation under whose prefix its files go. Empty in a record from before installations had one.
    installation: str = ""
    # It failed through no fault of the model's, so its complete artifact stays for a retry.
    keeps_artifact: bool = False
    # An alias is waiting to be rolled back to it, so its work goes before all other.
    urgent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_the_first_release(cls, fields: Any) -> Any:
        """Its records say these things in other ways."""
        if not isinstance(fields, dict) or "version" not in fields or "holds" in fields:
            return fields
        holds = [
            *([PIN] if fields.get("pinned") else []),
            *map(alias_hold, fields.get("aliases", ())),
            *map(rollback_hold, fields.get("rollback_for", ())),
        ]
        max_kl = Submission.model_validate(fields["submission"]).gates.max_kl
        derived = {"by_admin": fields["owner"] == "admin", "asks_for_kl": max_kl not in (None, DEFAULT_MAX_KL)}
        return derived | fields | {"holds": sorted(holds)}

    def has_heard(self, seq: int) -> bool:
        return seq in self.heard or (len(self.heard) >= EVENTS_REMEMBERED and seq < self.heard[0])

    def public(self) -> Record:
        return Record.model_construct(**{field: getattr(self, field) for field in Record.model_fields})
