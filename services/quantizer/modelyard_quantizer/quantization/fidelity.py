"""How far the artifact's predictions are from the original's."""

import math
from pathlib import Path

import torch

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.model.tensors import open_tensors
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.grid import PackedWeight
from modelyard_quantizer.quantization.offload import Walk
from modelyard_quantizer.summary import Fidelity

_TOKENS_PER_COMPARISON = 16


@torch.no_grad()
def measure_fidelity(model: Model, artifact: Path, tokens: torch.Tensor, report: Report) -> Fidelity:
    """The quantized weights are read back from the finished file, so that a fault in writing it would show."""
    stored = open_tensors(artifact)
    modules = [name.removesuffix(".weight_packed") for name in stored if name.endswith(".weight_packed")]
    quantized = {f"{module}.weight": PackedWeight.of(stored, module).dequantized() for module in modules}
    meter = Meter(report, "fidelity", 2 * (len(model.layout.linears) + 1), "layers")
    expected = Walk(model, on_linear=meter.advance).logits(tokens)
    return compare(expected, Walk(model, quantized, on_linear=meter.advance).logits(tokens))


def compare(expected: torch.Tensor, actual: torch.Tensor) -> Fidelity:
    divergence, agreements, count = 0.0, 0, expected.shape[:-1].numel()
    chunks = (logits.flatten(0, -2).split(_TOKENS_PER_COMPARISON) for logits in (expected, actual))
    for original, quantized in zip(*chunks, strict=True):
        log_p, log_q = original.log_softmax(1), quantized.log_softmax(1)
        divergence += float((log_p - log_q).mul_(log_p.exp()).sum())
        agreements += int((original.argmax(1) == quantized.argmax(1)).sum())
    if not math.isfinite(divergence):
        raise InvalidInput(
            "the model's outputs overflow to NaN or Inf; submit an earlier checkpoint", code="not_finite"
        )
    return Fidelity(mean_kl=max(0.0, divergence / count), top1_agreement=agreements / count, tokens=count)
