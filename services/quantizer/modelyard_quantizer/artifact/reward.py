"""A reward model, validated and rewritten as safetensors. It is not quantized."""

from dataclasses import dataclass
from pathlib import Path

from modelyard._domain.errors import InvalidInput
from modelyard._store.manifest import Manifest
from modelyard_quantizer.artifact.build import manifest_of
from modelyard_quantizer.intake.checkpoint import inspect_checkpoint
from modelyard_quantizer.intake.load import load_model
from modelyard_quantizer.intake.tokenizer import read_vocabulary
from modelyard_quantizer.progress import Report
from modelyard_quantizer.quantization.chat_files import drop_tokens_without_rows, write_tokenizer
from modelyard_quantizer.quantization.compressed import write_config, write_weights
from modelyard_quantizer.sources import Sources


@dataclass(frozen=True)
class Reward:
    folder: Path
    manifest: Manifest
    serving_bytes: int
    notes: list[str]


def build_reward(sources: Sources, location: str, report: Report) -> Reward:
    try:
        return _build(sources, location, lambda label, *figures: report(f"{label} reward model", *figures))
    except InvalidInput as error:
        raise InvalidInput(f"reward_repo: {error}", code=error.code) from None


def _build(sources: Sources, location: str, report: Report) -> Reward:
    checkpoint = inspect_checkpoint(sources, location, purpose="classify")
    vocabulary = read_vocabulary(checkpoint.tokenizer_source, checkpoint.saved_config, sources.scratch)
    made = (sources.scratch, checkpoint.weights.bytes + checkpoint.bytes_to_convert)
    sources.reserve.require_room([*checkpoint.space_to_download(), made])
    checkpoint.download(report)
    model = load_model(checkpoint, sources.scratch)
    notes = [*checkpoint.notes, *model.notes, *drop_tokens_without_rows(vocabulary, model.layout.vocabulary_size)]
    folder = sources.scratch / "reward"
    folder.mkdir()
    write_tokenizer(folder, vocabulary)
    write_weights(folder, model, {}, report)
    write_config(folder, model, {})
    details: dict[str, object] = {"architecture": model.layout.architecture, "revision": checkpoint.revision}
    return Reward(folder, manifest_of(folder, "transformers", details), 4 * model.layout.parameters, notes)
