"""The quantizer without a bus or a store: one model into one folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.errors import InvalidInput
from modelyard._domain.record import Artifact
from modelyard._domain.submission import Submission
from modelyard_quantizer.artifact.build import Recipe, build, manifest_of
from modelyard_quantizer.disk import disk_faults
from modelyard_quantizer.intake.checkpoint import inspect_submission
from modelyard_quantizer.progress import Report
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.summary import Fidelity


def quantize_into(
    out: Path,
    wanted: Submission,
    settings: QuantizerSettings,
    report: Report = lambda *_: None,
    *,
    gguf: bool = False,
    fidelity: bool = True,
    asks_for_kl: bool = False,
) -> tuple[Artifact, Fidelity | None]:
    with disk_faults(), _scratch_inside(out) as scratch:
        sources, draft = Sources(settings, scratch, by_admin=True), scratch / "artifact"
        checkpoint = inspect_submission(sources, wanted)
        summary = build(checkpoint, Recipe(wanted.quantization, gguf, fidelity, asks_for_kl), draft, sources, report)
        manifest = manifest_of(draft, summary.engine, summary.model_dump())
        (draft / MANIFEST_NAME).write_bytes(manifest.encoded())
        for name in (*(file.name for file in manifest.files), MANIFEST_NAME):
            (draft / name).rename(out / name)
    uri = f"{out.absolute().as_uri()}/"
    return summary.artifact(uri, checkpoint.revision, manifest, checkpoint.notes), summary.fidelity


@contextmanager
def _scratch_inside(out: Path) -> Iterator[Path]:
    """After a failure, `out` is as it was."""
    existed = out.exists()
    if existed and (not out.is_dir() or any(out.iterdir())):
        raise InvalidInput(f"{out} exists and is not an empty folder; name another, or remove it", code="output_exists")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=out) as scratch:
            yield Path(scratch)
    except BaseException:
        if not existed:
            with suppress(OSError):
                out.rmdir()
        raise
