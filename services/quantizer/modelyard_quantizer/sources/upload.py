"""A checkpoint that its owner uploaded. Each file is put together from its parts, in the job's scratch folder."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from modelyard._checkpoint.source import OnBytes, Source, SourceFile
from modelyard._domain.errors import InvalidInput, NotFound
from modelyard._domain.submission import upload_id
from modelyard._runtime.settings import Settings
from modelyard._store.data import open_data_store
from modelyard._store.uploads import UploadFiles


@dataclass(frozen=True)
class ClaimedUploads:
    """All that a job may read: those that its submission names, and its owner has."""

    installation: str
    places: dict[str, str]


class UploadSource(Source):
    def __init__(
        self, location: str, prefix: str, claimed: ClaimedUploads | None, settings: Settings, scratch: Path
    ) -> None:
        super().__init__(f"{location}/{prefix}".rstrip("/"))
        self.download_folder = scratch
        self._id = upload_id(location) or ""
        if claimed is None or self._id not in claimed.places:
            message = f"{location} has expired, or is another owner's; submit the folder again with --upload"
            raise InvalidInput(message, code="upload_missing")
        self._stored = UploadFiles(open_data_store(settings, claimed.installation), claimed.places[self._id])
        try:
            listed = self._stored.listing().files
        except NotFound as error:
            raise self._unusable(error) from None
        self._parts = {file.name: file.parts for file in listed}
        self._prefix = prefix
        self.files = {
            file.name.removeprefix(prefix): SourceFile(file.bytes, is_local=False)
            for file in listed
            if file.name.startswith(prefix)
        }

    def _fetch(self, file: str, on_bytes: OnBytes) -> Path:
        target = Path(tempfile.mkdtemp(dir=self.download_folder)) / Path(file).name
        try:
            with target.open("xb") as whole:
                for sha256 in self._parts[self._prefix + file]:
                    on_bytes(whole.write(self._stored.read_part(sha256)))
        except NotFound as error:
            raise self._unusable(error) from None
        self.files[file] = replace(self.files[file], is_local=True)
        return target

    def _unusable(self, cause: NotFound) -> InvalidInput:
        remedy = f"run `modelyard upload remove {self._id}`, and submit the folder again"
        message = f"{self.name} is not whole ({cause}); check that the gateway uses this store, {remedy}"
        return InvalidInput(message, code="upload_missing")
