"""How a model is served: the operator's classes, and what the deployer tells a predictor."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from modelyard._domain.formatter import Formatter
from modelyard._domain.names import model_prefix, reward_prefix
from modelyard._domain.record import Artifact, Engine
from modelyard._domain.submission import GenerationParams

# The gateway tells a predictor in this header whose key a request came with.
KEY_ID_HEADER = "Modelyard-Key-Id"
# And in this one how the reply's `id` is to end, so that it knows the id again in feedback.
REPLY_ID_HEADER = "Modelyard-Reply-Id"

# A predictor's exit codes where it does not serve the model that was submitted. After the first, transformers may.
ENGINE_DIFFERS = "engine_differs"
MODEL_DIFFERS = "served_model_differs"

# vLLM's own default on most GPUs. Its cache is paged, so an idle slot costs next to nothing.
_VLLM_SLOTS = 256
_CPU_SLOTS = 8
_CONTEXT_NOTE = "it is served with a context of "


class ServingClass(BaseModel):
    """A kind of hardware and engine set-up that submissions choose by name."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    gpus: int | None = Field(
        None, ge=0, description="Whole GPUs for each replica. Unset is a share of one locally, and none on Kubernetes."
    )
    max_replicas: int = Field(1, ge=1, description="The most replicas that a submission may ask for")
    max_model_bytes: int | None = Field(None, gt=0, description="The most quantized weights that a replica holds")
    engine: Engine | None = Field(None, description="Overrides the engine that the artifact names")
    engine_args: list[str] = Field([], description="Further arguments for the engine")
    slots: int | None = Field(None, ge=1, description="Sequences generated at once; by default 256 on vLLM, and else 8")
    max_context_tokens: int | None = Field(None, ge=16, description="A fixed context, up to the model's own")
    env: dict[str, str] = Field({}, description="Further variables for the predictor")

    # The rest apply on Kubernetes only. Tables inside them use Kubernetes' own field names.
    image: str | None = Field(None, description="The predictor's image, in place of `predictor_image`")
    gpu_resource: str = Field("nvidia.com/gpu", description="The name under which the nodes offer GPUs")
    resources: dict[Literal["requests", "limits"], dict[str, str]] = Field({}, description="CPU, memory and disk")
    node_selector: dict[str, str] = Field({}, description="Labels that a node must have")
    tolerations: list[dict[str, JsonValue]] = Field([], description="Taints that a node may have")
    service_account: str | None = Field(None, description="In place of `predictor_service_account`")
    probes: dict[Literal["startup", "readiness", "liveness"], dict[str, int]] = Field(
        {}, description="Changes to the probes' timing, such as `periodSeconds`"
    )
    pod: dict[str, JsonValue] = Field({}, description="Further pod fields, such as `affinity` or `annotations`")
    schedule_seconds: float = Field(600, gt=0, description="How long a pod may wait for a node before it fails")
    startup_seconds: int = Field(1200, gt=0, description="How long a predictor has to download and load its model")


class OutsideEndpoint(BaseModel):
    """A model that Modelyard does not serve, which submissions may name as their baseline or judge."""

    model_config = ConfigDict(extra="forbid")

    url: str = Field(pattern=r"^https?://", description="An OpenAI-compatible base URL, ending in `/v1`")
    model: str | None = Field(None, description="The model there, unless it serves only one")
    key_env: str | None = Field(None, description="The scorer's environment variable that holds its key")


class PredictorSpec(BaseModel):
    """Everything a predictor needs to know. It arrives as JSON in `MODELYARD_PREDICTOR_SPEC`."""

    submission_id: str
    generation: int
    # The service's name: it ends in `-profiler` for the twin.
    name: str
    # As in the record's artifact.
    prefix: str | None = None
    manifest_sha256: str | None = None
    reward_manifest_sha256: str | None = None
    has_reward_model: bool = False
    generation_params: GenerationParams = GenerationParams()
    formatter: Formatter | None = None
    reward_formatter: Formatter | None = None
    engine: Engine | None = None
    # Why `engine` is transformers, where a faster one was tried first.
    fallback_reason: str | None = None
    engine_args: list[str] = []
    tensor_parallel: int = 1
    # Left out while unset, as a class may name the image of a predictor that takes only a number.
    slots: int | None = Field(None, exclude_if=lambda slots: slots is None)
    # For vLLM: the part of each GPU's memory that it may take, and where that is a share, its attention cache.
    gpu_fraction: float | None = None
    gpu_cache_bytes: int | None = None
    # The longest sequence, prompt and reply together. None: as much of the model's own as fits.
    context_tokens: int | None = None

    def slots_on(self, engine: str) -> int:
        """Enough for all of a request's candidates to share one prefill."""
        return max(self.slots or (_VLLM_SLOTS if engine == "vllm" else _CPU_SLOTS), self.generation_params.best_of)

    @property
    def stored_model(self) -> tuple[str, str | None]:
        """What a store's `fetch` takes: the prefix, and the hash that its manifest must have."""
        return model_prefix(self.submission_id, self.prefix), self.manifest_sha256

    @property
    def stored_reward_model(self) -> tuple[str, str | None]:
        return reward_prefix(self.submission_id, self.prefix), self.reward_manifest_sha256


class Served(BaseModel):
    """What a running predictor says of its engine."""

    engine: Engine
    fallback_reason: str | None = Field(None, max_length=2000)
    context_tokens: int | None = None

    def applied_to(self, artifact: Artifact) -> Artifact:
        """The artifact as the record shows it from here on."""
        notes = list(artifact.notes)
        changes: dict[str, object] = {"engine": self.engine, "notes": notes}
        if self.fallback_reason and not artifact.fallback_reason:
            notes.append(f"served by {self.engine}, because {self.fallback_reason}")
            changes["fallback_reason"] = self.fallback_reason
        if self.context_tokens:
            changes["served_context_tokens"] = self.context_tokens
            notes[:] = [note for note in notes if not note.startswith(_CONTEXT_NOTE)]
            if self.context_tokens < (own := artifact.context_tokens or 0):
                notes.append(f"{_CONTEXT_NOTE}{self.context_tokens} of its {own} tokens, to fit memory or its class")
        if artifact.engine == "llama.cpp" and self.engine != "llama.cpp":
            # In float32. A reward model's share of the old figure is not known apart, so all of that stays.
            kept = (artifact.serving_bytes or 0) if artifact.reward_uri else 0
            changes["serving_bytes"] = kept + (4 * artifact.parameters if artifact.parameters else artifact.bytes)
            changes["kv_bytes_per_token"] = 2 * (artifact.kv_bytes_per_token or 0)
        return artifact.model_copy(update=changes)
