"""Small artifacts for the store tests."""

from pathlib import Path

from modelyard._domain.artifact_files import MANIFEST_NAME
from modelyard._runtime.disk import Reserve
from modelyard._store import ArtifactStore
from modelyard._store.cache import ModelCache
from modelyard._store.manifest import Manifest, StoredFile

FILES = {"config.json": b"{}", "model.safetensors": b"weights" * 1000, "extra/a b+é.txt": b"nested", "empty": b""}


def cache_in(home: Path) -> ModelCache:
    return ModelCache(home / "cache", Reserve(home, 0))


def write(folder: Path, files: dict[str, bytes]) -> Manifest:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return Manifest(engine="llama.cpp", files=[StoredFile.of(folder, name) for name in files])


def put(store: ArtifactStore, prefix: str, folder: Path, files: dict[str, bytes] = FILES) -> Manifest:
    manifest = write(folder, files)
    store.upload(prefix, folder, manifest)
    return manifest


def read(folder: Path) -> dict[str, bytes]:
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST_NAME]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
