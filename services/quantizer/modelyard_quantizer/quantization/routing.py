"""Running a layer's experts as linear layers, so that each is read, calibrated and weighed like any other."""

from typing import Any

import torch
from torch import nn

from modelyard_quantizer.model.experts import ExpertNames


def unstack_experts(network: Any, names: ExpertNames) -> None:
    """Afterwards its modules have the names that the artifact stores them under."""
    for layer in network.model.layers:
        if hasattr(block := layer.mlp, "experts"):
            block.experts = _Experts(block.experts, names)
            del layer.mlp
            layer.add_module(names.block, block)
            vars(layer)["mlp"] = block  # Its forward still calls it that.


class _Experts(nn.Module):
    def __init__(self, stacked: Any, names: ExpertNames) -> None:
        super().__init__()
        self._names, self._activation = names, stacked.act_fn.forward
        count, outer, inner = stacked.down_proj.shape
        sizes = {names.gate: (outer, inner), names.up: (outer, inner), names.down: (inner, outer)}
        for index in range(count):
            linears = {name: nn.Linear(*size, bias=False, device="meta") for name, size in sizes.items()}
            self.add_module(str(index), nn.ModuleDict(linears))

    def forward(self, hidden: torch.Tensor, chosen: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        total, names = torch.zeros_like(hidden), self._names
        for index in chosen.unique().tolist():
            tokens, ranks = (chosen == index).nonzero(as_tuple=True)
            expert, inputs = getattr(self, str(index)), hidden[tokens]
            outputs = expert[names.down](self._activation(expert[names.gate](inputs)) * expert[names.up](inputs))
            total.index_add_(0, tokens, outputs * shares[tokens, ranks, None])
        return total
