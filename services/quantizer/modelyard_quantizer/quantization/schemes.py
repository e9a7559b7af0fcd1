"""Which modules a scheme quantizes, and how large the result will be."""

import math

from modelyard._domain.submission import Quantization
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.model import Model, some_of
from modelyard_quantizer.model.experts import EXPERT_NAMES
from modelyard_quantizer.quantization.compressed import Plan


def why_unquantized(checkpoint: Checkpoint, options: Quantization) -> str | None:
    """Why no layer will be quantized, where the config alone shows that."""
    layout, size = checkpoint.layout, options.group_size
    if options.scheme == "none":
        return "the scheme is none"
    if checkpoint.is_quantized:
        return "the model is quantized already"
    if all(layout.shapes[f"{module}.weight"][1] % size for module in layout.linears):
        return f"{layout.architecture} has no linear layers that can be quantized in groups of {size}"
    return None


def quantizable_modules(model: Model, options: Quantization) -> tuple[list[str], list[str]]:
    """The modules, and notes on what is left unquantized."""
    if options.scheme == "none":
        return [], []
    linears = [module for module in model.layout.linears if f"{module}.weight" not in model.stored_names]
    if model.opaque or not linears:
        reason = model.opaque or f"{model.layout.architecture} has no linear layers that the format can quantize"
        return [], [f"the model was stored as it is, because {reason}"]
    size = options.group_size
    odd = [module for module in linears if model.layout.shapes[f"{module}.weight"][1] % size]
    if not set(odd).isdisjoint(model.layout.experts):
        return [], [f"the model was stored as it is, because {size} does not divide the width of its experts"]
    notes = [f"{len(odd)} layers stay unquantized, because {size} does not divide their width: {some_of(odd)}"]
    return [module for module in linears if module not in odd], notes if odd else []


def mean_bits(model: Model, plan: Plan) -> float:
    """The mean over the quantized weights, scales included."""
    dtype, sizes = model.dtype, {module: model.tensors[f"{module}.weight"].size for module in plan}
    return sum(sizes[module] * grid.bits_per_weight(dtype) for module, grid in plan.items()) / sum(sizes.values())


def quantized_share(model: Model, plan: Plan) -> float:
    """Of the language model's linear weights, its experts included and its head left out."""
    layout = model.layout
    sizes = {f"{module}.weight": math.prod(layout.shapes[f"{module}.weight"]) for module in layout.linears}
    sizes |= {name: math.prod(shape) for name, shape in layout.shapes.items() if len(shape) == 3 and "expert" in name}
    # A checkpoint that arrives quantized has a scale for each such weight.
    scaled = {name.removesuffix("_scale") for name in model.tensors if name.endswith(".weight_scale")}
    quantized = scaled | {f"{module}.weight" for module in plan}
    return round(sum(size for name, size in sizes.items() if name in quantized) / max(1, sum(sizes.values())), 4)


def estimated_bytes(checkpoint: Checkpoint, options: Quantization) -> int:
    """The size of the artifact's safetensors, from the config and the listing alone."""
    names = EXPERT_NAMES.get(checkpoint.config["model_type"])
    layout = names.layout(checkpoint.layout) if names else checkpoint.layout
    if checkpoint.is_quantized:
        return checkpoint.weights.bytes
    width = 4 if checkpoint.weights.bytes >= 4 * layout.parameters else 2
    shapes = [layout.shapes[f"{module}.weight"] for module in layout.linears if options.scheme != "none"]
    if any(layout.shapes[f"{module}.weight"][1] % options.group_size for module in layout.experts):
        shapes = []
    quantized = sum(math.prod(shape) for shape in shapes if shape[1] % options.group_size == 0)
    bits = options.bits or (4 if options.scheme == "w4" else 8) + width * 8 / options.group_size
    return round(quantized * bits / 8) + (layout.parameters - quantized) * width
