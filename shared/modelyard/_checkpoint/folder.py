import hashlib
import json
import os
from pathlib import Path

from modelyard._checkpoint.source import OnBytes, Source, SourceFile
from modelyard._domain.errors import InvalidInput
from modelyard._domain.uploads import FolderView


class FolderSource(Source):
    """A folder on this machine. It is only ever read."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        try:
            self.download_folder = folder = folder.expanduser()
            entries = list(folder.iterdir())
        except NotADirectoryError:
            raise InvalidInput(f"{folder} is a file; name the folder that holds the model", code="no_model") from None
        except (FileNotFoundError, RuntimeError):  # expanduser raises the second for an unknown user.
            raise InvalidInput(f"there is no folder {folder}", code="not_found") from None
        except OSError as error:
            raise InvalidInput(f"{folder} cannot be read: {error.strerror}", code="unreadable") from None
        # One level further down is enough to point at a trainer's checkpoint folders.
        paths = [*entries, *folder.glob("*/*")]
        found = {path.relative_to(folder).as_posix(): path.stat() for path in paths if _is_file(path)}
        # Unlike the time of modification, that of the last change cannot be set back by whatever copies a file.
        self.files = {name: SourceFile(stat.st_size, stamp=str(stat.st_ctime_ns)) for name, stat in found.items()}

    def _fetch(self, file: str, on_bytes: OnBytes) -> Path:
        return self.download_folder / file


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except PermissionError:
        return False


def view_of(folder: Path) -> FolderView | None:
    """None where it cannot be read. Logs are left out, as a trainer may still be writing them."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix in (".json", ".safetensors", ".bin"))
        stats = [(path.name, path.stat()) for path in paths if path.is_file() and os.access(path, os.R_OK)]
    except OSError:
        return None
    # Whole seconds, which two mounts of one file system agree on.
    seen = [(name, stat.st_size, int(stat.st_mtime)) for name, stat in stats]
    return FolderView(path=str(folder), digest=hashlib.sha256(json.dumps(seen).encode()).hexdigest())
