"""Float32 matrix products on a CPU, for the services that have torch.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which torch also has, is twice as fast
there, at the same precision. With only AVX2 it is a little slower.
"""

from types import MethodType

import torch
from torch import nn

_USES_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# With fewer, the time goes to reading the weights, and oneDNN would also rearrange them.
_FEWEST_ROWS = 16


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`torch.nn.functional.linear`."""
    is_tracked = torch.is_grad_enabled() and (inputs.requires_grad or weight.requires_grad)
    is_float32_on_cpu = inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32
    if _USES_ONEDNN and is_float32_on_cpu and not is_tracked and inputs.shape[:-1].numel() >= _FEWEST_ROWS:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return outputs
    return nn.functional.linear(inputs, weight, bias)


def speed_up_linears(model: nn.Module) -> None:
    """Those that a library has given a `forward` of their own are left alone."""
    if not _USES_ONEDNN:
        return
    for module in model.modules():
        if type(module) is nn.Linear and "forward" not in vars(module):
            module.forward = MethodType(_forward, module)  # type: ignore[method-assign]


def _forward(module: nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    return linear(inputs, module.weight, module.bias)
