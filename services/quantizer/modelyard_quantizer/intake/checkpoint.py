"""Everything that can be learnt of a checkpoint, and refused, before its weights are fetched."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelyard._checkpoint.files import adapter_file, holds_a_model, no_model, required_model_files, tokenizer_files
from modelyard._checkpoint.source import Source
from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import Submission, source_kind
from modelyard._runtime.disk import human_bytes
from modelyard_quantizer.intake.config import read_config
from modelyard_quantizer.intake.lora import Adapter
from modelyard_quantizer.intake.weights import WeightFiles
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.layout import Layout, Purpose
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.sources import Sources


@dataclass(frozen=True)
class Checkpoint:
    purpose: Purpose
    revision: str | None
    # These differ for a multimodal wrapper, where `config` is the text model's.
    saved_config: dict[str, Any]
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

    @property
    def is_unwrapped(self) -> bool:
        return bool(self.config["model_type"] != self.saved_config["model_type"])

    @property
    def bytes_to_convert(self) -> int:
        """The scratch space for unpickled weights, and for those that an adapter changes."""
        return sum(files.bytes_to_convert for files in self.weight_sets) + (self.weights.bytes if self.adapter else 0)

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
        yield from (self.saved_config, self.generation_config, self.adapter and self.adapter.config.model_dump())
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
    *,
    adapter_merged: bool = False,
) -> Checkpoint:
    source = base = sources.open(location, revision, subfolder)
    adapter_weights = None if adapter_merged else adapter_file(source, bool(base_model))
    adapter, notes = Adapter.of(WeightFiles(source, [adapter_weights])) if adapter_weights else None, []
    if adapter and not base_model and holds_a_model(source):
        notes.append("the LoRA adapter was merged into the weights beside it; set adapter_merged if they include it")
    elif adapter:
        base = _open_base(sources, adapter, location, base_model)
        notes.append(f"the LoRA adapter was merged into {base.name}{f' at {base.revision}' if base.revision else ''}")
    elif base_model:
        why = "adapter_merged is set" if adapter_merged else f"{source.name} is not one"
        raise InvalidInput(f"base_model applies only to a LoRA adapter, and {why}", code="no_adapter")
    if "config.json" not in base.files:
        raise no_model(base, "config.json" + (", as adapter_merged says it would" if adapter_merged else ""))
    gets_a_head = bool(adapter and adapter.config.task_type == "SEQ_CLS")
    if gets_a_head and purpose == "generate":
        message = f"{source.name} is not a causal language model: it is an adapter for a sequence classifier"
        raise InvalidInput(message, code="wrong_kind_of_model")
    if adapter and base.read_json("config.json").get("quantization_config"):
        remedy = "set base_model to its unquantized original" + (", or set adapter_merged" if base is source else "")
        message = f"an adapter cannot be merged into the quantized {base.name}; {remedy}"
        raise InvalidInput(message, code="already_quantized")
    saved, config = read_config(base, purpose, gets_a_head=gets_a_head)
    weights = WeightFiles(base, required_model_files(base).weights)
    _check_size([weights, *([adapter.weights] if adapter else [])], sources.settings.max_source_bytes)
    # A trainer's checkpoint folder often leaves the tokenizer in the folder above it.
    root = [sources.open(location, source.revision or revision)] if subfolder and not tokenizer_files(source) else []
    if not (tokenizer_source := next(filter(tokenizer_files, [source, *root, base]), None)):
        raise no_model(source, "tokenizer (tokenizer.json, tokenizer.model, or vocab.json with merges.txt)")
    generation = source.read_json("generation_config.json") or base.read_json("generation_config.json")
    layout = layout_of(config, purpose)
    notes += dict.fromkeys(opened.caveat for opened in (source, base) if opened.caveat)
    return Checkpoint(
        purpose, source.revision, saved, config, generation, layout, weights, adapter, tokenizer_source, notes
    )


def inspect_submission(sources: Sources, wanted: Submission) -> Checkpoint:
    place = wanted.model_repo, wanted.revision, wanted.subfolder
    return inspect_checkpoint(sources, *place, wanted.base_model, adapter_merged=wanted.adapter_merged)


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


def _check_size(weight_sets: list[WeightFiles], limit: int) -> None:
    if (total := sum(files.bytes for files in weight_sets)) > limit:
        message = f"the weights are {human_bytes(total)}, over the limit of {human_bytes(limit)} (max_source_bytes)"
        raise InvalidInput(message, code="too_large")
