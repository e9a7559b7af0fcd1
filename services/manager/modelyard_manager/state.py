"""All that the manager knows about a submission, and what it decides from that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel

from modelyard._domain.actions import Refusal
from modelyard._domain.events import Event
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.pipeline import EVALUATE, Task
from modelyard._domain.rollout import RolloutPlan
from modelyard._domain.submission import Submission


class Terms(NamedTuple):
    """A submission under its project's policy, with what its suite, its baseline and its judge stand for."""

    submission: Submission
    suite_version: str | None = None
    baseline_id: str | None = None
    judge_id: str | None = None


class DeferredMove(BaseModel):
    expected: str
    actor: str
    # With either, it is the start of a canary.
    percent: float | None = None
    rollout: RolloutPlan | None = None


class State(LiveRecord):
    evaluating_since: datetime | None = None
    # Whether `evaluation.started` was ever sent, which the first release did not do.
    has_called_gates: bool = False
    # Downtime before this instant is already taken out of the deadlines.
    excused_until: datetime | None = None
    # When the grace period began, while it runs.
    unprotected_since: datetime | None = None
    # The aliases that move here once the redeploy is done.
    rollbacks: dict[str, DeferredMove] = {}
    # Those that are asked for again once its quality is known.
    promotions: dict[str, DeferredMove] = {}
    # The latest refusals by stream position, for a request that is delivered again.
    refusals: dict[int, Refusal] = {}
    # The stream position of the last health report, so that an older one cannot overwrite it.
    health_reported: int = 0
    timer_at: datetime | None = None

    @property
    def has_complete_artifact(self) -> bool:
        return self.artifact is not None and Task.QUANTIZE.verdict not in self.awaiting

    @property
    def own_verdicts(self) -> list[str]:
        """Those that the user's own gates give."""
        return [stage.verdict for stage in self.plan if stage.verdict and stage.name == EVALUATE]

    @property
    def own_verdicts_awaited(self) -> list[str]:
        return [name for name in self.own_verdicts if name in self.awaiting]


@dataclass(frozen=True)
class Policy:
    deadlines: Mapping[str, float]
    grace_seconds: float
    # The seconds between two instants for which the platform was down.
    downtime: Callable[[datetime, datetime], float] = lambda _since, _until: 0.0
    # The setting `judge`, which may be an id. An alias holds its target by itself.
    safety_judge: str | None = None


@dataclass(frozen=True)
class Decision:
    state: State
    events: list[Event] = field(default_factory=list)
    refusal: Refusal | None = None
