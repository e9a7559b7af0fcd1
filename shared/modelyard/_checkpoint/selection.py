"""The files of a local folder that the quantizer's intake would read, and no others."""

import os
from pathlib import Path, PurePosixPath

from modelyard._checkpoint.files import (
    ADAPTER_CONFIG,
    adapter_file,
    holds_a_model,
    no_model,
    required_model_files,
    tokenizer_files,
)
from modelyard._checkpoint.folder import FolderSource
from modelyard._checkpoint.source import Source


def files_to_send(
    folder: Path, subfolder: str | None = None, *, has_base_model: bool = False, adapter_merged: bool = False
) -> dict[str, Path]:
    """By their names inside `folder`. What intake would refuse for a missing file is refused here."""
    inner = PurePosixPath(subfolder or ".")
    source = FolderSource(folder / inner)
    names = [*tokenizer_files(source), *_present(source, "config.json", "generation_config.json")]
    if adapter := None if adapter_merged else adapter_file(source, has_base_model):
        names += [ADAPTER_CONFIG, adapter]
    elif "config.json" not in source.files:
        raise no_model(source, "config.json")
    if not adapter or (not has_base_model and holds_a_model(source)):
        weights, listing = required_model_files(source)
        names += [*weights, *([listing] if listing else [])]
    files = {str(inner / name): source.fetch(name) for name in names}
    if inner.parts and not tokenizer_files(source) and (outer := tokenizer_files(root := FolderSource(folder))):
        files |= {name: root.fetch(name) for name in (*outer, *_present(root, "config.json"))}
    return files


def local_base(folder: Path) -> Path | None:
    """The folder on this machine that an adapter would be merged into, where it names one and brings no weights."""
    source = FolderSource(folder)
    if not adapter_file(source, has_base_model=False) or holds_a_model(source):
        return None
    named = source.read_json(ADAPTER_CONFIG).get("base_model_name_or_path")
    is_local = named and isinstance(named, str) and os.path.isfile(os.path.expanduser(f"{named}/config.json"))
    return Path(str(named)).expanduser().absolute() if is_local else None


def _present(source: Source, *names: str) -> list[str]:
    return [name for name in names if name in source.files]
