"""The same content with the same settings is copied from a live artifact, not quantized again."""

import hashlib
import json
from collections.abc import Mapping

import structlog

from modelyard._domain.errors import Unavailable
from modelyard._store import ArtifactStore
from modelyard._store.manifest import Manifest
from modelyard._worker.lease import LeaseLost
from modelyard_quantizer.artifact.build import RECIPE_REVISION, Recipe
from modelyard_quantizer.intake.checkpoint import Checkpoint

log = structlog.get_logger()

# Where a manifest's details hold the fingerprint.
KEY = "fingerprint"


def fingerprint(checkpoint: Checkpoint, recipe: Recipe) -> str:
    parts = [RECIPE_REVISION, recipe.quantization.model_dump(), recipe.gguf, *checkpoint.content()]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def copy_match(
    store: ArtifactStore, reusable: Mapping[str, str], prefix: str, details: Mapping[str, object]
) -> Manifest | None:
    """Make `prefix` a copy, with these details, of an undamaged artifact that has their fingerprint."""
    for candidate, sha256 in reusable.items():
        try:
            manifest = store.manifest(candidate, sha256)
            if manifest is None or manifest.details.get(KEY) != details[KEY]:
                continue
            manifest.details |= details
            store.copy(candidate, prefix, manifest)
        except LeaseLost:
            raise
        except Unavailable as error:
            # It is damaged, or was torn down meanwhile. Neither is this submission's fault.
            log.info("passed over an artifact", error=str(error))
            continue
        log.info("reused an artifact with the same content and settings")
        return manifest
    return None
