"""Putting each of a checkpoint's tensors in its place."""

import re
from pathlib import Path

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.model import STALE_BUFFERS, Model, some_of
from modelyard_quantizer.model.experts import EXPERT_NAMES, ExpertNames
from modelyard_quantizer.model.names import in_text_model, is_for_other_modality
from modelyard_quantizer.model.tensors import LazyTensor


def load_model(checkpoint: Checkpoint, scratch: Path) -> Model:
    model = Model(dict(checkpoint.config), checkpoint.layout, checkpoint.purpose, checkpoint.is_unwrapped)
    stored = checkpoint.weights.open(scratch)
    if model.is_unwrapped:
        stored = {in_text_model(key): tensor for key, tensor in stored.items() if not is_for_other_modality(key)}
        kind = checkpoint.saved_config["model_type"]
        model.notes.append(f"only the text model of this {kind} was kept, so it takes no images or sound")
    _place(model, _without_prefix(stored, model.layout.embedding))
    if apart := _resolve_ties(model):
        model.notes.append(f"config.json ties {apart[0]} to {apart[1]}, but they differ, so both were kept")
    if checkpoint.adapter:
        from modelyard_quantizer.intake.adapt import apply_adapter  # PEFT takes seconds to import.

        apply_adapter(model, checkpoint.adapter, scratch)
        _resolve_ties(model)
    if model.purpose == "generate" and (names := EXPERT_NAMES.get(model.config["model_type"])):
        _unstack_experts(model, names)
    model.check()
    return model


def _unstack_experts(model: Model, names: ExpertNames) -> None:
    """This comes last, because PEFT merges into the experts as transformers holds them."""
    layout, tensors = names.layout(model.layout), names.tensors(model.tensors)
    if model.is_quantized and not any(name.rpartition(".")[0] in layout.experts[:1] for name in tensors):
        return
    if not model.is_quantized and (extra := [name for name in tensors if name not in layout.shapes]):
        message = f"the weights hold {some_of(extra)}, which config.json has no place for; check its number of experts"
        raise InvalidInput(message, code="unexpected_tensor")
    model.layout, model.tensors, model.stored_names = layout, tensors, {}
    model.opaque = model.opaque if model.is_quantized else None


def _without_prefix(stored: dict[str, LazyTensor], embedding: str) -> dict[str, LazyTensor]:
    """A trainer may hold the model under any name of its own, which then stands before the embedding's."""
    prefixes = [key.removesuffix(embedding) for key in stored if key.endswith(f".{embedding}")]
    if embedding in stored or len(prefixes) != 1:
        return stored
    others = {key: tensor for key, tensor in stored.items() if not key.startswith(prefixes[0])}
    return others | {key.removeprefix(prefixes[0]): tensor for key, tensor in stored.items() if key not in others}


def _place(model: Model, stored: dict[str, LazyTensor]) -> None:
    if model.is_quantized:
        model.opaque = "it is quantized already"
    layout, unused = model.layout, {}
    for key, tensor in stored.items():
        name, is_converted = layout.locate(key)
        if (layout.layer_of(name) or 0) >= layout.layers:
            unused[name] = tensor
        elif is_converted:
            model.opaque = model.opaque or "its tensors are fused or split as they load"
            model.tensors[key] = tensor
        elif name in layout.shapes or model.is_quantized:
            model.tensors[name] = tensor
            if not name.endswith(key):
                model.stored_names[name] = key
        elif not key.endswith(STALE_BUFFERS):
            unused[name] = tensor
    if trained := [name for name, tensor in unused.items() if _is_trained_layer(model, name, tensor)]:
        message = (
            f"the weights hold {some_of(trained)}, which config.json has no place for, and without them it is another "
            "model; use the config that was saved with these weights (check num_hidden_layers), or remove the tensors"
        )
        raise InvalidInput(message, code="unexpected_tensor")
    if unused:
        model.notes.append(f"tensors that config.json has no place for were left out: {some_of(list(unused))}")


def _is_trained_layer(model: Model, name: str, tensor: LazyTensor) -> bool:
    """As against a known leftover: a head for training, a layer that drafts further tokens, a bias of zeros."""
    layout = model.layout
    if (layer := layout.layer_of(name)) is None or any(re.search(pattern, name) for pattern in layout.leftovers):
        return False
    drafts = model.config.get("num_nextn_predict_layers")
    if isinstance(drafts, int) and layout.layers <= layer < layout.layers + drafts:
        return False
    if name.endswith(STALE_BUFFERS) or not name.endswith((".weight", ".bias", ".weight_packed")):
        return False
    return not name.endswith(".bias") or bool(tensor.load().any())


def _resolve_ties(model: Model) -> tuple[str, str] | None:
    """Keep each tied tensor once. Where two differ, the model is untied, and their names are returned."""
    tensors, ties = model.tensors, model.layout.ties
    for copy, original in ties.items():
        if copy not in tensors:
            continue
        if original not in tensors or tensors[copy] is tensors[original] or tensors[copy].equals(tensors[original]):
            tensors[original] = tensors.pop(copy)
            continue
        tensors |= {name: tensors[twin] for name, twin in ties.items() if name not in tensors}
        model.reconfigure(tie_word_embeddings=False)
        return copy, original
    return None
