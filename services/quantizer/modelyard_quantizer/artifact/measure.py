"""Running the original and the artifact: for the fidelity verdict, and for the reference that a server is held to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from modelyard._domain.errors import InvalidInput
from modelyard._domain.reference import REFERENCE_FILE, TOP_TOKENS, Chat, Position, Reference
from modelyard_quantizer.artifact.chats import tokenized_chats
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.intake.tokenizer import Vocabulary
from modelyard_quantizer.llamacpp.repack import packing_obstacle
from modelyard_quantizer.model.tensors import LazyTensor, open_tensors
from modelyard_quantizer.parallel import Work, side_by_side
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import WEIGHTS_FILE
from modelyard_quantizer.quantization.device import is_gpu_fault
from modelyard_quantizer.quantization.fidelity import bits_per_byte, compare, dequantized, overflow, require_used
from modelyard_quantizer.quantization.offload import Walk
from modelyard_quantizer.quantization.windows import Windows
from modelyard_quantizer.summary import Summary

_UNCHECKED = "its server's probabilities cannot be compared with the original's, because {}"
_LEAST_SPREAD = 8

# For each chat, the likeliest tokens after each of a few lengths.
_Predictions = list[dict[int, dict[int, float]]]


@dataclass
class _Pass:
    """One model over the prose and the chats."""

    walk: Walk
    label: str
    linears: int
    tokens: torch.Tensor
    chats: list[Chat]
    logits: torch.Tensor = field(init=False)
    predictions: _Predictions = field(init=False)

    @torch.no_grad()
    def run(self, report: Report) -> None:
        self.walk.on_linear = Meter(report, self.label, 2 * (self.linears + 1), "layers").advance
        self.logits = self.walk.logits(self.tokens)
        self.predictions = _predict(self.walk, self.chats)


def measure(
    checkpoint: Checkpoint,
    model: Model,
    vocabulary: Vocabulary,
    folder: Path,
    summary: Summary,
    report: Report,
    meanwhile: Work,
) -> None:
    """Add the reference to `folder`, and to `summary` the loss on prose, and the fidelity if anything was quantized."""
    tokenizer = vocabulary.whole_tokenizer()
    chats = tokenized_chats(checkpoint, tokenizer, model.layout.vocabulary_size, folder.parent)
    tokens = Windows(tokenizer, model.layout.context_tokens).for_fidelity()
    label = "reference" if summary.scheme == "none" else "fidelity"

    def pass_of(tensors: Mapping[str, LazyTensor]) -> _Pass:
        return _Pass(Walk(model, tensors), label, len(model.layout.linears), tokens, chats)

    def record(original: _Pass, artifact: _Pass) -> None:
        summary.bits_per_byte = bits_per_byte(original.logits, tokens, tokenizer)
        _add_positions(chats, original.predictions, artifact.predictions)

    def run_unchanged() -> None:
        (only := pass_of(dequantized(model.tensors))).run(report)
        record(only, only)

    if summary.scheme != "none":
        # They are read back from the finished file, so that a fault in writing it would show.
        quantized = dequantized(open_tensors(folder / WEIGHTS_FILE))
        original, artifact = pass_of({}), pass_of(quantized)
        side_by_side(report, artifact.run, original.run, meanwhile)
        record(original, artifact)
        require_used(artifact.walk, list(quantized))
        summary.fidelity = compare(original.logits, artifact.logits)
    else:
        meanwhile(report)
        if reason := packing_obstacle(model.config) or _why_it_fails(run_unchanged):
            summary.notes.append(_UNCHECKED.format(reason))
    (folder / REFERENCE_FILE).write_text(
        Reference(chats=chats, scheme=summary.scheme).model_dump_json(), encoding="utf-8"
    )


def _why_it_fails(run: Callable[[], None]) -> str | None:
    """That is no reason to refuse weights that are only being copied."""
    try:
        run()
    except (InvalidInput, MemoryError, OSError):
        raise
    except Exception as error:  # transformers has hundreds of architectures, and a few reach into their weights.
        if is_gpu_fault(error):
            raise
        return f"it cannot be run a layer at a time ({type(error).__name__}: {str(error)[:200]})"
    return None


def _predict(walk: Walk, chats: list[Chat]) -> _Predictions:
    # No token sees what follows it, so the padding needs no mask.
    tokens = pad_sequence([torch.tensor(chat.token_ids) for chat in chats], batch_first=True)
    lengths = [_lengths(chat) for chat in chats]
    logits = walk.logits_at(tokens, torch.tensor(lengths) - 1)
    return [dict(zip(each, map(_likeliest, rows), strict=True)) for each, rows in zip(lengths, logits, strict=True)]


def _lengths(chat: Chat) -> list[int]:
    """At the prompt's end, and in the middle and at the end of the reply."""
    last = len(chat.token_ids)
    first = max(1, min(len(chat.prompt_ids or chat.token_ids), last - _LEAST_SPREAD))
    return [first, (first + last) // 2, last]


def _likeliest(logits: torch.Tensor) -> dict[int, float]:
    values, ids = logits.log_softmax(0).topk(min(TOP_TOKENS, len(logits)))
    if not values.isfinite().all():
        raise overflow()
    return {index: round(value, 4) for index, value in zip(ids.tolist(), values.tolist(), strict=True)}


def _add_positions(chats: list[Chat], original: _Predictions, artifact: _Predictions) -> None:
    for chat, before, after in zip(chats, original, artifact, strict=True):
        chat.positions = [Position(length=n, logprobs=before[n], artifact_logprobs=after[n]) for n in before]
