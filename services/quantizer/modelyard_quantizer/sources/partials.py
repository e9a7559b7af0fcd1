"""Half-downloaded files that a killed job leaves in the hub cache, and that the hub's client never uses again."""

import fcntl
import re
from contextlib import suppress
from pathlib import Path

_LIST = "hub-repos"
# Older clients do resume theirs, which have no random part.
_PARTIAL = re.compile(r"(\w+)\.[0-9a-f]{8}\.incomplete")


def expect_partials(scratch: Path, cached_repo: Path) -> None:
    """Leave word for whoever removes the scratch folder, or prunes the cache."""
    with (scratch / _LIST).open("a", encoding="utf-8") as listed:
        listed.write(f"{cached_repo}\n")


def _repos_of(scratch: Path) -> list[Path]:
    with suppress(OSError):
        return [Path(line) for line in (scratch / _LIST).read_text(encoding="utf-8").splitlines()]
    return []


def repos_in_use(scratch_folders: Path) -> list[Path]:
    return [repo for scratch in scratch_folders.glob("*") for repo in _repos_of(scratch)]


def remove_partials_of(scratch: Path) -> None:
    for repo in _repos_of(scratch):
        remove_partials(repo)


def remove_partials(cached_repo: Path) -> None:
    """A download holds its blob's lock throughout, so a partial file whose lock is free has no writer."""
    for path in cached_repo.glob("blobs/*.incomplete"):
        if name := _PARTIAL.fullmatch(path.name):
            lock = cached_repo.parent / ".locks" / cached_repo.name / f"{name[1]}.lock"
            with suppress(OSError), lock.open("rb") as opened:
                fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
