"""All that the manager knows about a submission, and what it decides from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from modelyard._events import Action, Event
from modelyard._settings import Deadline
from modelyard._tasks import LiveRecord


class Operation(BaseModel):
    action: Action
    actor: str
    reason: str


class State(LiveRecord):
    # True on the way to `deployed`: while pending, and during a redeploy.
    checking: bool = False
    # The last deactivate, redeploy, retry or teardown that was accepted.
    operation: Operation | None = None
    # That operation is a retry or redeploy that waits for the clean-up.
    deferred: bool = False
    evaluating_since: datetime | None = None
    # The aliases that would come back here on a rollback.
    rollback_for: list[str] = []
    # The stream position of the last health report, so that an older one cannot overwrite it.
    health_reported: int = 0
    timer_at: datetime | None = None

    @property
    def is_active(self) -> bool:
        """Whether it counts against its owner's quota."""
        return self.checking or self.deferred or (self.status == "deployed" and self.removal is None)


@dataclass(frozen=True)
class Policy:
    deadlines: Mapping[Deadline, float]
    grace_seconds: float
    installation: str = ""


@dataclass(frozen=True)
class Decision:
    state: State
    events: list[Event] = field(default_factory=list)
    # Why a request was refused: a code and a sentence.
    refusal: tuple[str, str] | None = None
