"""A checkpoint on its way from a user's machine. Its files travel in parts, each named by its SHA-256."""

import hashlib
import json
from datetime import datetime
from functools import cached_property
from typing import Annotated, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from modelyard._domain.names import LINE_PATTERN, stays_inside

PART_BYTES = 8 * 2**20
MAX_FILES = 2000
# A plain NATS request: the quantizer answers a `FolderView` with `FolderSeen`.
FOLDER_SUBJECT = "modelyard-folder.seen"

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class UploadedFile(BaseModel, extra="forbid"):
    name: str = Field(max_length=255, pattern=LINE_PATTERN, description="Its path inside the folder")
    bytes: int = Field(ge=0)
    parts: list[Sha256] = Field(description="The SHA-256 of each 8 MiB, of which the last may be shorter")

    @field_validator("name")
    @classmethod
    def _stays_inside_the_folder(cls, name: str) -> str:
        if not stays_inside(name):
            raise ValueError("must be the relative path of a file inside the folder")
        return name

    @model_validator(mode="after")
    def _has_all_its_parts(self) -> Self:
        if len(self.parts) != (needed := -(-self.bytes // PART_BYTES)):
            raise ValueError(f"{self.bytes} bytes make {needed} parts, and {len(self.parts)} are listed")
        return self

    def sized_parts(self) -> list[tuple[str, int]]:
        return [(sha256, min(PART_BYTES, self.bytes - PART_BYTES * n)) for n, sha256 in enumerate(self.parts)]


class Listing(BaseModel, extra="forbid"):
    name: str = Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f/]*$", description="The folder's own name")
    files: list[UploadedFile] = Field(min_length=1, max_length=MAX_FILES)

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if len({file.name for file in self.files}) < len(self.files):
            raise ValueError("two files have the same name")
        if any(self.part_sizes[sha256] != size for file in self.files for sha256, size in file.sized_parts()):
            raise ValueError("two parts of different sizes have the same checksum")
        return self

    @cached_property
    def part_sizes(self) -> dict[str, int]:
        return dict(part for file in self.files for part in file.sized_parts())

    @property
    def id(self) -> str:
        """The same files are the same upload, whatever their folder is called."""
        content = sorted((file.name, file.bytes, file.parts) for file in self.files)
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    @property
    def total_bytes(self) -> int:
        return sum(file.bytes for file in self.files)


class Upload(BaseModel):
    """A checkpoint that the server keeps for its owner."""

    id: str
    name: str
    bytes: int
    used: datetime = Field(description="When it was last sent or submitted")
    submissions: list[str] = Field([], description="Those that it is kept for")


class MissingPart(BaseModel):
    sha256: str
    copy_from: str | None = Field(None, description="Another upload of yours that has this part")


class UploadState(BaseModel):
    id: str
    source: str = Field(description="What a submission names it by, once nothing is missing")
    missing: list[MissingPart]


class FolderView(BaseModel, extra="forbid"):
    """A folder as one machine sees it. Another may have other files under the same path."""

    path: str = Field(max_length=4096, pattern=LINE_PATTERN)
    digest: Sha256 = Field(description="Of the names, sizes and times of its configs and weights")


class FolderSeen(BaseModel):
    is_same: bool = Field(description="The server may and can read that very folder, so it needs no upload")
