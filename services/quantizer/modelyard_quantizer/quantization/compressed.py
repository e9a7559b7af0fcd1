"""Writing a model as a compressed-tensors checkpoint, with only a few blocks of it in memory at once."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.model.tensors import LazyTensor, Shape, TensorWriter
from modelyard_quantizer.parallel import on_all_cores
from modelyard_quantizer.progress import Meter, Report
from modelyard_quantizer.quantization.chat_files import write_json
from modelyard_quantizer.quantization.grid import Grid, Rounded

WEIGHTS_FILE = "model.safetensors"
# transformers finds the experts' grid by a pattern that names them, and can load only one.
_ALL_EXPERTS = r"re:.*\.experts\.\d+\.\w+$"

# The grid of each module that is quantized.
Plan = dict[str, Grid]
# Takes a module that calibration has rounded.
Keep = Callable[[str, Rounded], None]


def write_weights(
    folder: Path, model: Model, plan: Plan, report: Report, calibrate: Callable[[Keep], None] | None = None
) -> None:
    """`calibrate` hands over the modules that it rounds itself. The rest of the plan is rounded to nearest."""
    dtype = model.dtype
    layout: dict[str, tuple[Shape, torch.dtype]] = {}
    for name, tensor in model.tensors.items():
        if grid := plan.get(module := name.removesuffix(".weight")):
            layout |= grid.layout(module, tensor.shape, dtype)
        else:
            layout[model.stored_names.get(name, name)] = (tensor.shape, tensor.dtype)
    remaining = dict(model.tensors)

    with TensorWriter(folder / WEIGHTS_FILE, layout) as out:

        def write_rounded(module: str, rounded: Rounded, start: int = 0) -> None:
            out.write(f"{module}.weight_packed", rounded.packed(), start)
            out.write(f"{module}.weight_scale", rounded.scales.to(dtype), start)

        def keep(module: str, rounded: Rounded) -> None:
            write_rounded(module, rounded)
            del remaining[f"{module}.weight"]

        def write_block(name: str, tensor: LazyTensor, start: int, stop: int) -> None:
            block = tensor.rows(start, stop)
            if grid := plan.get(module := name.removesuffix(".weight")):
                write_rounded(module, grid.nearest(block), start)
            else:
                out.write(model.stored_names.get(name, name), block, start)
            meter.advance(block.numel())

        for module in plan:
            out.write(f"{module}.weight_shape", torch.tensor(model.tensors[f"{module}.weight"].shape))
        if calibrate:
            calibrate(keep)
        total = sum(tensor.size for tensor in remaining.values())
        meter = Meter(report, "quantize" if plan else "copy", total, "weights")
        on_all_cores(
            [partial(write_block, name, tensor, *span) for span in tensor.spans()] for name, tensor in remaining.items()
        )


def write_config(folder: Path, model: Model, plan: Plan, **changes: object) -> None:
    config = {key: value for key, value in model.config.items() if key != "torch_dtype"} | changes
    config |= {"architectures": [model.layout.architecture], "dtype": str(model.dtype).removeprefix("torch.")}
    if plan:
        config["quantization_config"] = _quantization_config(model, plan)
    write_json(folder / "config.json", config)


def _quantization_config(model: Model, plan: Plan) -> dict[str, Any]:
    modules_by_grid: defaultdict[Grid, list[str]] = defaultdict(list)
    experts = set(model.layout.experts)
    for module, grid in plan.items():
        modules_by_grid[grid] += [] if module in experts else [module]
    if experts:
        modules_by_grid[plan[model.layout.experts[0]]].append(_ALL_EXPERTS)
    groups = {
        f"group_{index}": {
            "targets": modules if len(modules_by_grid) > 1 else ["Linear"],
            "format": "pack-quantized",
            "weights": {
                "type": "int",
                "num_bits": grid.bits,
                "symmetric": True,
                "strategy": "group",
                "group_size": grid.group_size,
            },
        }
        for index, (grid, modules) in enumerate(modules_by_grid.items())
    }
    ignored = [module for module in (*model.layout.linears, *model.layout.kept_linears) if module not in plan]
    # An engine that does not rename a module on loading knows it by its stored name.
    renamed = [model.stored_names.get(f"{module}.weight", "").removesuffix(".weight") for module in ignored]
    return {
        "quant_method": "compressed-tensors",
        "quantization_status": "compressed",
        "format": "pack-quantized",
        "config_groups": groups,
        "ignore": [*ignored, *filter(None, renamed)],
    }
