"""The families that llama.cpp serves. To add one, write how it differs from `Family`, and give it a row here."""

from typing import Any

from modelyard._domain.errors import InvalidInput
from modelyard_quantizer.llamacpp import Unservable
from modelyard_quantizer.llamacpp.families.experts import Mixtral, Qwen3Moe
from modelyard_quantizer.llamacpp.families.gemma import Gemma2, Gemma3
from modelyard_quantizer.llamacpp.families.llama import Llama, Mistral, Qwen2, Qwen3
from modelyard_quantizer.llamacpp.families.phi import Phi3
from modelyard_quantizer.llamacpp.families.qwen35 import Qwen35
from modelyard_quantizer.llamacpp.families.smollm import SmolLM3
from modelyard_quantizer.llamacpp.family import Family
from modelyard_quantizer.model.describe import with_defaults
from modelyard_quantizer.model.layout import Layout

_BY_MODEL_TYPE: dict[str, type[Family]] = {
    "gemma2": Gemma2,
    "gemma3_text": Gemma3,
    "llama": Llama,
    "mistral": Mistral,
    "mixtral": Mixtral,
    "phi3": Phi3,
    "qwen2": Qwen2,
    "qwen3": Qwen3,
    "qwen3_5_text": Qwen35,
    "qwen3_moe": Qwen3Moe,
    "smollm3": SmolLM3,
}


def family_of(config: dict[str, Any], layout: Layout) -> Family:
    """Raises `Unservable` unless llama.cpp would compute what transformers does."""
    if not (kind := _BY_MODEL_TYPE.get(config["model_type"])):
        raise Unservable(f"no GGUF is written for {layout.architecture}")
    try:
        family = kind(with_defaults(config), layout)
    except InvalidInput as error:  # transformers has taken this config, so it can still serve the model.
        raise Unservable(f"a GGUF cannot hold its {error.message}") from None
    if reason := family.obstacle():
        raise Unservable(reason)
    return family
