"""Checks and damages stored files, without the store's own code."""

import hashlib
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlparse


def folder_of(record) -> Path:
    return Path(unquote(urlparse(record.artifact.uri).path))


def assert_intact(record):
    folder = folder_of(record)
    manifest = (folder / "manifest.json").read_bytes()
    assert hashlib.sha256(manifest).hexdigest() == record.artifact.manifest_sha256, f"{record.id} has another manifest"
    for file in json.loads(manifest)["files"]:
        found = hashlib.sha256((folder / file["name"]).read_bytes()).hexdigest()
        assert found == file["sha256"], f"{record.id} is {record.status} with a damaged {file['name']}"


def damage(record, how: str):
    """In place, as a failing disk would, so that whatever is linked to the file has it too."""
    folder = folder_of(record)
    weights, manifest = folder / "model.gguf", folder / "manifest.json"
    intact = weights.read_bytes()
    zeroed = intact[:-8192] + bytes(4096) + intact[-4096:]  # It still loads, and gives other replies.
    match how:
        case "zeroed weights":
            _overwrite(weights, zeroed)
        case "truncated weights":
            os.truncate(weights, len(intact) // 2)
        case "deleted tokenizer":
            (folder / "tokenizer.json").unlink()
        case "garbled manifest":
            os.truncate(manifest, 100)
        case "swapped weights":  # With a manifest to match.
            _overwrite(weights, zeroed)
            old, new = (hashlib.sha256(data).hexdigest().encode() for data in (intact, zeroed))
            _overwrite(manifest, manifest.read_bytes().replace(old, new))


def _overwrite(path: Path, data: bytes):
    """It needs no room, as the disk may be full."""
    with path.open("r+b") as file:
        file.write(data)
