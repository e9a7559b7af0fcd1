"""Where checkpoints come from: the hub, a folder, S3 or an upload."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from modelyard._checkpoint.folder import FolderSource
from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import source_kind
from modelyard._runtime.disk import Reserve
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.upload import ClaimedUploads, UploadSource


@dataclass(frozen=True)
class Sources:
    settings: QuantizerSettings
    scratch: Path
    # The operator's credentials open whatever an admin names.
    by_admin: bool
    uploads: ClaimedUploads | None = None
    opened: list[Source] = field(default_factory=list)

    @property
    def reserve(self) -> Reserve:
        return Reserve(self.settings.home, self.settings.disk_reserve_bytes)

    def open(self, location: str, revision: str = "main", subfolder: str | None = None) -> Source:
        """List the files at a location, without fetching any."""
        self.opened.append(self._open(location, revision, subfolder))
        return self.opened[-1]

    def _open(self, location: str, revision: str, subfolder: str | None) -> Source:
        inner = PurePosixPath(subfolder or ".")
        prefix = "".join(f"{part}/" for part in inner.parts)
        kind = source_kind(location)
        # The clients of the hub and of S3 take time and memory to import, so each is loaded only when it is used.
        if kind == "hub":
            from modelyard_quantizer.sources.hub import HubSource

            patterns = self.settings.allowed_private_repos
            is_allowed = any(fnmatchcase(location.lower(), pattern.lower()) for pattern in patterns)
            return HubSource(location, revision, prefix, self.scratch, use_token=self.by_admin or is_allowed)
        if revision != "main":
            raise InvalidInput(f"revision applies only to hub repos, and {location} is not one", code="bad_revision")
        if kind == "s3":
            from modelyard_quantizer.sources.s3 import S3Source

            return S3Source(f"{location.rstrip('/')}/{prefix}", self.settings, self.scratch, self.by_admin)
        if kind == "upload":
            return UploadSource(location, prefix, self.uploads, self.settings, self.scratch)
        return FolderSource(Path(location) / inner)
