"""Artifacts in a folder on this machine."""

import os
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import structlog

from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.errors import NotFound
from modelyard._runtime.disk import READ_BYTES, Reserve, disk_faults, flush, open_stored
from modelyard._store.manifest import Manifest

log = structlog.get_logger()

_PIECE_BYTES = 16 * 2**20


class FolderStore:
    def __init__(self, root: Path, reserve: Reserve, before_change: Callable[[], None]) -> None:
        self._root = root
        self._reserve = reserve
        self._before_change = before_change

    def uri(self, prefix: str) -> str:
        return f"{(self._root / prefix).as_uri()}/"

    def upload(
        self, prefix: str, folder: Path, manifest: Manifest, on_bytes: Callable[[int], None] | None = None
    ) -> None:
        with self._replacing(prefix, manifest) as target:
            self._fill(target, folder, manifest, on_bytes)
            manifest.require_sizes(manifest.sizes_in(target), self.uri(prefix))

    def copy(self, source: str, prefix: str, manifest: Manifest) -> None:
        with self._replacing(prefix, manifest) as target:
            self._fill(target, self._root / source, manifest)
            manifest.verify(target, self.uri(source))

    def manifest(self, prefix: str, sha256: str | None = None) -> Manifest | None:
        with disk_faults(), suppress(FileNotFoundError):
            return Manifest.parse((self._root / prefix / MANIFEST_NAME).read_bytes(), self.uri(prefix), sha256)
        return None

    def fetch(self, prefix: str, manifest_sha256: str | None = None) -> Path:
        if (manifest := self.manifest(prefix, manifest_sha256)) is None:
            raise NotFound(f"there is no complete artifact at {self.uri(prefix)}", code="artifact_missing")
        with disk_faults():
            manifest.verify(self._root / prefix, self.uri(prefix))
        return self._root / prefix

    def read(self, prefix: str, name: str, start: int = 0) -> Generator[bytes, None, None]:
        with disk_faults(), open_stored(self._root, f"{prefix}/{name}") as file:
            file.seek(start)
            yield from iter(partial(file.read, READ_BYTES), b"")

    def evict(self, prefix: str) -> None:
        """Nothing is cached: `fetch` gives the stored folder itself."""

    def delete(self, prefix: str) -> None:
        target = self._root / prefix
        files = [path for path in target.rglob("*") if not path.is_dir()]
        with disk_faults():
            # The manifest goes first, so that an interrupted delete never looks whole.
            for path in sorted(files, key=lambda path: path.name != MANIFEST_NAME):
                self._before_change()
                path.unlink(missing_ok=True)
                log.info("deleted", key=str(path.relative_to(self._root)))
            self._before_change()
            with suppress(FileNotFoundError):
                shutil.rmtree(target)

    def prefixes(self, parent: str = "") -> list[str]:
        return sorted(parent + path.name for path in (self._root / parent).glob("*") if path.is_dir())

    @contextmanager
    def _replacing(self, prefix: str, manifest: Manifest) -> Iterator[Path]:
        """The block fills the folder, and the manifest follows."""
        self.delete(prefix)
        target = self._root / prefix
        draft = target / f"{MANIFEST_NAME}.part"
        try:
            with disk_faults():
                target.mkdir(parents=True)
                yield target
                self._before_change()
                draft.write_bytes(manifest.encoded())
                flush(draft)
                self._before_change()
                draft.rename(target / MANIFEST_NAME)
                flush(target)
        except Exception:
            # Half a copy would keep a full disk full, and the next attempt from starting.
            self._before_change()
            shutil.rmtree(target, ignore_errors=True)
            raise

    def _fill(
        self, target: Path, folder: Path, manifest: Manifest, on_bytes: Callable[[int], None] | None = None
    ) -> None:
        for file in manifest.files:
            self._before_change()
            self._link_or_copy(folder / file.name, target / file.name)
            if on_bytes:
                on_bytes(file.bytes)

    def _link_or_copy(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source.resolve(), target)
        except OSError:
            self._reserve.require_room([(target, source.stat().st_size)])
            self._before_change()
            with source.open("rb") as original, target.open("xb") as copy:
                while piece := original.read(_PIECE_BYTES):
                    self._before_change()
                    self._reserve.require_intact(target)
                    copy.write(piece)
        flush(target)
