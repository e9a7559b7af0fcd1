from typing import Literal

from pydantic import Field

from modelyard._runtime.settings import Settings


class DeployerSettings(Settings):
    backend: Literal["local", "kubernetes", "kserve"] = Field("local", description="Where model servers run")
    predictor_host: str = Field("127.0.0.1", description="Where local model servers listen, and are reached")
    max_models: int | None = Field(None, ge=1, description="The most model servers at once on this machine")
    memory_budget: int | None = Field(
        None, gt=0, description="Bytes of memory for model servers; by default 70% of this machine's"
    )
    heal_seconds: float = Field(2.0, gt=0, description="Seconds between health probes of each model server")
    unresponsive_seconds: float = Field(
        60.0, gt=0, description="How long a silent model server that still uses the CPU has before a restart"
    )
    stop_seconds: float = Field(45.0, gt=0, description="How long a model server has to drain before it is killed")
