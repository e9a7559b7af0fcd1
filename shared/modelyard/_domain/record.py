"""What is known about one submission."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, SerializeAsAny

from modelyard._domain.pipeline import BUILT_IN_VERDICTS
from modelyard._domain.rollout import Canary, Rollout
from modelyard._domain.submission import Submission
from modelyard._domain.verdicts import Verdict, all_typed

FORMAT_VERSION = 1

Status = Literal["pending", "deployed", "failed", "inactive", "torndown"]
Action = Literal["deactivate", "redeploy", "retry", "teardown", "pin", "unpin"]
OperationEvent = Literal["pinned", "unpinned", "redeploy started", "redeploy failed", "redeploy stopped"]
Health = Literal["ok", "degraded", "down"]
Engine = Literal["llama.cpp", "transformers", "vllm"]

# The actor of a retirement. No key may have this name.
ARENA_ACTOR = "arena"
# On plain prose, working models need little over 1 bit a byte. One that needs more than this may be broken.
SUSPECT_BITS_PER_BYTE = 2.0

# The holds.
PIN = "pin"
ONLY_COPY = "only_copy"
SAFETY_JUDGE = "judge:safety"
ARENA_JUDGE = "judge:arena"


def alias_hold(name: str) -> str:
    return f"alias:{name}"


def rollback_hold(name: str) -> str:
    return f"rollback:{name}"


def canary_hold(name: str) -> str:
    return f"canary:{name}"


def baseline_hold(candidate: str) -> str:
    return f"baseline:{candidate}"


def judge_hold(candidate: str) -> str:
    return f"judge:{candidate}"


def policy_hold(project: str) -> str:
    return f"policy:{project}"


def is_poor_on_prose(bits_per_byte: float | None) -> bool:
    return (bits_per_byte or 0) > SUSPECT_BITS_PER_BYTE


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
    # The original's loss on the built-in prose.
    bits_per_byte: float | None = None
    architecture: str | None = None
    parameters: int | None = None
    context_tokens: int | None = None
    # What its server last started with, which memory or its class may hold under the model's own.
    served_context_tokens: int | None = None
    # With `kv_bytes_per_token`, this tells the deployer how much memory serving takes.
    serving_bytes: int | None = None
    kv_bytes_per_token: int | None = None
    # What a model's recurrent layers keep for each sequence, if it has any.
    state_bytes: int | None = None
    # Its safetensors, which is what a GPU holds, and the reward model's. Older records have neither.
    weight_bytes: int | None = None
    reward_bytes: int | None = None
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

    @property
    def usable_context_tokens(self) -> int | None:
        return self.served_context_tokens or self.context_tokens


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


class OperationEntry(BaseModel):
    """Something that was done to a submission and left its status as it was."""

    event: OperationEvent
    reason: str | None = None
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
    # The latest ones, oldest first.
    operations: list[OperationEntry] = []
    # It stays `inactive` until the redeploy has passed its gates.
    redeploying: bool = False
    # Fixed when it is submitted or retried, so that an upgrade does not change what is asked of it.
    plan: list[PlannedStage] = []
    stages: list[StageTime] = []
    artifact: Artifact | None = None
    # It failed through no fault of the model's, so its complete artifact stays for a retry.
    keeps_artifact: bool = False
    verdicts: Annotated[dict[str, SerializeAsAny[Verdict]], AfterValidator(all_typed)] = {}
    # The verdicts that are still to come in this generation.
    awaiting: list[str] = []
    url: str | None = None
    restarts: int = 0
    pinned: bool = False
    aliases: list[str] = []
    # Every reason to spare the model, such as `pin`, `alias:NAME`, `canary:NAME` or `baseline:ID`.
    holds: list[str] = []
    teardown_due: datetime | None = None

    @property
    def gates(self) -> list[str]:
        """The verdicts that must pass."""
        return [stage.verdict for stage in self.plan if stage.verdict and stage.gate]

    @property
    def has_files(self) -> bool:
        """`artifact` goes on describing files that were deleted."""
        is_deleted = self.status == "torndown" or (self.status == "failed" and not self.keeps_artifact)
        return self.artifact is not None and not is_deleted

    @property
    def has_served(self) -> bool:
        """It is or was deployed. A history that has lost entries gets the benefit of the doubt."""
        return self.history_omitted > 0 or any(entry.status == "deployed" for entry in self.history)

    @property
    def retirement(self) -> str | None:
        """The evidence on which the arena retired it, unless it has served again since."""
        last = next((entry for entry in reversed(self.history) if entry.status != "torndown"), None)
        return last.reason if last and (last.status, last.actor) == ("inactive", ARENA_ACTOR) else None

    @property
    def condition(self) -> str:
        """The status, or a truer word where the status alone would mislead."""
        if self.redeploying:
            return "redeploying"
        if self.status == "deployed" and self.stage == "teardown":
            return "stopping"
        if self.status == "deployed" and self.health and self.health != "ok":
            return self.health
        return "retired" if self.retirement else self.status

    def timeline(self) -> list[tuple[datetime, str, str, str | None]]:
        """The history and the operations together, oldest first, each as its time, event, actor and reason."""
        changes = [(entry.time, entry.status, entry.actor, entry.reason) for entry in self.history]
        operations = [(entry.time, entry.event, entry.actor, entry.reason) for entry in self.operations]
        return sorted([*changes, *operations], key=lambda entry: entry[0])

    def held_by(self, kind: str) -> list[str]:
        """The names in its holds of one kind, such as `alias`."""
        return [hold.partition(":")[2] for hold in self.holds if hold.startswith(f"{kind}:")]

    def is_built_in(self, verdict: str) -> bool:
        """Whether only the platform may give it this verdict."""
        return verdict in BUILT_IN_VERDICTS and verdict not in self.submission.gates.require

    @property
    def build(self) -> str:
        """Names what is served, as a retry may build another artifact under the same id."""
        return ((self.artifact and self.artifact.manifest_sha256) or "0")[:12]

    @property
    def is_suspect(self) -> bool:
        """It predicts plain prose so badly that it has to prove itself on its suite."""
        return self.artifact is not None and is_poor_on_prose(self.artifact.bits_per_byte)

    @property
    def is_in_use(self) -> bool:
        """Something needs it to keep serving, so it is not retired."""
        return PIN in self.holds or any(map(self.held_by, ("alias", "canary", "baseline", "judge", "policy")))


class Alias(BaseModel):
    """A stable name for a deployed model. `previous` is where a rollback goes."""

    format_version: int = FORMAT_VERSION
    name: str
    target: str
    previous: str | None = None
    # The model that the last move left, if that move was a rollback.
    rolled_back_from: str | None = None
    # What was known of the target's quality, against the model that it replaced.
    evidence: str | None = None
    canary: Canary | None = None
    # The course of that canary, or of the last one since the alias moved.
    rollout: Rollout | None = None
    actor: str
    time: datetime
