"""What a place to run model servers must offer."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from modelyard._domain.errors import InvalidInput, ModelyardError
from modelyard._domain.names import service_name, twin_name
from modelyard._domain.record import Artifact, Record
from modelyard._domain.serving import PredictorSpec, Served, ServingClass
from modelyard._worker import StageError
from modelyard._worker.lease import Lease

T = TypeVar("T")

# Amounts by name, such as {"GPUs": 2}. A name that the capacity does not list is unlimited.
Resources = Mapping[str, float]
MEMORY, GPUS, PLACES = "MiB of memory", "GPUs", "model servers"
MIB = 2**20


@dataclass(frozen=True)
class Deployment:
    """One model server that should exist."""

    spec: PredictorSpec
    artifact: Artifact
    serving_class: ServingClass
    replicas: int

    @property
    def name(self) -> str:
        return self.spec.name


@dataclass(frozen=True)
class Server:
    """One that does exist. A dead one still holds its place, because it will be started again."""

    name: str
    generation: int
    demand: Resources
    alive: bool = True
    # Restarts that the back end made by itself.
    restarts: int = 0
    # Why it does not serve, and how much work its process has done, where the back end can tell.
    fault: ModelyardError | None = None
    cpu_seconds: float | None = None
    # The GPUs that it has, where the deployer chooses them.
    devices: Sequence[str] = ()


class Backend(Protocol):
    """Every call is safe to repeat. An outage raises `Unavailable`.

    A call that is given leases changes nothing once one of them has run out, and raises `LeaseLost`.
    """

    # Whether a server that stops answering is left to the back end, rather than replaced.
    heals_itself: bool

    def capacity(self) -> Resources: ...

    def obstacle(self, deployment: Deployment, beside: Sequence[Server], *, lasting: bool = False) -> str | None:
        """Why it would not fit if only these ran. With `lasting`, nothing counts that may pass by waiting."""

    def memory_used(self, name: str) -> int | None:
        """In bytes, where the back end can tell. It blocks."""

    async def servers(self) -> list[Server]:
        """This installation's servers, and no others."""

    async def create(self, deployment: Deployment, *leases: Lease, replace: bool = False) -> None:
        """Start it, unless this generation runs and `replace` is off. It is in `servers` by the time this returns."""

    async def wait_ready(self, deployment: Deployment) -> str:
        """Its root URL. Raises with the real reason as soon as it is clear that it will not start."""

    async def remove(self, name: str, *leases: Lease) -> None:
        """Let open requests finish, and return once it is gone. Does nothing where there is none."""


def shortage(capacity: Resources, demand: Resources, beside: Sequence[Server]) -> str | None:
    for resource, limit in capacity.items():
        free = limit - sum(server.demand.get(resource, 0) for server in beside)
        if (needed := demand.get(resource, 0)) > max(free, 0):
            return f"it needs {needed:.10g} {resource}, and {max(free, 0):.10g} of {limit} are free"
    return None


def require(leases: Iterable[Lease]) -> None:
    for lease in leases:
        lease.require()


async def to_its_end(call: Awaitable[T]) -> T:
    """A thread cannot be cancelled. So its caller stays, with the lease, or the call could undo the next holder's."""
    running = asyncio.ensure_future(call)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


def plan(
    record: Record, classes: Mapping[str, ServingClass], *, twin: bool = False, fallback_reason: str | None = None
) -> Deployment:
    """With a `fallback_reason`, here or on the record, transformers serves unless the class names an engine."""
    submission, artifact = record.submission, record.artifact
    class_name = submission.serving.serving_class
    if artifact is None:
        raise StageError(f"{record.id} has no artifact to deploy", code="artifact_missing")
    if class_name not in classes:
        raise InvalidInput(f"the serving class {class_name} is no longer defined", code="unknown_class")
    serving_class = classes[class_name]
    cap = serving_class.max_context_tokens
    spec = PredictorSpec(
        submission_id=record.id,
        generation=record.generation,
        name=twin_name(record.id) if twin else service_name(record.id),
        prefix=artifact.prefix,
        manifest_sha256=artifact.manifest_sha256,
        reward_manifest_sha256=artifact.reward_manifest_sha256,
        engine=serving_class.engine,
        engine_args=serving_class.engine_args,
        tensor_parallel=serving_class.gpus or 1,
        slots=serving_class.slots,
        context_tokens=cap and min(cap, artifact.context_tokens or cap),
    )
    if not serving_class.engine and (reason := fallback_reason or artifact.fallback_reason):
        # The class's arguments were meant for the other engine.
        spec.engine, spec.engine_args, spec.fallback_reason = "transformers", [], reason
    if spec.engine:  # For the memory that it takes there.
        artifact = Served(engine=spec.engine).applied_to(artifact)
    if not twin:  # The twin measures the engine, on shapes that the submission's own token limits might forbid.
        spec.has_reward_model = submission.reward_repo is not None
        spec.generation_params = submission.generation_params
        spec.formatter = submission.formatter
        spec.reward_formatter = submission.reward_formatter
    return Deployment(spec, artifact, serving_class, 1 if twin else submission.serving.replicas)
