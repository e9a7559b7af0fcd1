"""Everything that can be learnt of a checkpoint, and refused, before its weights are fetched."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import source_kind
from modelyard._store.disk import human_bytes
from modelyard_quantizer.intake.config import read_config
from modelyard_quantizer.intake.lora import ADAPTER_CONFIG, Adapter
from modelyard_quantizer.intake.tokenizer import tokenizer_files
from modelyard_quantizer.intake.weights import WeightFiles, adapter_weights, model_weights
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.layout import Layout, Purpose
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.sources.base import Source


@dataclass(frozen=True)
class Checkpoint:
    purpose: Purpose
    revision: str | None
    config: dict[str, Any]
    generation_config: dict[str, Any]
    layout: Layout
    weights: WeightFiles
    adapter: Adapter | None
    tokenizer_source: Source
    # They name where it came from, so they stay out of a manifest's summary, which another owner may reuse.
    notes: list[str]

    @property
    def is_quantized(self) -> bool:
        return bool(self.config.get("quantization_config"))

    @property
    def weight_sets(self) -> list[WeightFiles]:
        return [self.weights, self.adapter.weights] if self.adapter else [self.weights]

    def space_to_download(self) -> list[tuple[Path, int]]:
        needs = [(files.source.download_folder, files.bytes_to_download) for files in self.weight_sets]
        return [(folder, count) for folder, count in needs if count]

    def download(self, report: Report) -> None:
        if total := sum(files.bytes_to_download for files in self.weight_sets):
            meter = Meter(report, "download", total)
            for files in self.weight_sets:
                files.download(meter.advance)

    def content(self) -> Iterator[object]:
        """All that decides what the model is, and nothing of where it came from."""
        yield from (self.config, self.generation_config, self.adapter and self.adapter.config.model_dump())
        tokenizer = WeightFiles(self.tokenizer_source, tokenizer_files(self.tokenizer_source))
        for files in (*self.weight_sets, tokenizer):
            for name in files.names:
                yield name, files.source.sha256(name)


def inspect_checkpoint(
    sources: Sources,
    location: str,
    revision: str = "main",
    subfolder: str | None = None,
    base_model: str | None = None,
    purpose: Purpose = "generate",
) -> Checkpoint:
    source = base = sources.open(location, revision, subfolder)
    adapter, notes = _adapter_in(source, base_model), []
    if adapter:
        base = _open_base(sources, adapter, location, base_model)
        notes.append(f"the LoRA adapter was merged into {base.name}{f' at {base.revision}' if base.revision else ''}")
    elif base_model:
        raise InvalidInput(
            f"base_model applies only to a LoRA adapter, and {source.name} is not one", code="no_adapter"
        )
    if "config.json" not in base.files:
        raise _no_model(base, "config.json")
    config = read_config(base, purpose)
    if adapter and config.get("quantization_config"):
        message = f"an adapter cannot be merged into the quantized {base.name}; set base_model to its original"
        raise InvalidInput(message, code="already_quantized")
    if (weights := model_weights(base)) is None:
        raise _no_model(base, "weights (model.safetensors or pytorch_model.bin, whole or in shards with an index)")
    _check_size([weights, *([adapter.weights] if adapter else [])], sources.settings.max_source_bytes)
    # A trainer's checkpoint folder often leaves the tokenizer in the folder above it.
    root = [sources.open(location, source.revision or revision)] if subfolder and not tokenizer_files(source) else []
    if not (tokenizer_source := next(filter(tokenizer_files, [source, *root, base]), None)):
        raise _no_model(source, "tokenizer (tokenizer.json, tokenizer.model, or vocab.json with merges.txt)")
    generation = source.read_json("generation_config.json") or base.read_json("generation_config.json")
    layout = layout_of(config, purpose)
    notes += dict.fromkeys(opened.caveat for opened in (source, base) if opened.caveat)
    return Checkpoint(purpose, source.revision, config, generation, layout, weights, adapter, tokenizer_source, notes)


def _adapter_in(source: Source, base_model: str | None) -> Adapter | None:
    if ADAPTER_CONFIG not in source.files:
        return None
    # A merged model is often saved over its adapter.
    if not base_model and "config.json" in source.files and model_weights(source):
        return None
    if (weights := adapter_weights(source)) is None:
        raise _no_model(source, "adapter_model.safetensors")
    return Adapter.of(weights)


def _open_base(sources: Sources, adapter: Adapter, location: str, base_model: str | None) -> Source:
    if base_model:
        return sources.open(base_model)
    named = adapter.config.base_model_name_or_path
    remedy = "set base_model to the model that it was trained on"
    # Only an admin may name a folder on the server, so an adapter from anywhere else may not name one either.
    is_local = source_kind(location) == "folder"
    if not named or (source_kind(named) == "folder" and not is_local):
        raise InvalidInput(f"{location} is a LoRA adapter that names no usable base; {remedy}", code="no_base_model")
    try:
        if is_local and source_kind(named) == "hub" and Path(named, "config.json").exists():
            return sources.open(f"./{named}")
        return sources.open(named, adapter.config.revision or "main")
    except InvalidInput as error:
        raise InvalidInput(f"the adapter's base is unusable: {error}; {remedy}", code="no_base_model") from None


def _no_model(source: Source, lacking: str) -> InvalidInput:
    if any(name.endswith(".gguf") for name in source.files) and not model_weights(source):
        message = f"{source.name} holds only GGUF weights; submit the safetensors model that they were made from"
        return InvalidInput(message, code="gguf_only")
    configs = [name for name in sorted(source.files) if name.endswith(("/config.json", f"/{ADAPTER_CONFIG}"))]
    folders = ", ".join(name.rpartition("/")[0] for name in configs[:10])
    hint = f"; set subfolder to one of {folders}" if folders else ""
    return InvalidInput(f"{source.name} holds no usable model: it has no {lacking}{hint}", code="no_model")


def _check_size(weight_sets: list[WeightFiles], limit: int) -> None:
    if (total := sum(files.bytes for files in weight_sets)) > limit:
        message = f"the weights are {human_bytes(total)}, over the limit of {human_bytes(limit)} (max_source_bytes)"
        raise InvalidInput(message, code="too_large")
