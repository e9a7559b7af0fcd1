from typing import Literal

from pydantic import Field

from modelyard._runtime.settings import Settings


class ArenaSettings(Settings):
    retirement: Literal["on", "dry-run", "off"] = Field(
        "on", description="Whether the arena deactivates losing models, only reports them, or does neither"
    )
    retirement_keep: int = Field(3, ge=1, description="How many of a project's best deployed models are never retired")
    retirement_risk: float = Field(
        0.05, gt=0, le=0.5, description="The most chance that any model of a line-up is ever retired wrongly"
    )
