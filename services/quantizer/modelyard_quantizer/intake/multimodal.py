"""The text model inside a multimodal wrapper."""

import json
from typing import Any

from modelyard_quantizer.model.families import FAMILIES

# Given only text, their rotary embedding for images is the ordinary one.
_SAME_ON_TEXT = {"qwen2_vl_text": "qwen2", "qwen2_5_vl_text": "qwen2", "qwen3_vl_text": "qwen3"}
# It attends to its prompt in both directions, which its text model alone does not.
_NOT_CAUSAL = ("paligemma",)


def text_model_config(config: dict[str, Any]) -> dict[str, Any] | None:
    """None unless `config` is a wrapper's, whose text model can stand alone."""
    model_type = config["model_type"]
    # A quantization config names modules as the wrapper has them.
    if model_type in (*FAMILIES, *_NOT_CAUSAL) or config.get("quantization_config"):
        return None
    from transformers.models.auto import modeling_auto as auto

    from modelyard_quantizer.model.meta_model import bad_config, parse_config

    wrapper = auto.MODEL_FOR_MULTIMODAL_LM_MAPPING_NAMES.get(model_type)
    if not wrapper or config.get("architectures") not in (None, [], [wrapper]):
        return None
    with bad_config():
        outer = parse_config(config)
        inner = outer.get_text_config(decoder=True)
    text_type = _SAME_ON_TEXT.get(inner.model_type, inner.model_type)
    if inner is outer or outer.is_encoder_decoder or text_type not in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return None
    text: dict[str, Any] = json.loads(inner.to_json_string(use_diff=False))
    text |= {"model_type": text_type, "architectures": None}
    if inner.model_type in _SAME_ON_TEXT:
        rope = text["rope_parameters"]
        text["rope_parameters"] = {key: value for key, value in rope.items() if "mrope" not in f"{key} {value}"}
    # Either may say so, and a stored head that differs is kept all the same.
    text["tie_word_embeddings"] = any(getattr(each, "tie_word_embeddings", False) for each in (outer, inner))
    names = ("bos_token_id", "eos_token_id")
    return text | {name: config[name] for name in names if config.get(name) is not None}
