from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelyard._domain.errors import InvalidInput
from modelyard._domain.text import decode_text, parse_json
from modelyard._runtime.disk import human_bytes, sha256_of

MAX_SMALL_FILE_BYTES = 128 * 2**20
_LFS_POINTER = b"version https://git-lfs"

OnBytes = Callable[[int], None]


@dataclass(frozen=True)
class SourceFile:
    bytes: int
    is_local: bool = True
    # It changes whenever the file is written.
    stamp: str = ""


class Source(ABC):
    """One folder of a repo. Only the names in `files` can be fetched, so no name can lead outside it."""

    files: dict[str, SourceFile]
    download_folder: Path
    revision: str | None = None
    # What the user should know of how this source was read.
    caveat: str | None = None

    def __init__(self, location: str) -> None:
        self.name = location
        self.fetched: dict[str, Path] = {}
        self._hashes: dict[str, str] = {}

    @abstractmethod
    def _fetch(self, file: str, on_bytes: OnBytes) -> Path: ...

    def fetch(self, file: str, on_bytes: OnBytes = lambda _: None) -> Path:
        if file not in self.files:
            raise InvalidInput(f"{self.name} has no {file}", code="missing_file")
        path = self.fetched[file] = self.fetched.get(file) or self._fetch(file, on_bytes)
        try:
            with path.open("rb") as opened:
                start = opened.read(len(_LFS_POINTER))
        except PermissionError:
            raise InvalidInput(f"{path} may not be read by this user", code="unreadable") from None
        if start == _LFS_POINTER:
            message = f"{file} in {self.name} is a Git LFS pointer, not the file itself; run `git lfs pull` there"
            raise InvalidInput(message, code="lfs_pointer")
        return path

    def sha256(self, file: str) -> str:
        if file not in self._hashes:
            self._hashes[file] = sha256_of(self.fetch(file))
        return self._hashes[file]

    def read(self, file: str) -> bytes:
        """A config or tokenizer file."""
        if file in self.files and self.files[file].bytes > MAX_SMALL_FILE_BYTES:
            message = f"{file} in {self.name} is over the limit of {human_bytes(MAX_SMALL_FILE_BYTES)}"
            raise InvalidInput(message, code="too_large")
        return self.fetch(file).read_bytes()

    def read_text(self, file: str) -> str:
        data = self.read(file)
        try:
            return decode_text(data)
        except InvalidInput as error:
            raise self.damaged(file, error.message) from None

    def read_json(self, file: str) -> dict[str, Any]:
        """The object in a JSON file, which is empty where there is no such file."""
        if file not in self.files:
            return {}
        text = self.read_text(file)
        try:
            value = parse_json(text)
        except InvalidInput as error:
            raise self.damaged(file, error.message) from None
        if not isinstance(value, dict):
            raise self.damaged(file, "it must hold a JSON object")
        return value

    def damaged(self, file: str, cause: object) -> InvalidInput:
        return InvalidInput(f"{file} in {self.name} cannot be used: {cause}", code="bad_file")
