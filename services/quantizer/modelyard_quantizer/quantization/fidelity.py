"""How far the artifact's predictions are from the original's, and how good the original's are."""

import math
from collections.abc import Mapping

import torch
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.model import some_of
from modelyard_quantizer.model.tensors import LazyTensor
from modelyard_quantizer.quantization.grid import PackedWeight
from modelyard_quantizer.quantization.offload import Walk
from modelyard_quantizer.summary import Fidelity

_TOKENS_PER_COMPARISON = 16


def dequantized(stored: Mapping[str, LazyTensor]) -> dict[str, LazyTensor]:
    modules = [name.removesuffix(".weight_packed") for name in stored if name.endswith(".weight_packed")]
    return {f"{module}.weight": PackedWeight.of(stored, module).dequantized() for module in modules}


def bits_per_byte(logits: torch.Tensor, tokens: torch.Tensor, tokenizer: Tokenizer) -> float:
    """A model's loss on a text, in a unit that is the same for every tokenizer."""
    predicted = tokens[:, 1:]
    windows = zip(logits, predicted.to(logits.device), strict=True)
    nats = sum(float(cross_entropy(rows[:-1], wanted, reduction="sum")) for rows, wanted in windows)
    if not math.isfinite(nats):
        raise overflow()
    text = "".join(tokenizer.decode_batch(predicted.tolist(), skip_special_tokens=False))
    return round(nats / math.log(2) / max(len(text.encode()), 1), 3)


def require_used(artifact: Walk, quantized: list[str]) -> None:
    if artifact.used.isdisjoint(quantized):
        message = (
            f"text passes through none of the quantized weights ({some_of(quantized)}), "
            "so their loss cannot be measured; use the scheme none"
        )
        raise InvalidInput(message, code="gate_unmeasurable")


def overflow() -> InvalidInput:
    return InvalidInput("the model's outputs overflow to NaN or Inf; submit an earlier checkpoint", code="not_finite")


def compare(expected: torch.Tensor, actual: torch.Tensor) -> Fidelity:
    divergence, agreements, count = 0.0, 0, expected.shape[:-1].numel()
    chunks = (logits.flatten(0, -2).split(_TOKENS_PER_COMPARISON) for logits in (expected, actual))
    for original, quantized in zip(*chunks, strict=True):
        log_p, log_q = original.log_softmax(1), quantized.log_softmax(1)
        divergence += float((log_p - log_q).mul_(log_p.exp()).sum())
        # numpy finds the largest many times faster.
        agreements += int((original.numpy(force=True).argmax(1) == quantized.numpy(force=True).argmax(1)).sum())
    if not math.isfinite(divergence):
        raise overflow()
    return Fidelity(mean_kl=max(0.0, divergence / count), top1_agreement=agreements / count, tokens=count)
