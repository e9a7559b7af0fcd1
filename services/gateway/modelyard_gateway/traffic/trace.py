"""What the relay notes of one request."""

import time
from dataclasses import dataclass, field
from typing import Literal

from modelyard._domain.live_record import LiveRecord
from modelyard._domain.rollout import Rollout
from modelyard._domain.usage import UsageReport

# `abandoned` is by the client.
Outcome = Literal["answered", "failed", "rejected", "abandoned"]


@dataclass(slots=True, eq=False)
class Trace:
    wants_stream: bool = False
    started: float = field(default_factory=time.monotonic)
    # When it was last sent to a model. A rollout compares the models, and not the ways to them.
    sent: float = 0.0
    # Since when the model has owed the next piece. None while it is the client that holds things up.
    silent_since: float | None = None
    outcome: Outcome = "abandoned"
    # The model that was tried last, and the alias that led there.
    record: LiveRecord | None = None
    alias: str = ""
    rollout: Rollout | None = None
    # The canary, if it was tried first in vain, and how that went.
    miss: tuple[LiveRecord, Outcome] | None = None
    report: UsageReport | None = None
    # When a stream began, and how many events it has had.
    first_byte: float | None = None
    events: int = 0

    @property
    def has_failed_canary(self) -> bool:
        """What both sides refuse is the client's mistake."""
        return self.miss is not None and (self.miss[1] == "failed" or self.outcome == "answered")
