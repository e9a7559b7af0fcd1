"""A canary, and the rollout that raises its share."""

from datetime import datetime
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Percent = Annotated[float, Field(gt=0, le=100, strict=True)]


class Canary(BaseModel):
    target: str
    percent: float


class RolloutPlan(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    steps: list[Percent] = Field(default=[5, 25, 50], min_length=1, max_length=20, description="Rising percentages")
    step_seconds: float = Field(default=300, ge=0, le=7 * 86400, strict=True, description="The least that a step lasts")
    min_requests: int = Field(default=50, ge=1, strict=True, description="Replies that each side must give in a step")
    max_error_rate: float = Field(
        default=0.02, ge=0, le=1, strict=True, description="How far the canary's error rate may be over the target's"
    )
    max_latency_ratio: float = Field(
        default=1.5, ge=1, strict=True, description="How many times as long it may take for a reply of the same length"
    )

    @field_validator("steps")
    @classmethod
    def _rise_below_100(cls, steps: list[float]) -> list[float]:
        if any(earlier >= later for earlier, later in pairwise(steps)):
            raise ValueError("each must be higher than the one before")
        if steps == [100]:
            raise ValueError("at 100 there is nothing to compare with, so name a lower step")
        return [step for step in steps if step < 100]  # A last step of 100 is the promotion.


class SideFigures(BaseModel):
    requests: int = 0
    failed: int = 0
    overdue: int = Field(default=0, description="Further requests, still open, that have waited unusually long")
    latency: float | None = Field(default=None, description="Typical seconds for a reply of `reply_tokens`")


class Figures(BaseModel):
    """The canary and the alias's target, over the same period."""

    canary: SideFigures = SideFigures()
    baseline: SideFigures = SideFigures()
    latency_ratio: float | None = None
    reply_tokens: int | None = None


class Judgement(BaseModel):
    step_id: int
    outcome: Literal["passed", "failed", "waiting"]
    reason: str = Field(max_length=2000)
    figures: Figures


class Rollout(BaseModel):
    """A canary's course. One whose share is set by hand has no `plan`."""

    id: int
    name: str = Field(description="The alias")
    target: str = Field(description="The canary")
    baseline: str = Field(description="What the alias pointed at meanwhile")
    status: Literal["running", "promoted", "aborted"] = "running"
    percent: float
    plan: RolloutPlan | None = None
    step: int | None = Field(default=None, description="Counted from 1")
    step_id: int
    step_started: datetime
    reason: str = Field(description="What it waits for, or why it went on or ended")
    figures: Figures = Figures()
    evidence: str | None = Field(default=None, description="What was known of the two models' quality")
    actor: str

    @property
    def is_at_last_step(self) -> bool:
        return self.plan is not None and self.step == len(self.plan.steps)

    @property
    def progress(self) -> str:
        step = f"step {self.step} of {len(self.plan.steps)}" if self.plan else "set by hand"
        return f"{self.percent:g}%, {step}"
