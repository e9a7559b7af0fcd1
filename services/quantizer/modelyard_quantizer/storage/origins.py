"""Could a model be built again? Its manifest lists the files that it was made from, in folders and in S3."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from modelyard._checkpoint.folder import FolderSource
from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import model_prefix
from modelyard._domain.submission import Submission, source_kind, uploads_named
from modelyard._store import open_store
from modelyard_quantizer.disk import disk_faults
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources

# Where a manifest's details hold them.
KEY = "origins"


class _File(BaseModel):
    bytes: int
    stamp: str
    sha256: str


class _Origin(BaseModel):
    location: str
    files: dict[str, _File]


def describe(sources: Sources) -> list[dict[str, object]]:
    """All that was read so far. A hub repo, which has a revision, keeps its history, and so counts as there."""
    return [_origin(source).model_dump() for source in sources.opened if source.fetched and not source.revision]


def _origin(source: Source) -> _Origin:
    files = {
        name: _File(bytes=source.files[name].bytes, stamp=source.files[name].stamp, sha256=source.sha256(name))
        for name in source.fetched
    }
    location = str(source.download_folder.absolute()) if isinstance(source, FolderSource) else source.name
    return _Origin(location=location, files=files)


@disk_faults()
def find_gone(record: LiveRecord, settings: QuantizerSettings, scratch: Path, *_: object) -> str | None:
    """A sentence on a source that cannot give this model any more. An outage raises."""
    if uploads_named(record.submission):
        return "it was uploaded, so the server cannot tell whether the original is still there"
    sources, listed = Sources(settings, scratch, record.by_admin), _listed(record, settings)
    if listed is None:
        return next(_without_a_model(sources, record.submission), None)
    return next((gone for origin in listed for gone in _changes(sources, origin)), None)


def _listed(record: LiveRecord, settings: QuantizerSettings) -> list[_Origin] | None:
    if record.artifact is None:
        return None
    prefix = model_prefix(record.id, record.artifact.prefix)
    try:
        manifest = open_store(settings, "models").manifest(prefix, record.artifact.manifest_sha256)
    except Unavailable as error:
        if error.code != "artifact_damaged":
            raise
        return None
    return list(map(_Origin.model_validate, manifest.details[KEY])) if manifest and KEY in manifest.details else None


def _changes(sources: Sources, origin: _Origin) -> Iterator[str]:
    try:
        source = sources.open(origin.location)
        for name, then in origin.files.items():
            if (now := source.files.get(name)) is None:
                yield f"{name} is gone from {origin.location}"
            # A file that was only touched or restored is read to be sure. One in S3 would have to be downloaded.
            elif now.bytes != then.bytes or (
                now.stamp != then.stamp and not (now.is_local and source.sha256(name) == then.sha256)
            ):
                yield f"{name} in {origin.location} was overwritten"
    except InvalidInput as error:
        yield f"the source {origin.location} is gone: {error}"


def _without_a_model(sources: Sources, wanted: Submission) -> Iterator[str]:
    """For an artifact that lists no origins, any usable model in the source's place has to count."""
    from modelyard_quantizer.intake.checkpoint import inspect_checkpoint, inspect_submission  # With torch.

    for field in ("base_model", "model_repo", "reward_repo"):
        location = getattr(wanted, field)
        if not location or source_kind(location) == "hub":
            continue
        try:
            if field == "model_repo":
                inspect_submission(sources, wanted)
            else:
                inspect_checkpoint(sources, location, purpose="classify" if field == "reward_repo" else "generate")
        except InvalidInput as error:
            yield f"the source {location} is gone: {error}"
