"""The list of an artifact's files. It is written last, so its presence means that the artifact is whole."""

import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from modelyard._domain.artifact_files import MANIFEST_NAME, ListedFile, damaged
from modelyard._domain.errors import Unavailable, reasons_of
from modelyard._domain.record import FORMAT_VERSION
from modelyard._runtime.disk import sha256_of


class StoredFile(ListedFile):
    @classmethod
    def of(cls, folder: Path, name: str) -> "StoredFile":
        return cls(name=name, bytes=(folder / name).stat().st_size, sha256=sha256_of(folder / name))


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class Manifest(_Versioned):
    engine: str
    files: list[StoredFile]
    # What the quantizer found and did. Stores do not look inside.
    details: dict[str, Any] = {}

    @classmethod
    def parse(cls, data: bytes, uri: str, sha256: str | None = None) -> "Manifest":
        """New fields keep the version, so a higher one means that the known fields cannot be relied on."""
        if sha256 and hashlib.sha256(data).hexdigest() != sha256:
            raise damaged(uri, f"{MANIFEST_NAME} is not the one that was stored for this model")
        try:
            if (version := _Versioned.model_validate_json(data).format_version) > FORMAT_VERSION:
                message = f"{uri} has format version {version}, and this release reads {FORMAT_VERSION}; upgrade it"
                raise Unavailable(message, code="artifact_too_new")
            return cls.model_validate_json(data)
        except ValidationError as error:
            raise damaged(uri, f"{MANIFEST_NAME}: {reasons_of(error)[0]}") from None

    def encoded(self) -> bytes:
        return self.model_dump_json(indent=2).encode()

    @property
    def sha256(self) -> str:
        """The hash of the file that a store writes for it."""
        return hashlib.sha256(self.encoded()).hexdigest()

    @property
    def total_bytes(self) -> int:
        return sum(file.bytes for file in self.files)

    def sizes_in(self, folder: Path) -> dict[str, int]:
        return {file.name: path.stat().st_size for file in self.files if (path := folder / file.name).is_file()}

    def require_sizes(self, sizes: Mapping[str, int], uri: str) -> None:
        if names := [file.name for file in self.files if sizes.get(file.name) != file.bytes]:
            raise damaged(uri, f"{', '.join(names)} is missing or has the wrong size")

    def require_checksums(self, checksum: Callable[[str], str], uri: str) -> None:
        with ThreadPoolExecutor() as pool:
            found = pool.map(checksum, [file.name for file in self.files])
            if names := [file.name for file, sha256 in zip(self.files, found, strict=True) if sha256 != file.sha256]:
                raise damaged(uri, f"{', '.join(names)} does not match the manifest's checksum")

    def verify(self, folder: Path, uri: str) -> None:
        self.require_sizes(self.sizes_in(folder), uri)
        self.require_checksums(lambda name: sha256_of(folder / name), uri)
