"""Fetching an artifact into a folder. A file gets its name only once it has the right checksum."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pydantic import ValidationError

from modelyard._client.connection import Connection, Patience
from modelyard._client.transfer import OnProgress, Tally, persistently
from modelyard._domain.artifact_files import GGUF_FILE, ArtifactFiles, ListedFile, damaged
from modelyard._domain.errors import Conflict, InvalidInput, reasons_of
from modelyard._domain.ollama import MODELFILE
from modelyard._runtime.disk import Reserve, locked, raise_if_full, sha256_of


@dataclass(frozen=True)
class Pulled:
    """`id` is the model's, also where an alias was asked for. `caveats` say how Ollama will differ from Modelyard."""

    id: str
    folder: Path
    files: list[str]
    bytes: int
    caveats: list[str]


def pull(connection: Connection, route: str, folder: Path, gguf: bool, on_progress: OnProgress | None) -> Pulled:
    try:
        listed = ArtifactFiles.model_validate(connection.request("GET", route))
    except ValidationError as error:
        raise InvalidInput([f"the gateway's list of files is refused: {why}" for why in reasons_of(error)]) from None
    if gguf and listed.modelfile is None:
        message = f"{listed.id} has no GGUF, as it was not made for llama.cpp; pull it without --gguf"
        raise Conflict(message, code="no_gguf")
    files = [file for file in listed.files if not gguf or file.name == GGUF_FILE]
    with _alone_in(folder):
        if not gguf:
            _refuse_strangers(folder, files)
        wanted = [file for file in files if not _is_there(folder, file)]
        modelfile = (listed.modelfile or "").encode()
        described = ListedFile(name=MODELFILE, bytes=len(modelfile), sha256=hashlib.sha256(modelfile).hexdigest())
        lacks_modelfile = gguf and not _is_there(folder, described)
        begun = sum(draft.stat().st_size for file in wanted if (draft := _draft(folder, file)).exists())
        total, left = sum(file.bytes for file in files), sum(file.bytes for file in wanted)
        Reserve(folder, 0).require_room([(folder, max(left - begun, 0))])
        tally = Tally(on_progress, f"pulling {listed.id}", total, done=total - left)
        for file in wanted:
            _fetch(connection, listed.id, file, folder, tally)
        if lacks_modelfile:
            (folder / MODELFILE).write_bytes(modelfile)
    names = [*(file.name for file in files), *([MODELFILE] if gguf else [])]
    return Pulled(listed.id, folder, names, total, listed.modelfile_caveats if gguf else [])


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, wait=False):
            yield
    except BlockingIOError:
        raise Conflict(f"another pull is writing to {folder}") from None
    except OSError as error:
        raise_if_full(error)
        raise InvalidInput(f"{error.filename or folder}: {error.strerror}", code="unwritable") from None


def _refuse_strangers(folder: Path, files: list[ListedFile]) -> None:
    """A loader would take another model's shards, or an adapter, for part of this one."""
    own = {MODELFILE, *(file.name.partition("/")[0] for file in files)}
    if others := sorted(path.name for path in folder.iterdir() if path.name not in own and path.name[0] != "."):
        raise InvalidInput(f"{folder} holds other files, such as {others[0]}; name a new folder", code="output_exists")


def _is_there(folder: Path, file: ListedFile) -> bool:
    target = folder / file.name
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise InvalidInput(f"{target} leads out of {folder}, through a link", code="unsafe_path")
    if not os.path.lexists(target):
        return False
    if target.is_file() and target.stat().st_size == file.bytes and sha256_of(target) == file.sha256:
        return True
    raise InvalidInput(f"{target} is another file; name a new folder, or remove it", code="output_exists")


def _draft(folder: Path, file: ListedFile) -> Path:
    return folder / f".{file.sha256[:16]}.part"


def _fetch(connection: Connection, id: str, file: ListedFile, folder: Path, tally: Tally) -> None:
    draft, route = _draft(folder, file), f"/submissions/{quote(id, safe='')}/files/{quote(file.name)}"
    # What an earlier pull left, or what was damaged on the way, is worth one more try from the start.
    for _ in range(2):
        if _download(connection, route, draft, file.bytes, tally) == file.sha256:
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
            draft.rename(folder / file.name)
            return
        tally.add(-draft.stat().st_size)
        draft.unlink()
    raise damaged(id, f"{file.name} does not match its checksum")


def _download(connection: Connection, route: str, draft: Path, size: int, tally: Tally) -> str:
    """Fills `draft` from where it ends, and gives the checksum of all of it."""
    patience = Patience()
    patience.succeeded()
    with open(draft, "a+b", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW, 0o666)) as file:
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256")
        tally.add(file.tell())

        def receive_the_rest() -> None:
            for chunk in connection.chunks(route, start=file.tell()) if file.tell() < size else ():
                digest.update(chunk)
                tally.add(file.write(chunk))
                patience.succeeded()
                if file.tell() > size:
                    return

        persistently(receive_the_rest, patience)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()
