"""One submission, from its sources to the stores."""

from collections.abc import Callable
from pathlib import Path

import structlog

from modelyard._domain.errors import InvalidInput
from modelyard._domain.names import reward_prefix
from modelyard._domain.record import Artifact
from modelyard._domain.serving import ServingClass
from modelyard._runtime.disk import human_bytes
from modelyard._store import ArtifactStore, open_store
from modelyard._store.manifest import Manifest
from modelyard_quantizer.artifact.build import Recipe, build, fetch, manifest_of, require_measurable
from modelyard_quantizer.artifact.reward import Reward, build_reward
from modelyard_quantizer.disk import disk_faults
from modelyard_quantizer.intake.checkpoint import Checkpoint, inspect_submission
from modelyard_quantizer.jobs.order import Order, Result
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.schemes import estimated_bytes, why_unquantized
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.storage import origins, reuse
from modelyard_quantizer.summary import Summary

log = structlog.get_logger()


@disk_faults()
def store_model(order: Order, report: Report, require_lease: Callable[[], None]) -> Result:
    wanted = order.record.submission
    sources = Sources(order.settings, order.scratch, order.record.by_admin, order.uploads)
    checkpoint = inspect_submission(sources, wanted)
    log.info("inspected", architecture=checkpoint.layout.architecture, revision=checkpoint.revision)
    recipe = _recipe(order, checkpoint)
    require_measurable(recipe, why_unquantized(checkpoint, recipe.quantization))
    # A bad reward model should not be found only after hours of calibration.
    reward = build_reward(sources, wanted.reward_repo, report) if wanted.reward_repo else None
    if any(files.bytes_to_download for files in checkpoint.weight_sets):  # The fingerprint reads the weights.
        fetch(checkpoint, recipe, sources, report)

    store, folder = open_store(order.settings, "models", require_lease), order.scratch / "artifact"
    details = {reuse.KEY: reuse.fingerprint(checkpoint, recipe), origins.KEY: origins.describe(sources)}
    manifest = reuse.copy_match(store, order.reusable, order.prefix, details)
    if manifest:
        summary = Summary.model_validate(manifest.details)
        require_measurable(recipe, None if summary.fidelity else "none of its layers can be quantized")
    else:
        summary = build(checkpoint, recipe, folder, sources, report)
    for note in (*checkpoint.notes, *summary.notes):
        log.info("note", note=note)
    verdict = summary.fidelity.verdict(wanted.gates.max_kl) if summary.fidelity else None
    if verdict and verdict.outcome == "failed":
        return Result(verdict, None)
    if not manifest:
        manifest = manifest_of(folder, summary.engine, summary.model_dump() | details)
        _upload(store, order.prefix, folder, manifest, report, "upload")
    artifact = summary.artifact(store.uri(order.prefix), checkpoint.revision, manifest, checkpoint.notes)
    artifact.prefix = order.prefix
    if reward:
        rewards = open_store(order.settings, "rewards", require_lease)
        artifact = _with_reward(rewards, reward_prefix(order.record.id, order.prefix), artifact, reward, report)
    return Result(verdict, artifact)


def _recipe(order: Order, checkpoint: Checkpoint) -> Recipe:
    name, options = order.record.submission.serving.serving_class, order.record.submission.quantization
    serving = order.settings.serving_classes.get(name, ServingClass())
    size = estimated_bytes(checkpoint, options)
    if serving.max_model_bytes and size > serving.max_model_bytes:
        message = (
            f"the model would be about {human_bytes(size)} as {options.scheme}, and the serving class {name} holds "
            f"{human_bytes(serving.max_model_bytes)}; choose fewer bits or a larger class"
        )
        raise InvalidInput(message, code="too_large_for_class")
    return Recipe(options, gguf=serving.engine in (None, "llama.cpp"), asks_for_kl=order.record.asks_for_kl)


def _with_reward(store: ArtifactStore, prefix: str, artifact: Artifact, reward: Reward, report: Report) -> Artifact:
    _upload(store, prefix, reward.folder, reward.manifest, report, "upload reward model")
    changes = {
        "reward_uri": store.uri(prefix),
        "reward_manifest_sha256": reward.manifest.sha256,
        "reward_bytes": reward.manifest.total_bytes,
        "serving_bytes": (artifact.serving_bytes or 0) + reward.serving_bytes,
        "notes": [*artifact.notes, *(f"reward model: {note}" for note in reward.notes)],
    }
    return artifact.model_copy(update=changes)


def _upload(store: ArtifactStore, prefix: str, folder: Path, manifest: Manifest, report: Report, label: str) -> None:
    store.upload(prefix, folder, manifest, Meter(report, label, manifest.total_bytes).advance)
    log.info("stored", uri=store.uri(prefix), bytes=manifest.total_bytes)
