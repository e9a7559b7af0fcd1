"""Running a model whose weights stay on disk. Each is read when its layer needs it, and dropped again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from modelyard._runtime.matmul import linear
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.model.experts import EXPERT_NAMES
from modelyard_quantizer.model.meta_model import build_meta_model
from modelyard_quantizer.model.tensors import LazyTensor
from modelyard_quantizer.quantization.device import device
from modelyard_quantizer.quantization.routing import unstack_experts

_WEIGHTS_PER_PRODUCT = 1 << 22
# No weight wants a gradient, so this is added to the embeddings to make autograd follow them.
_TRACKED_ZERO = torch.zeros((), requires_grad=True)

# Stands in for a linear module: its input, and its bias if it has one, give its output.
Projection = Callable[[torch.Tensor, torch.Tensor | None], torch.Tensor]


def load(tensor: LazyTensor) -> torch.Tensor:
    return tensor.load().to(device()).float()


def project(weight: LazyTensor, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """A linear layer that holds only a block of its weight at a time."""
    outputs: torch.Tensor = _BlockwiseProduct.apply(inputs, weight)  # type: ignore[no-untyped-call]
    return outputs if bias is None else outputs + bias


class _BlockwiseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, weight: LazyTensor) -> torch.Tensor:
        ctx.weight = weight
        if weight.size <= _WEIGHTS_PER_PRODUCT:
            return linear(inputs, load(weight))
        outputs = inputs.new_empty((*inputs.shape[:-1], weight.height))
        for start, stop in weight.spans(_WEIGHTS_PER_PRODUCT):
            outputs[..., start:stop] = linear(inputs, weight.rows(start, stop).to(device()).float())
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        total = gradients[0].new_zeros((*gradients[0].shape[:-1], ctx.weight.shape[1]))
        for start, stop in ctx.weight.spans(_WEIGHTS_PER_PRODUCT):
            total += linear(gradients[0][..., start:stop], ctx.weight.rows(start, stop).to(device()).float().T)
        return total, None


class Walk:
    """`tensors` and `projections` replace the model's own, by name. The arithmetic is float32."""

    def __init__(
        self,
        model: Model,
        tensors: Mapping[str, LazyTensor] | None = None,
        projections: Mapping[str, Projection] | None = None,
    ) -> None:
        self.on_linear: Callable[[], None] = lambda: None
        # The names of the weights that have been read.
        self.used: set[str] = set()
        weights = model.layout.convert(model.tensors) | dict(tensors or {})
        weights = {name: replace(each, rows=partial(self._read, name, each)) for name, each in weights.items()}
        weights |= {copy: weights[original] for copy, original in model.layout.ties.items()}
        self.network = build_meta_model(model.config)
        if model.layout.experts:
            unstack_experts(self.network, EXPERT_NAMES[model.config["model_type"]])
        for prefix, module in list(self.network.named_modules()):
            _leave_on_disk(module, f"{prefix}." if prefix else "", weights)
        for name in (*model.layout.linears, *model.layout.kept_linears):
            module = self.network.get_submodule(name)
            if parametrize.type_before_parametrizations(module) is nn.Linear:
                projection = (projections or {}).get(name) or partial(project, weights[f"{name}.weight"])
                module.forward = partial(self._forward, module, projection)
        self._embedding = weights[model.layout.embedding]
        self.network.to(device())

    def _read(self, name: str, tensor: LazyTensor, start: int, stop: int) -> torch.Tensor:
        self.used.add(name)
        return tensor.rows(start, stop)

    def _forward(self, module: nn.Linear, projection: Projection, inputs: torch.Tensor) -> torch.Tensor:
        outputs = projection(inputs, module.bias)
        self.on_linear()
        return outputs

    def logits(self, tokens: torch.Tensor) -> torch.Tensor:
        table = self.network.get_input_embeddings()
        used, places = tokens.unique(return_inverse=True)
        rows = torch.cat([self._embedding.rows(index, index + 1) for index in used.tolist()]).to(device()).float()
        # The table is cut down to the rows in use. Its own forward still runs, because some models scale there.
        table.padding_idx, table.parametrizations.weight[0].load = None, lambda: rows
        with table.register_forward_pre_hook(lambda *_: (places.to(device()),)):
            logits: torch.Tensor = self.network(input_ids=tokens.to(device()), use_cache=False).logits
        return logits

    def logits_at(self, tokens: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        """For each row of `tokens`, the logits at the places in that row of `places`."""
        rows = torch.arange(len(tokens))[:, None]
        with self.network.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0][rows, places]):
            return self.logits(tokens)

    def run_body(self, tokens: torch.Tensor) -> None:
        """Run every layer but the head, whose output would be the largest tensor of all."""
        self.network.get_output_embeddings().forward = lambda hidden: hidden[..., :1]
        self.logits(tokens)

    def logits_for_backward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Only each layer's input is kept. The backward pass runs the layer again."""
        self.network.get_input_embeddings().register_forward_hook(lambda _module, _input, rows: rows + _TRACKED_ZERO)
        for layer in self.network.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.forward = partial(_recomputed, layer.forward)
        return self.logits(tokens)


class _FromDisk(nn.Module):
    def __init__(self, tensor: LazyTensor) -> None:
        super().__init__()
        self.load: Callable[[], torch.Tensor] = partial(load, tensor)

    def forward(self, _placeholder: torch.Tensor) -> torch.Tensor:
        return self.load()

    @contextmanager
    def reading_once(self) -> Iterator[None]:
        """torch's `parametrize.cached` would also hold on to what other threads read meanwhile."""
        read, self.load = self.load, cache(self.load)
        try:
            yield
        finally:
            self.load = read


def _leave_on_disk(module: nn.Module, prefix: str, weights: Mapping[str, LazyTensor]) -> None:
    for name, buffer in list(module.named_buffers(recurse=False)):
        if prefix + name in weights:
            setattr(module, name, weights[prefix + name].load().to(buffer.dtype))
    for name, parameter in list(module.named_parameters(recurse=False)):
        reader = _FromDisk(weights[prefix + name])
        if parameter.ndim == 3:  # Fused experts would else be read again for each expert.
            module.forward = reader.reading_once()(module.forward)
        setattr(module, name, nn.Parameter(torch.empty(0), requires_grad=False))
        parametrize.register_parametrization(module, name, reader, unsafe=True)


def _recomputed(forward: Callable[..., Any], hidden: torch.Tensor, *args: Any, **options: Any) -> Any:
    # The reentrant kind keeps no graph of the first pass, and so none of the inputs that its hooks would hold.
    return checkpoint(lambda tracked: forward(tracked, *args, **options), hidden, use_reentrant=True)
