"""A model as its LoRA adapter makes it: first the tensors and layers that the adapter replaces, then the merge."""

import re
from pathlib import Path

import torch

from modelyard_quantizer.intake.lora import Adapter, AdapterConfig, unmergeable
from modelyard_quantizer.intake.merge import PEFT_PREFIX, merge
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.names import in_text_model, is_for_other_modality
from modelyard_quantizer.model.tensors import LazyTensor, Shape

# A trainer that saves the adapter's state by hand leaves these in its names.
_ADAPTER_NAME = re.compile(r"\.default(?![^.])|(?<=\.lora_magnitude_vector)(\.default)?\.weight$")
_HOLDERS = re.compile(r"(?<=\.)(base_layer|token_adapter|modules_to_save)\.")
_FOR_TRAINING = re.compile(r"\.(original_module|lora_monteclora_sampler)\.")
_MAX_LAYERS = 512


def apply_adapter(model: Model, adapter: Adapter, scratch: Path) -> None:
    """Afterwards `model.tensors` holds each tied tensor under both of its names."""
    config = adapter.config
    if config.layer_replication:
        _replicate_layers(model, config.layer_replication)
    whole, factors = _sorted_out(model, adapter.weights.open(scratch))
    if not whole and not factors:
        raise unmergeable("holds no tensors for the language model")
    _replace(model, config, whole)
    if config.lora_bias:
        _add_biases(model, factors)
    model.check()
    if factors:
        merge(model, config, factors, scratch)


def _sorted_out(model: Model, stored: dict[str, LazyTensor]) -> tuple[dict[str, LazyTensor], dict[str, LazyTensor]]:
    """The tensors that replace the model's own, and the adapter's factors."""
    whole, factors = {}, {}
    for stored_name, tensor in stored.items():
        key = _ADAPTER_NAME.sub("", stored_name.removeprefix(PEFT_PREFIX))
        if _FOR_TRAINING.search(key) or (model.is_unwrapped and is_for_other_modality(key)):
            continue
        name = _HOLDERS.sub("", in_text_model(key) if model.is_unwrapped else key)
        if name in model.layout.shapes:
            whole[name] = tensor
        elif ".lora_" in key or ".trainable_tokens_" in key:
            factors[key] = tensor
        else:
            raise unmergeable(f"changes {name}, which its base does not have")
    return whole, factors


def _replace(model: Model, config: AdapterConfig, whole: dict[str, LazyTensor]) -> None:
    for copy, original in model.layout.ties.items():
        if original in model.tensors:
            model.tensors[copy] = model.tensors[original]
        for name, other in ((copy, original), (original, copy)):
            # PEFT trains a copy of a module in `modules_to_save`, so that its twin stays as it was.
            is_apart = name.removesuffix(".weight").endswith(tuple(config.modules_to_save or ()))
            if name in whole and (config.ensure_weight_tying or not is_apart):
                whole.setdefault(other, whole[name])
    model.tensors |= whole
    if (embedding := whole.get(model.layout.embedding)) and embedding.height != model.layout.vocabulary_size:
        model.reconfigure(vocab_size=embedding.height)
    if model.purpose == "classify" and (head := whole.get(f"{model.layout.linears[-1]}.weight")):
        # A base that is no classifier does not say how many labels there are.
        labels = {str(label): f"LABEL_{label}" for label in range(head.height)}
        if len(model.config.get("id2label") or ()) != len(labels):
            model.config.pop("num_labels", None)
            model.reconfigure(id2label=labels, label2id=None)


def _replicate_layers(model: Model, ranges: list[tuple[int, int]]) -> None:
    count = model.config.get("num_hidden_layers") or 0
    if any(stop > count for _, stop in ranges) or sum(len(range(*each)) for each in ranges) > _MAX_LAYERS:
        raise unmergeable(f"has a layer_replication that does not fit the {count} layers of its base")
    order = [index for each in ranges for index in range(*each)]

    def copies(name: str) -> list[str]:
        if (place := model.layout.layer_of(name)) is None:
            return [name]
        return [name.replace(f".{place}.", f".{new}.", 1) for new, old in enumerate(order) if old == place]

    model.tensors = {new: tensor for name, tensor in model.tensors.items() for new in copies(name)}
    model.stored_names = {
        new: new_key
        for name, key in model.stored_names.items()
        for new, new_key in zip(copies(name), copies(key), strict=False)
    }
    kinds = model.config.get("layer_types")
    model.reconfigure(num_hidden_layers=len(order), **{"layer_types": [kinds[i] for i in order]} if kinds else {})


def _add_biases(model: Model, factors: dict[str, LazyTensor]) -> None:
    """`lora_bias` needs a bias to merge into, and many architectures can be given ones of zero."""
    wanted = {in_text_model(key).replace(".lora_B.", ".") for key in factors if key.endswith(".lora_B.bias")}
    for option in ("attention_bias", "mlp_bias"):
        shapes = layout_of(model.config | {option: True}, model.purpose).shapes
        added = {name: shape for name, shape in shapes.items() if name not in model.layout.shapes}
        if wanted & added.keys():
            model.tensors |= {name: _zeros(shape, model.dtype) for name, shape in added.items()}
            model.reconfigure(**{option: True})


def _zeros(shape: Shape, dtype: torch.dtype) -> LazyTensor:
    return LazyTensor(shape, dtype, lambda start, stop: torch.zeros(stop - start, dtype=dtype))
