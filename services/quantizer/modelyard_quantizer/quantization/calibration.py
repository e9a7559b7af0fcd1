"""Calibrated rounding, in one pass over the model.

The batch holds the text twice. One half goes through the original weights and the other through those rounded so
far, so each layer is fitted to give the original's output from the input that it will really get.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from modelyard._domain.errors import InvalidInput
from modelyard._runtime.matmul import linear
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import Keep, Plan
from modelyard_quantizer.quantization.device import fast_dtype
from modelyard_quantizer.quantization.gptq import Curvature, round_with_feedback
from modelyard_quantizer.quantization.grid import Rounded
from modelyard_quantizer.quantization.offload import Walk, load

# A few tokens have activations thousands of times the usual size, and would drown all the others.
_LARGEST_TOKEN = 3.0


@dataclass(frozen=True)
class _Inputs:
    """What is learnt from one input, which several modules may share."""

    source: Callable[[], torch.Tensor | None]
    curvature: Curvature
    # How the drift from the original's input correlates with the input.
    drift: torch.Tensor

    @classmethod
    def of(cls, pair: torch.Tensor, group_size: int, is_routed: bool) -> "_Inputs":
        # An expert gets other tokens from each half, so it has no drift to learn from.
        original, drifted = (pair, pair) if is_routed else pair.flatten(0, -2).chunk(2)
        sizes = drifted.norm(dim=1, keepdim=True)
        if not sizes.isfinite().all():
            raise InvalidInput("the model's activations overflow; submit an earlier checkpoint", code="not_finite")
        weights = (_LARGEST_TOKEN * sizes.median() / sizes).nan_to_num_(nan=1).clamp_(max=1)
        inputs, errors = (drifted * weights).to(fast_dtype()).T, (original - drifted).mul_(weights).to(fast_dtype()).T
        hessian, drift = linear(inputs, inputs).float(), linear(inputs, errors).float()
        return cls(weakref.ref(pair), Curvature.of(hessian, group_size), drift)


@torch.no_grad()
def calibrate(model: Model, plan: Plan, tokens: torch.Tensor, report: Report, keep: Keep) -> None:
    done: set[str] = set()
    experts = set(model.layout.experts)
    last: _Inputs | None = None

    def fit(module: str, weight: torch.Tensor, pair: torch.Tensor) -> Rounded:
        nonlocal last
        if plan[module].bits == 8:
            return plan[module].nearest(weight)
        if last is None or last.source() is not pair:
            last = None  # Frees its matrices before the next are made.
            last = _Inputs.of(pair, plan[module].group_size, module in experts)
        return round_with_feedback(weight + last.curvature.solve(linear(weight, last.drift)), last.curvature, plan[module])

    @torch.autocast("cpu", enabled=False)
    def project(module: str, pair: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        weight = load(model.tensors[f"{module}.weight"])
        if module in experts:
            keep(module, fit(module, weight, pair))
            return _product(pair, weight, bias)
        # Any other layer that sees only some tokens, or an expert that sees none, is left to be rounded to nearest.
        if pair.shape[:-1].numel() != 2 * tokens.numel() or module in done:
            return _product(pair, weight, bias)
        keep(module, rounded := fit(module, weight, pair))
        done.add(module)
        original, drifted = pair.chunk(2)
        return torch.cat((_product(original, weight, bias), _product(drifted, rounded.weight(), bias)))

    walk = Walk(model, projections={module: partial(project, module) for module in plan})
    walk.on_linear = Meter(report, "calibrate", len(model.layout.linears), "layers").advance
    with torch.autocast("cpu", enabled=fast_dtype() == torch.bfloat16):
        walk.run_body(torch.cat((tokens, tokens)))


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    dtype = fast_dtype()
    return linear(inputs.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype))
