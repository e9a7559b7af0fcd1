from pydantic import Field

from modelyard._domain.serving import PredictorSpec
from modelyard._runtime.settings import AbsolutePath, Settings


class PredictorSettings(Settings):
    predictor_spec: PredictorSpec | None = Field(None, description="What a predictor serves; the deployer sets it")
    model_dir: AbsolutePath | None = Field(None, description="The artifact's folder, if not fetched from the store")
    reward_dir: AbsolutePath | None = Field(None, description="The reward model's folder, likewise")

    llama_server: str | None = Field(None, description="A `llama-server` program to run in place of xllamacpp")
    engine_threads: int | None = Field(None, ge=1, description="CPU threads of an engine; by default, the usable cores")
    engine_hang_seconds: float = Field(
        15, gt=0, description="How long an engine may owe a token and use no CPU before its predictor gives up"
    )

    max_queued_requests: int = Field(64, ge=0, description="Requests that may wait at a predictor before it says 429")
    max_prompt_bytes: int = Field(4 * 2**20, ge=1024, description="The largest request body that a predictor reads")
    drain_seconds: int = Field(30, ge=0, description="How long a stopping predictor lets open requests finish")
