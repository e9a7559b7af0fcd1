"""Any architecture that transformers knows, built without its weights."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import nn

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.model.conversion import Conversion
from modelyard_quantizer.model.layout import Layout, Purpose
from modelyard_quantizer.model.names import is_for_other_modality

transformers.logging.set_verbosity_error()

_AUTO_CLASSES: dict[Purpose, Any] = {
    "generate": transformers.AutoModelForCausalLM,
    "classify": transformers.AutoModelForSequenceClassification,
}


def build_meta_model(config: dict[str, Any], purpose: Purpose = "generate") -> Any:
    """Parameters take no memory, while buffers that the model computes, such as rotary frequencies, are real."""
    with bad_config(), nn.modules.module.register_module_parameter_registration_hook(_without_data):
        parsed = parse_config(config)
        return _AUTO_CLASSES[purpose].from_config(parsed, dtype=torch.float32, trust_remote_code=False).eval()


def parse_config(config: dict[str, Any]) -> Any:
    settings = {key: copy.deepcopy(value) for key, value in config.items() if key != "quantization_config"}
    return transformers.CONFIG_MAPPING[config["model_type"]].from_dict(settings)


@contextmanager
def bad_config() -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:  # Each architecture rejects a bad config in its own way.
        cause = " ".join(str(error).split())[:300]
        raise InvalidInput(f"config.json does not describe a usable model: {cause}", code="bad_config") from error


def _without_data(_module: nn.Module, _name: str, parameter: nn.Parameter) -> Any:
    return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)


def traced_layout(config: dict[str, Any], purpose: Purpose) -> Layout:
    model = build_meta_model(config, purpose)
    state = model.state_dict(keep_vars=True)
    first_names: dict[int, str] = {}
    for name, tensor in state.items():
        first_names.setdefault(id(tensor), name)
    ties = {name: first for name, tensor in state.items() if (first := first_names[id(tensor)]) != name}
    conversion = Conversion(model)
    linears = {name: module for name, module in model.named_modules() if isinstance(module, nn.Linear)}
    shared = {name.removesuffix(".weight") for pair in ties.items() for name in pair}
    kept = [
        name
        for name, module in linears.items()
        if type(module) is not nn.Linear
        or module is model.get_output_embeddings()
        or name in shared
        or is_for_other_modality(name)
    ]
    text_config = model.config.get_text_config()
    return Layout(
        architecture=type(model).__name__,
        shapes={name: tuple(tensor.shape) for name, tensor in state.items()},
        ties=ties,
        linears=[name for name in linears if name not in kept],
        kept_linears=kept,
        embedding=first_names[id(model.get_input_embeddings().weight)],
        context_tokens=getattr(text_config, "max_position_embeddings", None),
        kv_values_per_token=_kv_values_per_token(text_config),
        state_values=_state_values(text_config),
        locate=conversion.locate,
        leftovers=tuple(model._keys_to_ignore_on_load_unexpected or ()),
        convert=conversion.convert,
    )


def _kv_values_per_token(config: Any) -> int | None:
    if not (heads := getattr(config, "num_attention_heads", None)):
        return None
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    layers = config.num_hidden_layers - _delta_nets(config)
    return int(2 * layers * (getattr(config, "num_key_value_heads", None) or heads) * head_size)


def _delta_nets(config: Any) -> int:
    """How many layers keep a state in place of an attention cache, as most of Qwen3.5's do."""
    return int(config.layer_types.count("linear_attention")) if hasattr(config, "linear_num_value_heads") else 0


def _state_values(config: Any) -> int:
    if not (layers := _delta_nets(config)):
        return 0
    values = config.linear_num_value_heads * config.linear_value_head_dim
    channels = 2 * config.linear_num_key_heads * config.linear_key_head_dim + values
    return int(layers * (values * config.linear_key_head_dim + channels * config.linear_conv_kernel_dim))
