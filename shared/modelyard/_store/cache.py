"""This machine's copies of artifacts that are stored elsewhere."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._domain.errors import Unavailable
from modelyard._runtime.disk import Reserve, flush, locked
from modelyard._store.manifest import Manifest

log = structlog.get_logger()

# Fills a folder, and calls back after each piece that it writes.
Download = Callable[[Path, Callable[[int], None]], None]


class ModelCache:
    def __init__(self, root: Path, reserve: Reserve) -> None:
        self._root = root
        self._reserve = reserve

    def get(self, prefix: str, manifest: Manifest, download: Download, uri: str) -> Path:
        """The cached folder, filled by `download` unless it already holds exactly this artifact, undamaged."""
        folder = self._folder(prefix)
        marker, wanted = folder / MANIFEST_NAME, manifest.encoded()
        folder.mkdir(parents=True, exist_ok=True)
        # A model server and its twin may ask at the same time; the second waits and downloads nothing.
        with locked(folder, wait=True):
            if marker.exists() and marker.read_bytes() == wanted:
                try:
                    manifest.verify(folder, str(folder))
                    return folder
                except Unavailable as error:
                    log.warning("replacing the cached copy", error=error.message)
            _empty(folder)
            try:
                self._fill(folder, manifest, download, uri)
                marker.write_bytes(wanted)
            except Exception:
                _empty(folder)  # Half a download would keep a full disk full.
                raise
        return folder

    def _fill(self, folder: Path, manifest: Manifest, download: Download, uri: str) -> None:
        self._reserve.require_room([(folder, manifest.total_bytes)])
        for file in manifest.files:
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
        download(folder, lambda _: self._reserve.require_intact(folder))
        manifest.verify(folder, uri)
        for file in manifest.files:
            flush(folder / file.name)

    def _folder(self, prefix: str) -> Path:
        """A home serves one installation, so the last part of a prefix is enough."""
        return self._root / prefix.rpartition("/")[2]

    def drop(self, prefix: str) -> None:
        folder = self._folder(prefix)
        with suppress(FileNotFoundError):
            (folder / MANIFEST_NAME).unlink(missing_ok=True)
            shutil.rmtree(folder)
            log.info("cleared the cached copy", prefix=prefix)


def _empty(folder: Path) -> None:
    (folder / MANIFEST_NAME).unlink(missing_ok=True)
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
