"""What a config says that a model is made of."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from modelyard_quantizer.model.names import is_for_other_modality
from modelyard_quantizer.model.tensors import LazyTensor, Shape

Purpose = Literal["generate", "classify"]

_NUMBERED = re.compile(r"(.+?)\.(\d+)\.")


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
    # Patterns for the tensors that checkpoints of this architecture are known to hold in vain.
    leftovers: tuple[str, ...] = ()
    # Those of the linears that are routed experts. Loaders want all of them on one grid.
    experts: list[str] = field(default_factory=list)
    # What recurrent layers keep for each sequence.
    state_values: int = 0

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for name, shape in self.shapes.items() if name not in self.ties)

    @property
    def vocabulary_size(self) -> int:
        return self.shapes[self.embedding][0]

    @cached_property
    def layers(self) -> int:
        return 1 + max(self.layer_of(name) or 0 for name in self.shapes)

    def layer_of(self, name: str) -> int | None:
        """The number of the layer that a tensor is in, also of a layer that the model does not have."""
        match = _NUMBERED.match(name)
        # A checkpoint of the bare model leaves out the first part of each name.
        return int(match[2]) if match and match[1] in (self._stack, self._stack.partition(".")[2]) else None

    @cached_property
    def _stack(self) -> str:
        """The module that holds the layers, such as `model.layers`."""
        matches = [_NUMBERED.match(name) for name in self.shapes if not is_for_other_modality(name)]
        return max(stacks := Counter(match[1] for match in matches if match), key=stacks.__getitem__, default="")
