"""One submission, from its sources to the stores."""

from pathlib import Path

import structlog

from modelyard._errors import InvalidInput
from modelyard._names import model_prefix, reward_prefix
from modelyard._record import Artifact
from modelyard._serving import ServingClass
from modelyard._store import ArtifactStore, open_store
from modelyard._store.manifest import Manifest
from modelyard_quantizer import reuse
from modelyard_quantizer.disk import disk_faults, human_bytes
from modelyard_quantizer.intake.checkpoint import Checkpoint, inspect_checkpoint
from modelyard_quantizer.order import Order, Result
from modelyard_quantizer.pipeline import Recipe, build, fetch, manifest_of
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.reward import Reward, build_reward
from modelyard_quantizer.schemes import estimated_bytes
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.summary import Summary

log = structlog.get_logger()


@disk_faults()
def store_model(order: Order, report: Report) -> Result:
    wanted, sources = order.submission, Sources(order.settings, order.scratch)
    checkpoint = inspect_checkpoint(sources, wanted.model_repo, wanted.revision, wanted.subfolder, wanted.base_model)
    log.info("inspected", architecture=checkpoint.blueprint.architecture, revision=checkpoint.revision)
    recipe = _recipe(order, checkpoint)
    # A bad reward model should not be found only after hours of calibration.
    reward = build_reward(sources, wanted.reward_repo, report) if wanted.reward_repo else None
    if any(files.bytes_to_download for files in checkpoint.weight_sets):  # The fingerprint reads the weights.
        fetch(checkpoint, recipe, order.scratch, report)

    store, prefix, folder = open_store(order.settings, "models"), model_prefix(order.id), order.scratch / "artifact"
    fingerprint = reuse.fingerprint(checkpoint, recipe)
    manifest = reuse.copy_match(store, fingerprint, prefix)
    if manifest:
        summary = Summary.model_validate(manifest.details)
    else:
        summary = build(checkpoint, recipe, folder, order.scratch, report)
    for note in summary.notes:
        log.info("note", note=note)
    verdict = summary.fidelity.verdict(wanted.gates.max_kl) if summary.fidelity else None
    if verdict and verdict.outcome == "failed":
        return Result(verdict, None)
    if not manifest:
        manifest = manifest_of(folder, summary.engine, summary.model_dump() | {reuse.KEY: fingerprint})
        _upload(store, prefix, folder, manifest, report, "upload")
    artifact = summary.artifact(store.uri(prefix), checkpoint.revision, manifest, checkpoint.caveats)
    return Result(verdict, _with_reward(order, artifact, reward, report) if reward else artifact)


def _recipe(order: Order, checkpoint: Checkpoint) -> Recipe:
    name, options = order.submission.serving.serving_class, order.submission.quantization
    serving = order.settings.serving_classes.get(name, ServingClass())
    size = estimated_bytes(checkpoint, options)
    if serving.max_model_bytes and size > serving.max_model_bytes:
        message = (
            f"the model would be about {human_bytes(size)} as {options.scheme}, and the serving class {name} holds "
            f"{human_bytes(serving.max_model_bytes)}; choose fewer bits or a larger class"
        )
        raise InvalidInput(message, code="too_large_for_class")
    return Recipe(options, gguf=serving.engine in (None, "llama.cpp"))


def _with_reward(order: Order, artifact: Artifact, reward: Reward, report: Report) -> Artifact:
    store, prefix = open_store(order.settings, "rewards"), reward_prefix(order.id)
    _upload(store, prefix, reward.folder, reward.manifest, report, "upload reward model")
    changes = {
        "reward_uri": store.uri(prefix),
        "reward_manifest_sha256": reward.manifest.sha256,
        "serving_bytes": (artifact.serving_bytes or 0) + reward.serving_bytes,
        "notes": [*artifact.notes, *(f"reward model: {note}" for note in reward.notes)],
    }
    return artifact.model_copy(update=changes)


def _upload(store: ArtifactStore, prefix: str, folder: Path, manifest: Manifest, report: Report, label: str) -> None:
    store.upload(prefix, folder, manifest, Meter(report, label, manifest.total_bytes).advance)
    log.info("stored", uri=store.uri(prefix), bytes=manifest.total_bytes)
