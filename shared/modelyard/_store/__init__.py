"""Where artifacts, and in `data` other large files, are kept. Every call blocks, so make it off the event loop."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Literal, Protocol

from modelyard._runtime.disk import Reserve
from modelyard._runtime.settings import Settings
from modelyard._store.cache import ModelCache
from modelyard._store.folder import FolderStore
from modelyard._store.manifest import Manifest

Bucket = Literal["models", "rewards"]


class ArtifactStore(Protocol):
    """Artifacts by prefix (given without the final slash). An outage or a full disk raises `Unavailable`."""

    def uri(self, prefix: str) -> str: ...

    def upload(
        self, prefix: str, folder: Path, manifest: Manifest, on_bytes: Callable[[int], None] | None = None
    ) -> None:
        """Replace the prefix with the manifest's files from `folder`. The caller must not change them afterwards."""

    def copy(self, source: str, prefix: str, manifest: Manifest) -> None:
        """Like `upload`, from another prefix whose files must match. Deleting either later leaves the other whole."""

    def manifest(self, prefix: str, sha256: str | None = None) -> Manifest | None:
        """None unless the artifact is complete. One with another hash than `sha256` is `artifact_damaged`."""

    def fetch(self, prefix: str, manifest_sha256: str | None = None) -> Path:
        """A local folder whose every file has the manifest's checksum, or `artifact_damaged`, or `NotFound`."""

    def read(self, prefix: str, name: str, start: int = 0) -> Generator[bytes, None, None]:
        """One file from the byte `start` on, unchecked and uncached. The first step may raise `NotFound`."""

    def evict(self, prefix: str) -> None:
        """Drop what `fetch` cached on this machine."""

    def delete(self, prefix: str) -> None:
        """Remove the prefix, complete or not, and its cached copy, logging each key."""

    def prefixes(self, parent: str = "") -> list[str]:
        """Every prefix that holds anything, directly under `parent`, which is empty or ends with a slash."""


def open_store(settings: Settings, bucket: Bucket, before_change: Callable[[], None] = lambda: None) -> ArtifactStore:
    """`before_change` is called before each single write or deletion, and stops it by raising."""
    reserve = Reserve(settings.home, settings.disk_reserve_bytes)
    if settings.store == "folder":
        return FolderStore(settings.home / "artifacts" / bucket, reserve, before_change)
    from modelyard._store.s3 import s3_client  # boto3 takes a third of a second to import.
    from modelyard._store.s3_artifacts import S3Store

    name = settings.s3_model_bucket if bucket == "models" else settings.s3_reward_bucket
    return S3Store(s3_client(settings, before_change), name, ModelCache(settings.home / "cache" / bucket, reserve))
