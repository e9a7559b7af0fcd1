"""Calibrated rounding, in one pass over the model.

The batch holds the text twice. One half goes through the original weights and the other through those rounded so
far, so each layer is fitted to give the original's output from the input that it will really get.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from modelyard._runtime.matmul import linear
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import Keep, Plan
from modelyard_quantizer.quantization.device import fast_dtype
from modelyard_quantizer.quantization.gptq import Curvature, correlation, round_with_feedback, token_weights
from modelyard_quantizer.quantization.grid import Rounded
from modelyard_quantizer.quantization.offload import Walk, load

# In these, a block's last projection is added as it is to what the block's norm was given: the residual stream.
_PRE_NORM = ("llama", "mistral", "mixtral", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3")
_NORM_OF = {"self_attn.o_proj": "input_layernorm", "mlp.down_proj": "post_attention_layernorm"}
# Such a projection also makes up for this much of the stream's drift. More would fit the calibration text too well.
_STREAM_CORRECTION = 0.7


@dataclass(frozen=True)
class _Inputs:
    """What is learnt from one input, which several modules may share."""

    source: Callable[[], torch.Tensor | None]
    weights: torch.Tensor
    weighted: torch.Tensor
    curvature: Curvature
    # How the input correlates with its drift from the original's.
    drift: torch.Tensor

    @classmethod
    def of(cls, pair: torch.Tensor, group_size: int, is_routed: bool) -> "_Inputs":
        # An expert gets other tokens from each half, so it has no drift to learn from.
        original, drifted = (pair, pair) if is_routed else pair.flatten(0, -2).chunk(2)
        weights = token_weights(drifted)
        weighted = (drifted * weights).to(fast_dtype())
        drift = correlation(weighted, (original - drifted).mul_(weights))
        return cls(weakref.ref(pair), weights, weighted, Curvature.of(weighted, group_size), drift)

    def corrected(self, weight: torch.Tensor, stream: torch.Tensor | None) -> torch.Tensor:
        """The weight that gives the original's output from these inputs, by least squares."""
        shortfall = linear(weight, self.drift)
        if stream is not None:
            original, drifted = stream.flatten(0, -2).chunk(2)
            shortfall += _STREAM_CORRECTION * correlation((original - drifted).mul_(self.weights), self.weighted)
        return weight + self.curvature.solve(shortfall)


@torch.no_grad()
def calibrate(model: Model, plan: Plan, tokens: torch.Tensor, report: Report, keep: Keep) -> None:
    done: set[str] = set()
    experts = set(model.layout.experts)
    streams: dict[str, torch.Tensor] = {}
    last: _Inputs | None = None

    def fit(module: str, weight: torch.Tensor, pair: torch.Tensor) -> Rounded:
        nonlocal last
        if last is None or last.source() is not pair:
            last = None  # Frees its matrices before the next are made.
            last = _Inputs.of(pair, plan[module].group_size, module in experts)
        wanted, grid = last.corrected(weight, streams.pop(module, None)), plan[module]
        return grid.nearest(wanted) if grid.bits == 8 else round_with_feedback(wanted, last.curvature, grid)

    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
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
    if model.config["model_type"] in _PRE_NORM:
        _keep_streams(walk, plan, streams)
    walk.on_linear = Meter(report, "calibrate", len(model.layout.linears), "layers").advance
    with torch.autocast("cpu", enabled=fast_dtype() == torch.bfloat16):
        walk.run_body(torch.cat((tokens, tokens)))


def _keep_streams(walk: Walk, plan: Plan, streams: dict[str, torch.Tensor]) -> None:
    """As the model runs, `streams` gets what each projection's output is about to be added to."""
    for module in plan:
        layer, block, projection = module.rsplit(".", 2)
        if norm := _NORM_OF.get(f"{block}.{projection}"):
            walk.network.get_submodule(f"{layer}.{norm}").register_forward_pre_hook(
                lambda _, given, module=module: streams.update({module: given[0]})
            )


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    dtype = fast_dtype()
    return linear(inputs.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype))
