"""What a config says that a model is made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from modelyard_quantizer.model.families import Decoder
from modelyard_quantizer.model.tensors import LazyTensor, Shape

Purpose = Literal["generate", "classify"]


@dataclass(frozen=True)
class Layout:
    architecture: str
    shapes: dict[str, Shape]
    # Each tensor that is another one under a second name, with that other's name.
    ties: dict[str, str]
    # The modules that may be quantized, and the linear ones that may not, such as the head.
    linears: list[str]
    kept_linears: list[str]
    embedding: str
    context_tokens: int | None
    kv_values_per_token: int | None
    # The name in the model of a tensor in a checkpoint, and whether loading also fuses or splits that tensor.
    locate: Callable[[str], tuple[str, bool]]
    # The tensors as the model holds them, with those fused or split.
    convert: Callable[[dict[str, LazyTensor]], dict[str, LazyTensor]] = dict
    # Set for the families that llama.cpp serves.
    decoder: Decoder | None = None

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for name, shape in self.shapes.items() if name not in self.ties)

    @property
    def vocabulary_size(self) -> int:
        return self.shapes[self.embedding][0]
