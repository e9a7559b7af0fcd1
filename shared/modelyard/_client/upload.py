"""Sending the folders that a submission names through the gateway."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from pydantic import ValidationError

from modelyard._checkpoint.folder import view_of
from modelyard._checkpoint.selection import files_to_send, local_base
from modelyard._client.connection import Connection, Patience
from modelyard._client.transfer import OnProgress, Tally, persistently
from modelyard._domain.errors import InvalidInput, NotFound, reasons_of
from modelyard._domain.submission import Submission, folders_named
from modelyard._domain.text import reading
from modelyard._domain.uploads import PART_BYTES, FolderSeen, Listing, MissingPart, UploadState

T = TypeVar("T")
R = TypeVar("R")

# True sends every folder, and `auto` those that the server may not or cannot read.
UploadChoice = bool | Literal["auto"]

_THREADS = 4
_PIECE_BYTES = 2**19
_TRIES_AT_A_DAMAGED_PART = 3
# A gateway reads a large store's listings before it answers.
_LISTING_SECONDS = 300


class _Part(NamedTuple):
    path: Path
    start: int
    size: int

    def pieces(self) -> Iterator[bytes]:
        """httpx keeps a body that it is given whole until the garbage collector runs."""
        with reading(self.path) as file:
            file.seek(self.start)
            for done in range(0, self.size, _PIECE_BYTES):
                wanted = min(_PIECE_BYTES, self.size - done)
                # A file that has shrunk meanwhile must still fill the length that was announced.
                yield file.read(wanted).ljust(wanted, b"\0")


def upload_folders(
    connection: Connection, submission: Submission, choice: UploadChoice, on_progress: OnProgress | None
) -> dict[str, str]:
    """Gives the fields of the submission that change by it."""
    folders = {
        field: Path(os.path.abspath(os.path.expanduser(getattr(submission, field))))
        for field in folders_named(submission)
    }
    if choice is True and not folders:
        raise InvalidInput(f"{submission.model_repo} is not a folder, so there is nothing to upload")
    inner = {"model_repo": submission.subfolder or "."}
    if "model_repo" in folders and not (submission.base_model or submission.adapter_merged):
        with suppress(InvalidInput):  # Whoever reads the folder next reports it.
            if base := local_base(folders["model_repo"] / inner["model_repo"]):
                folders["base_model"] = base
    wanted = [f for f in folders if choice is True or _needs_upload(connection, folders[f] / inner.get(f, "."))]
    if wanted and "model_repo" in folders and submission.revision != "main":
        raise InvalidInput("revision applies only to hub repos, and a folder is not one", code="bad_revision")

    def files_of(field: str) -> dict[str, Path]:
        if field != "model_repo":
            return files_to_send(folders[field], adapter_merged=field == "base_model")
        has_base = "base_model" in folders or bool(submission.base_model)
        return files_to_send(
            folders[field], submission.subfolder, has_base_model=has_base, adapter_merged=submission.adapter_merged
        )

    selected = {field: files_of(field) for field in wanted}  # All are checked before any is sent.
    # An uploaded adapter may not name a folder on the server, so the submission names its base.
    changes = {"base_model": str(folders["base_model"])} if "model_repo" in wanted and "base_model" in folders else {}
    return changes | {f: send(connection, folders[f].name, files, on_progress) for f, files in selected.items()}


def _needs_upload(connection: Connection, folder: Path) -> bool:
    """A folder that is not on this machine can only be the server's."""
    if (view := view_of(folder)) is None:
        return False
    return not FolderSeen.model_validate(connection.request("POST", "/uploads/folder", json=view.model_dump())).is_same


def send(connection: Connection, name: str, files: Mapping[str, Path], on_progress: OnProgress | None) -> str:
    """Gives the source that a submission names it by."""
    patience = Patience()
    persistently(partial(connection.request, "GET", "/uploads"), patience)  # A wrong key shows before the long reading.
    stamps = {path: _stamp(path) for path in files.values()}
    parts = [
        _Part(path, start, min(PART_BYTES, size - start))
        for path, (size, _) in stamps.items()
        for start in range(0, size, PART_BYTES)
    ]
    read = Tally(on_progress, f"checking {name}", sum(size for size, _ in stamps.values()))

    def checksum(part: _Part, _: object) -> str:
        digest = hashlib.sha256()
        for piece in part.pieces():
            digest.update(piece)
        read.add(part.size)
        return digest.hexdigest()

    def require_unchanged() -> None:
        for path, stamp in stamps.items():
            if _stamp(path) != stamp:
                raise InvalidInput(f"{path} changed while it was being uploaded; submit it once it is saved whole")

    checksums = dict(zip(parts, _in_threads(checksum, parts), strict=True))
    require_unchanged()
    listing = _listing(name, files, checksums)
    part_with = {sha256: part for part, sha256 in checksums.items()}
    begin = partial(connection.request, "POST", "/uploads", json=listing.model_dump(), timeout=_LISTING_SECONDS)
    state = UploadState.model_validate(persistently(begin, patience))
    left = sum(listing.part_sizes[missing.sha256] for missing in state.missing)
    sent = Tally(on_progress, f"uploading {name}", listing.total_bytes, done=listing.total_bytes - left)

    def deliver(missing: MissingPart) -> None:
        part, route = part_with[missing.sha256], f"/uploads/{state.id}/parts/{missing.sha256}"
        if missing.copy_from:
            with suppress(NotFound):
                connection.request("PUT", route, params={"copy_from": missing.copy_from})
                return
        for tries_left in reversed(range(_TRIES_AT_A_DAMAGED_PART)):
            try:
                connection.request("PUT", route, content=part.pieces(), headers={"Content-Length": str(part.size)})
                return
            except InvalidInput as error:
                require_unchanged()
                if error.code != "checksum_mismatch" or not tries_left:
                    raise

    def deliver_persistently(missing: MissingPart, is_wanted: Callable[[], bool]) -> None:
        persistently(lambda: deliver(missing), patience, is_wanted)
        sent.add(listing.part_sizes[missing.sha256])

    _in_threads(deliver_persistently, state.missing)
    return state.source


def _listing(name: str, files: Mapping[str, Path], checksums: Mapping[_Part, str]) -> Listing:
    parts_of = defaultdict[Path, list[_Part]](list)
    for part in checksums:
        parts_of[part.path].append(part)

    def described(path: Path) -> dict[str, object]:
        return {"bytes": sum(part.size for part in parts_of[path]), "parts": [*map(checksums.get, parts_of[path])]}

    try:
        listed = [{"name": file, **described(path)} for file, path in files.items()]
        return Listing.model_validate({"name": name or "model", "files": listed})
    except ValidationError as error:
        raise InvalidInput([f"{name} cannot be uploaded: {reason}" for reason in reasons_of(error)]) from None


def _stamp(path: Path) -> tuple[int, int]:
    with reading(path) as file:
        stat = os.fstat(file.fileno())
    return stat.st_size, stat.st_mtime_ns


def _in_threads(work: Callable[[T, Callable[[], bool]], R], items: Iterable[T]) -> list[R]:
    """After an error or an interrupt nothing more is begun, and the second argument of `work` gives False."""
    ended = threading.Event()
    with ThreadPoolExecutor(_THREADS) as pool:
        try:
            return list(pool.map(lambda item: work(item, lambda: not ended.is_set()), items))
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)
