"""Data that is too large for a message, such as a verdict's replies. Every call blocks."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from modelyard._runtime.disk import Reserve, disk_faults, flush, open_stored
from modelyard._runtime.settings import Settings

SUBMISSIONS = "submissions"
_LINES_A_CHUNK = 256
# How much is written between two looks at the free disk.
_BYTES_A_LOOK = 8 * 2**20


def submission_prefix(submission_id: str) -> str:
    """What is stored under it is removed when the submission is torn down."""
    return f"{SUBMISSIONS}/{submission_id}"


def as_lines(items: Iterable[BaseModel]) -> Iterator[bytes]:
    """JSON Lines, in chunks for `DataStore.write`."""
    return map(b"".join, in_chunks(item.model_dump_json().encode() + b"\n" for item in items))


def in_chunks(lines: Iterator[bytes]) -> Iterator[list[bytes]]:
    return iter(lambda: list(islice(lines, _LINES_A_CHUNK)), [])


class DataStore(Protocol):
    """Files by key, where a key is a relative path. An outage or a full disk raises `Unavailable`."""

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """A reader sees what was there before, or all of this."""

    def read_lines(self, key: str) -> Iterator[bytes]:
        """The lines without their ends, fetched as they are needed. The first step may raise `NotFound`."""

    def read(self, key: str) -> bytes:
        """All of a small file, or `NotFound`."""

    def delete(self, prefix: str) -> None: ...

    def files(self, prefix: str) -> set[str]:
        """The names of the whole files directly under it."""

    def names(self, parent: str) -> list[str]:
        """Those of the prefixes directly under `parent`."""


def open_data_store(
    settings: Settings, installation: str, before_change: Callable[[], None] = lambda: None
) -> DataStore:
    """`before_change` is called before each write or deletion, and stops it by raising."""
    if settings.store == "folder":
        return FolderData(settings.home / "data", Reserve(settings.home, settings.disk_reserve_bytes), before_change)
    from modelyard._store.s3_data import S3Data  # boto3 takes a third of a second to import.

    return S3Data(settings, f"{installation}/data", before_change)


class FolderData:
    def __init__(self, root: Path, reserve: Reserve, before_change: Callable[[], None]) -> None:
        self._root = root
        self._reserve = reserve
        self._before_change = before_change

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        target = self._root / key
        draft = target.with_name(f"{uuid.uuid4().hex}.part")
        with disk_faults():
            self._before_change()
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    next_look = 0
                    for chunk in chunks:
                        if (end := file.tell() + len(chunk)) > next_look:
                            self._reserve.require_room([(draft, len(chunk))])
                            next_look = end + _BYTES_A_LOOK
                        file.write(chunk)
                flush(draft)
                self._before_change()
                draft.replace(target)
                flush(target.parent)
            finally:
                draft.unlink(missing_ok=True)

    def read_lines(self, key: str) -> Iterator[bytes]:
        with disk_faults(), open_stored(self._root, key) as file:
            yield from (line.removesuffix(b"\n") for line in file)

    def read(self, key: str) -> bytes:
        with disk_faults(), open_stored(self._root, key) as file:
            return file.read()

    def delete(self, prefix: str) -> None:
        self._before_change()
        with disk_faults(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / prefix)

    def names(self, parent: str) -> list[str]:
        return sorted(path.name for path in (self._root / parent).glob("*") if path.is_dir())

    def files(self, prefix: str) -> set[str]:
        with disk_faults(), suppress(FileNotFoundError), os.scandir(self._root / prefix) as entries:
            return {entry.name for entry in entries if entry.is_file() and not entry.name.endswith(".part")}
        return set()
