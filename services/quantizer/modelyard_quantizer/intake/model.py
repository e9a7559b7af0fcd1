"""A checkpoint's weights, matched against its config."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.lora import Adapter
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.layout import Layout
from modelyard_quantizer.model.tensors import FLOATS, LazyTensor

# Older releases of transformers saved these, and newer ones compute them.
_STALE_BUFFERS = ("inv_freq", ".attn.bias", ".attention.bias", "masked_bias", "causal_mask", "position_ids")


@dataclass
class Model:
    config: dict[str, Any]
    layout: Layout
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


def load_model(checkpoint: Checkpoint, scratch: Path) -> Model:
    model = Model(dict(checkpoint.config), checkpoint.layout)
    _place(model, checkpoint.weights.open(scratch), checkpoint.is_quantized)
    _resolve_ties(model, checkpoint)
    if checkpoint.adapter:
        _merge(model, checkpoint, checkpoint.adapter, checkpoint.adapter.weights.open(scratch))
    _check(model, checkpoint)
    return model


def _place(model: Model, stored: dict[str, LazyTensor], is_quantized: bool) -> None:
    if is_quantized:
        model.opaque = "it is quantized already"
    unused = []
    for key, tensor in stored.items():
        name, is_converted = model.layout.locate(key)
        if is_converted:
            model.opaque = model.opaque or "its tensors are fused or split as they load"
            model.tensors[key] = tensor
        elif name in model.layout.shapes or is_quantized:
            model.tensors[name] = tensor
            if not name.endswith(key):
                model.stored_names[name] = key
        elif not key.endswith(_STALE_BUFFERS):
            unused.append(key)
    if unused:
        model.notes.append(f"tensors that config.json has no place for were left out: {some_of(unused)}")


def _resolve_ties(model: Model, checkpoint: Checkpoint) -> None:
    for copy, original in model.layout.ties.items():
        if copy not in model.tensors:
            continue
        if original not in model.tensors or model.tensors[copy].equals(model.tensors[original]):
            model.tensors[original] = model.tensors.pop(copy)
        else:
            model.notes.append(f"config.json ties {copy} to {original}, but they differ, so both were kept")
            _untie(model, checkpoint)
            return


def _untie(model: Model, checkpoint: Checkpoint) -> None:
    for copy, original in model.layout.ties.items():
        model.tensors.setdefault(copy, model.tensors[original])
    _reconfigure(model, checkpoint, tie_word_embeddings=False)


def _reconfigure(model: Model, checkpoint: Checkpoint, **changes: object) -> None:
    model.config |= changes
    model.layout = layout_of(model.config, checkpoint.purpose)


def _merge(model: Model, checkpoint: Checkpoint, adapter: Adapter, stored: dict[str, LazyTensor]) -> None:
    ties = {copy: original for copy, original in model.layout.ties.items() if original in model.tensors}
    changes = adapter.changes(model.tensors | {copy: model.tensors[ties[copy]] for copy in ties}, stored)
    # An adapter trains the head and the embedding apart, even where its base ties them.
    if changes.keys() & {*ties, *ties.values()} and not adapter.config.ensure_weight_tying:
        _untie(model, checkpoint)
    model.tensors |= {name: tensor for name, tensor in changes.items() if name not in model.layout.ties}
    embedding = changes.get(model.layout.embedding)
    if embedding and embedding.height != model.layout.vocabulary_size:
        _reconfigure(model, checkpoint, vocab_size=embedding.height)


def _check(model: Model, checkpoint: Checkpoint) -> None:
    shapes = model.layout.shapes
    present = {model.layout.locate(name)[0].removesuffix("_packed") for name in model.tensors}
    missing = [name for name in shapes if name not in present and name not in model.layout.ties]
    if any(model.layout.locate(name)[1] for name in model.tensors):
        # One stored tensor may be split into several, whose names only the loader knows.
        missing = [name for name in missing if name.removesuffix(".weight") in model.layout.kept_linears]
    if missing := [name for name in missing if not name.endswith(_STALE_BUFFERS)]:
        lacks_head = missing[0].removesuffix(".weight") in model.layout.kept_linears
        remedy = (
            "if the head is the embedding, set tie_word_embeddings to true" if lacks_head else "save the model again"
        )
        message = f"config.json calls for {some_of(missing)}, which the weights lack; {remedy}"
        raise InvalidInput(message, code="missing_tensor")
    for name, tensor in model.tensors.items():
        if name in shapes and tensor.shape != shapes[name]:
            sizes = f"{name} is {list(tensor.shape)}, but config.json calls for {list(shapes[name])}"
            message = f"{sizes}; use the config that was saved with these weights"
            raise InvalidInput(message, code="wrong_shape")
        if name.endswith(".weight") and tensor.dtype not in FLOATS and not checkpoint.is_quantized:
            message = f"{name} is stored as {tensor.dtype}; save the model in bfloat16, float16 or float32"
            raise InvalidInput(message, code="bad_weights")


def some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
