"""PEFT's own merge, on a model without weights that is given those of one module at a time."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
from peft.tuners.lora import LoraLayer
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import get_pattern_key
from torch import nn
from transformers.core_model_loading import revert_weight_conversion

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.intake.lora import AdapterConfig, unmergeable
from modelyard_quantizer.intake.model import Model, some_of
from modelyard_quantizer.model.meta_model import build_meta_model
from modelyard_quantizer.model.names import in_text_model
from modelyard_quantizer.model.tensors import LazyTensor, TensorWriter, open_tensors

PEFT_PREFIX = "base_model.model."
_ADAPTER = "default"
_OVERRIDES = {
    "peft_type": "LORA",
    # The caller has put whole tensors and repeated layers in place.
    "task_type": None,
    "modules_to_save": None,
    "layer_replication": None,
    # These matter only to training, and the first makes PEFT import a module that the adapter names.
    "megatron_config": None,
    "runtime_config": peft.LoraRuntimeConfig(),
    "eva_config": None,
    "monteclora_config": None,
    "init_lora_weights": True,
}


@torch.no_grad()
def merge(model: Model, config: AdapterConfig, factors: dict[str, LazyTensor], scratch: Path) -> None:
    """`factors` are the adapter's own tensors, without PEFT's prefix. What they change is written to `scratch`."""
    network = build_meta_model(model.config, model.purpose)
    names = {module: name for name, module in network.named_modules()}
    weights = model.layout.convert(model.tensors)
    fused = weights.keys() - model.tensors.keys()
    with _explained():
        _inject(network, model, config, factors)
        layers = {each: names[each.get_base_layer()] for each in network.modules() if isinstance(each, BaseTunerLayer)}
        if not (trained := {layer: name for layer, name in layers.items() if _is_trained(layer, name)}):
            raise unmergeable("changes none of the layers that its config names")
        for layer, name in trained.items():
            for key, tensor in _merge_layer(layer, name, weights, config.init_lora_weights).items():
                weights |= _written({key: tensor}, scratch)
                if key not in fused:
                    model.tensors[key] = weights[key]
                elif (parts := revert_weight_conversion(network, {key: tensor})).keys() <= model.tensors.keys():
                    model.tensors |= _written(parts, scratch)
                else:
                    raise unmergeable(f"changes {key}, which its base stores in another form")


def _inject(network: Any, model: Model, config: AdapterConfig, factors: dict[str, LazyTensor]) -> None:
    options = peft.PeftConfig.from_peft_type(**config.model_dump() | _OVERRIDES)
    if model.is_unwrapped:
        _aim_at_text_model(options, model, factors)
        factors = {in_text_model(key): tensor for key, tensor in factors.items()}
    # PEFT moves what it loads to the device of its base, where "meta" would lose it. These take no memory either.
    for module in network.modules():
        for key, parameter in list(module.named_parameters(recurse=False)):
            setattr(module, key, nn.Parameter(torch.zeros(()).expand(parameter.shape), requires_grad=False))
    adapted = peft.get_peft_model(network, options, low_cpu_mem_usage=True)
    state = {PEFT_PREFIX + key: tensor.load().float() for key, tensor in factors.items()}
    loaded: Any = peft.set_peft_model_state_dict(adapted, state, low_cpu_mem_usage=True)
    if unexpected := loaded.unexpected_keys:
        shown = some_of([key.removeprefix(PEFT_PREFIX) for key in unexpected])
        raise unmergeable(f"has {shown}, which its base or its own config has no place for")


def _aim_at_text_model(options: Any, model: Model, factors: dict[str, LazyTensor]) -> None:
    """Its patterns match the wrapper's names, so each is resolved for the modules that were trained."""
    trained = {key.partition(".lora_")[0] for key in factors if ".lora_" in key}
    modules = {name: in_text_model(name) for name in trained if f"{in_text_model(name)}.weight" in model.layout.shapes}
    for field, default in (("rank_pattern", options.r), ("alpha_pattern", options.lora_alpha)):
        patterns = getattr(options, field) or {}
        exact = {new: patterns.get(get_pattern_key([*patterns], old), default) for old, new in modules.items()}
        setattr(options, field, exact | patterns)
    options.target_parameters = [in_text_model(name) for name in options.target_parameters or []] or None
    whole = tuple(options.target_parameters or ())
    options.target_modules = {name for name in modules.values() if not f"{name}.weight".endswith(whole)}
    options.exclude_modules = options.layers_to_transform = options.layers_pattern = None


def _is_trained(layer: Any, name: str) -> bool:
    """A targeted layer that the file leaves out changes nothing, as in PEFT."""
    loaded = {not value.is_meta for key, value in layer.named_parameters() if not key.startswith("base_layer.")}
    if len(loaded) > 1:
        raise unmergeable(f"lacks some of its tensors for {name}")
    return True in loaded


def _merge_layer(layer: Any, name: str, weights: dict[str, LazyTensor], start: bool | str) -> dict[str, torch.Tensor]:
    base = layer.get_base_layer()
    own = dict(base.named_parameters(recurse=False))
    for key in own:
        setattr(base, key, nn.Parameter(weights[f"{name}.{key}"].load().to(torch.float32, copy=True)))
    if isinstance(layer, LoraLayer) and _ADAPTER in layer.lora_A:
        if layer.lora_bias[_ADAPTER] and "bias" not in own:
            raise unmergeable(f"uses lora_bias on {name}, which cannot have a bias in this architecture")
        _repeat_start(layer, str(start).lower())
    layer.merge()
    merged = {f"{name}.{key}": getattr(base, key).data.to(weights[f"{name}.{key}"].dtype) for key in own}
    for key, placeholder in own.items():
        setattr(base, key, placeholder)
    return merged


def _repeat_start(layer: Any, start: str) -> None:
    """PiSSA and OLoRA train on a base from which their first factors were subtracted."""
    factors = layer.lora_A[_ADAPTER].weight, layer.lora_B[_ADAPTER].weight
    trained = [factor.data for factor in factors]
    if start == "pissa":
        layer.pissa_init(_ADAPTER, start)
    elif start == "olora":
        layer.olora_init(_ADAPTER)
    for factor, values in zip(factors, trained, strict=True):
        factor.data = values


def _written(tensors: dict[str, torch.Tensor], scratch: Path) -> dict[str, LazyTensor]:
    path = Path(tempfile.mkdtemp(dir=scratch)) / "merged.safetensors"
    with TensorWriter(path, {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in tensors.items()}) as out:
        for name, tensor in tensors.items():
            out.write(name, tensor)
    return open_tensors(path, "the merged model")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They advise on training.
            yield
    except (InvalidInput, MemoryError, OSError):
        raise
    except Exception as error:  # PEFT rejects each option in its own way.
        cause = " ".join(str(error).split())[:300]
        if "size mismatch" in cause:
            message = f"the adapter does not fit its base ({cause}); check base_model"
            raise InvalidInput(message, code="adapter_mismatch") from error
        raise unmergeable(f"cannot be applied by PEFT ({cause})") from error
