"""What is known about one submission."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, SerializeAsAny

from modelyard._domain.submission import Submission
from modelyard._domain.verdicts import Verdict, all_typed

FORMAT_VERSION = 1

Status = Literal["pending", "deployed", "failed", "inactive", "torndown"]
Health = Literal["ok", "degraded", "down"]
Engine = Literal["llama.cpp", "transformers", "vllm"]

# The holds.
PIN = "pin"
ONLY_COPY = "only_copy"


def alias_hold(name: str) -> str:
    return f"alias:{name}"


def rollback_hold(name: str) -> str:
    return f"rollback:{name}"


def utc_now() -> datetime:
    return datetime.now(UTC)


class Failure(BaseModel):
    kind: Literal["gate", "input", "infrastructure"]
    code: str
    stage: str
    message: str


class Artifact(BaseModel):
    uri: str
    revision: str | None = None
    scheme: str
    # The engine that serves it, and before that the one that it was built for.
    engine: str
    bytes: int
    bits_per_weight: float | None = None
    # The share of the language model's linear weights that were quantized.
    quantized_share: float | None = None
    architecture: str | None = None
    parameters: int | None = None
    context_tokens: int | None = None
    # With `kv_bytes_per_token`, this tells the deployer how much memory serving takes.
    serving_bytes: int | None = None
    kv_bytes_per_token: int | None = None
    reward_uri: str | None = None
    # Its place in the store, and the hashes of its manifests as they were written. Older records have none of them.
    prefix: str | None = None
    manifest_sha256: str | None = None
    reward_manifest_sha256: str | None = None
    # The `generation_params` that the checkpoint's generation_config.json gives.
    generation_defaults: dict[str, Any] = {}
    # Why transformers serves it, where a faster engine was tried and gave other results than the model's.
    fallback_reason: str | None = None
    notes: list[str] = []


class Waiting(BaseModel):
    reason: str
    position: int | None = None
    # A removal has used up its attempts. It is still tried at intervals, but nobody should wait for it.
    stalled: bool = False


class StatusEntry(BaseModel):
    status: Status
    reason: str
    actor: str
    time: datetime


class PlannedStage(BaseModel):
    name: str
    verdict: str | None = None
    # Its verdict must pass before the model is deployed.
    gate: bool = False


class StageTime(BaseModel):
    name: str
    seconds: float


class Record(BaseModel):
    """A submission's status, verdicts and history. It outlives teardown."""

    format_version: int = FORMAT_VERSION
    id: str
    owner: str
    generation: int = 1
    status: Status
    reason: str
    health: Health | None = None
    # Why it is not `ok`, where that is known.
    health_reason: str | None = None
    stage: str | None = None
    waiting: Waiting | None = None
    submission: Submission
    failure: Failure | None = None
    history: list[StatusEntry] = []
    # How many changes after the first have made way for later ones. The `status.changed` events have them all.
    history_omitted: int = 0
    # Fixed when it is submitted or retried, so that an upgrade does not change what is asked of it.
    plan: list[PlannedStage] = []
    stages: list[StageTime] = []
    artifact: Artifact | None = None
    verdicts: Annotated[dict[str, SerializeAsAny[Verdict]], AfterValidator(all_typed)] = {}
    # The verdicts that are still to come in this generation.
    awaiting: list[str] = []
    url: str | None = None
    restarts: int = 0
    pinned: bool = False
    aliases: list[str] = []
    # Every reason to spare the model: `pin`, `alias:NAME`, `rollback:NAME` and `only_copy`.
    holds: list[str] = []
    teardown_due: datetime | None = None

    @property
    def gates(self) -> list[str]:
        """The verdicts that must pass."""
        return [stage.verdict for stage in self.plan if stage.verdict and stage.gate]


class Alias(BaseModel):
    """A stable name for a deployed model. `previous` is where a rollback goes."""

    format_version: int = FORMAT_VERSION
    name: str
    target: str
    previous: str | None = None
    # The model that the last move left, if that move was a rollback.
    rolled_back_from: str | None = None
    actor: str
    time: datetime
