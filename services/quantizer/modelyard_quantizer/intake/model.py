"""A checkpoint's weights, matched against its config."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.layout import Layout, Purpose
from modelyard_quantizer.model.tensors import FLOATS, LazyTensor

# Older releases of transformers saved these, and newer ones compute them.
STALE_BUFFERS = ("inv_freq", ".attn.bias", ".attention.bias", "masked_bias", "causal_mask", "position_ids")


@dataclass
class Model:
    config: dict[str, Any]
    layout: Layout
    purpose: Purpose
    # It is the text model of a multimodal wrapper.
    is_unwrapped: bool
    # By their names in the layout. A tied tensor is here once.
    tensors: dict[str, LazyTensor] = field(default_factory=dict)
    # Where loaders rename a tensor, the artifact keeps the name that every engine expects to find.
    stored_names: dict[str, str] = field(default_factory=dict)
    # Why the tensors can only be stored as they are, if that is so.
    opaque: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def dtype(self) -> torch.dtype:
        sizes: Counter[torch.dtype] = Counter({torch.float32: 0})
        for tensor in self.tensors.values():
            sizes[tensor.dtype] += tensor.size if tensor.dtype in FLOATS else 0
        return sizes.most_common(1)[0][0]

    @property
    def is_quantized(self) -> bool:
        return bool(self.config.get("quantization_config"))

    def reconfigure(self, **changes: object) -> None:
        self.config |= changes
        self.layout = layout_of(self.config, self.purpose)

    def check(self) -> None:
        """Refuse it unless it has every tensor that its config calls for."""
        shapes = self.layout.shapes
        present = {self.layout.locate(name)[0].removesuffix("_packed") for name in self.tensors}
        missing = [name for name in shapes if name not in present and name not in self.layout.ties]
        if any(self.layout.locate(name)[1] for name in self.tensors):
            # One stored tensor may be split into several, whose names only the loader knows.
            missing = [name for name in missing if name.removesuffix(".weight") in self.layout.kept_linears]
        if missing := [name for name in missing if not name.endswith(STALE_BUFFERS)]:
            is_kept = missing[0].removesuffix(".weight") in self.layout.kept_linears
            lacks_head = is_kept and self.layout.layer_of(missing[0]) is None
            remedy = (
                "if the head is the embedding, set tie_word_embeddings to true"
                if lacks_head
                else "save the model again"
            )
            message = f"config.json calls for {some_of(missing)}, which the weights lack; {remedy}"
            raise InvalidInput(message, code="missing_tensor")
        for name, tensor in self.tensors.items():
            if name in shapes and tensor.shape != shapes[name]:
                sizes = f"{name} is {list(tensor.shape)}, but config.json calls for {list(shapes[name])}"
                message = f"{sizes}; use the config that was saved with these weights"
                raise InvalidInput(message, code="wrong_shape")
            if name.endswith(".weight") and tensor.dtype not in FLOATS and not self.is_quantized:
                message = f"{name} is stored as {tensor.dtype}; save the model in bfloat16, float16 or float32"
                raise InvalidInput(message, code="bad_weights")


def some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
