"""The scheme `auto`: find the layers that 4 bits would hurt most, and give them 8.

To second order, an error in a layer's output adds to the KL divergence in proportion to its square, weighted by the
squared gradient of the log-likelihood of tokens drawn from the model itself. One backward pass gives that for all.
The error is what GPTQ would leave, as some layers' inputs let it hide far more than others'.
"""

import re
from collections import defaultdict
from functools import partial

import torch
from torch.nn.functional import cross_entropy

from modelyard._domain.errors import InvalidInput
from modelyard._runtime.matmul import linear
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.compressed import Plan
from modelyard_quantizer.quantization.gptq import Curvature, token_weights
from modelyard_quantizer.quantization.grid import Grid
from modelyard_quantizer.quantization.offload import Walk, load, project

_PROFILE_TOKENS = 2048
# Rounding can carry a leverage past 1.
_LEAST_UNHIDDEN = 0.02
# Each set has one scheme: vLLM fuses it into one matrix, or, for the experts, transformers loads no mixture of schemes.
_SETS = {
    r".*\.experts\.\d+\.\w+$": "experts",
    r"\.[qkv]_proj$": ".qkv",
    r"\.(gate|up)_proj$": ".gate_up",
    r"\.in_proj_(qkv|z)$": ".in_proj_qkvz",
    r"\.in_proj_[ab]$": ".in_proj_ba",
}


def mixed_plan(
    model: Model, modules: list[str], bits: float, group_size: int, tokens: torch.Tensor, report: Report
) -> Plan:
    coarse, fine = Grid(4, group_size), Grid(8, group_size)
    if bits < (least := coarse.bits_per_weight(model.dtype)):
        message = f"bits is {bits:g}, and this model needs at least {least:g} with groups of {group_size}"
        raise InvalidInput(message, code="too_few_bits")
    if bits >= fine.bits_per_weight(model.dtype):
        return dict.fromkeys(modules, fine)
    sizes = {module: model.tensors[f"{module}.weight"].size for module in modules}
    room = (bits - least) / (fine.bits - coarse.bits) * sum(sizes.values())
    harm = profile(model, modules, coarse, tokens, report)
    promoted = choose(harm, sizes, room)
    return {module: fine if module in promoted else coarse for module in modules}


def choose(harm: dict[str, float], sizes: dict[str, int], room: float) -> set[str]:
    """The modules that spare the most harm for their size, up to `room` weights in all."""
    sets: defaultdict[str, list[str]] = defaultdict(list)
    for module in sizes:
        sets[_set_of(module)].append(module)
    chosen: set[str] = set()
    for members in sorted(sets.values(), key=lambda names: -sum(harm[n] for n in names) / sum(sizes[n] for n in names)):
        if (size := sum(sizes[module] for module in members)) <= room:
            chosen.update(members)
            room -= size
    return chosen


def _set_of(module: str) -> str:
    for pattern, name in _SETS.items():
        module = re.sub(pattern, name, module)
    return module


def profile(model: Model, modules: list[str], grid: Grid, tokens: torch.Tensor, report: Report) -> dict[str, float]:
    harm = dict.fromkeys(modules, 0.0)

    def weigh(module: str, inputs: torch.Tensor, gradient: torch.Tensor) -> None:
        weight = load(model.tensors[f"{module}.weight"])
        inputs, gradient = inputs.flatten(0, -2), gradient.flatten(0, -2)
        curvature = Curvature.of(weighted := inputs * token_weights(inputs), grid.group_size)
        errors = linear(inputs, curvature.residue(grid.nearest(weight).weight().sub_(weight)))
        # Each token's error is taken as it would be, had the fit not seen that token.
        unseen = errors.div_((1 - curvature.leverage(weighted)).clamp_(min=_LEAST_UNHIDDEN))
        harm[module] += float(unseen.mul_(gradient).square_().sum())
        meter.advance()

    def watched(module: str, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        outputs = project(model.tensors[f"{module}.weight"], inputs, bias)
        if outputs.requires_grad:
            outputs.register_hook(partial(weigh, module, inputs.detach()))
        return outputs

    meter = Meter(report, "profile", len(modules), "layers")
    sample = tokens[:: max(1, tokens.numel() // _PROFILE_TOKENS)]
    walk = Walk(model, projections={module: partial(watched, module) for module in modules})
    logits = walk.logits_for_backward(sample).flatten(0, -2)
    generator = torch.Generator().manual_seed(0)
    chances = logits.detach().softmax(1).nan_to_num_(nan=1).cpu()
    drawn = torch.multinomial(chances, 1, generator=generator)[:, 0].to(logits.device)
    del chances
    cross_entropy(logits, drawn, reduction="sum").backward()
    return harm
