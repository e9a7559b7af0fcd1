"""A decoder's config, as GGUF metadata."""

import math

import torch
from gguf import GGUFWriter, RopeScalingType

from modelyard_quantizer.model.families import Decoder, Rope
from modelyard_quantizer.model.layout import Layout

# llama.cpp's YaRN is transformers' with these settings, or with none given.
_YARN_DEFAULTS = {"beta_fast": 32, "beta_slow": 1, "truncate": True, "attention_factor": None, "mscale_all_dim": None}


def architecture(decoder: Decoder) -> str:
    return "llama" if decoder.model_type == "mistral" else decoder.model_type


def context_tokens(decoder: Decoder) -> int:
    """llama.cpp has no sliding window for these families. It needs none while a sequence fits in the window."""
    return min(decoder.max_position_embeddings, decoder.window or decoder.max_position_embeddings)


def obstacle(layout: Layout) -> str | None:
    """Why llama.cpp would not compute what transformers does, if it would not."""
    if (decoder := layout.decoder) is None:
        return f"{layout.architecture} is not Llama, Mistral, Qwen2 or Qwen3"
    if decoder.hidden_act not in ("silu", "swish"):
        return f"its activation is {decoder.hidden_act}"
    if decoder.model_type == "qwen3" and decoder.attention_bias:
        return "it is a Qwen3 with attention biases"
    if decoder.model_type == "qwen2" and decoder.head_size * decoder.num_attention_heads != decoder.hidden_size:
        return "it is a Qwen2 whose head_dim is not its hidden size over its heads"
    if not _has_rope(decoder.rope_parameters, architecture(decoder)):
        return f"its rotary embedding ({decoder.rope_parameters.rope_type}) has settings that a GGUF lacks"
    return None


def _has_rope(rope: Rope, architecture: str) -> bool:
    if rope.partial_rotary_factor not in (None, 1):
        return False
    # Dynamic scaling begins only beyond the model's context length.
    if rope.rope_type in ("default", "dynamic"):
        return True
    given = rope.model_extra or {}
    supported = {
        "linear": True,
        "llama3": architecture == "llama",
        "yarn": all(given.get(key) in (None, default) for key, default in _YARN_DEFAULTS.items()),
    }
    return rope.factor is not None and supported.get(rope.rope_type, False)


def add_hyperparameters(writer: GGUFWriter, decoder: Decoder) -> None:
    writer.add_vocab_size(decoder.vocab_size)
    writer.add_context_length(context_tokens(decoder))
    writer.add_embedding_length(decoder.hidden_size)
    writer.add_feed_forward_length(decoder.intermediate_size)
    writer.add_block_count(decoder.num_hidden_layers)
    writer.add_head_count(decoder.num_attention_heads)
    writer.add_head_count_kv(decoder.kv_heads)
    writer.add_key_length(decoder.head_size)
    writer.add_value_length(decoder.head_size)
    writer.add_layer_norm_rms_eps(decoder.rms_norm_eps)
    rope = decoder.rope_parameters
    writer.add_rope_dimension_count(decoder.head_size)
    writer.add_rope_freq_base(rope.rope_theta)
    if rope.rope_type in ("linear", "yarn") and rope.factor:
        writer.add_rope_scaling_type(RopeScalingType(rope.rope_type))
        writer.add_rope_scaling_factor(rope.factor)
    if rope.rope_type == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope.original_max_position_embeddings)


def frequency_divisors(decoder: Decoder) -> torch.Tensor | None:
    """Llama 3 slows long waves by its factor, leaves short ones, and blends those between."""
    rope = decoder.rope_parameters
    if rope.rope_type != "llama3" or not rope.factor:
        return None
    frequencies = rope.rope_theta ** -(torch.arange(0, decoder.head_size, 2).double() / decoder.head_size)
    turns = rope.original_max_position_embeddings * frequencies / (2 * math.pi)
    kept = ((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0, 1)
    return (kept + (1 - kept) / rope.factor).reciprocal().float()
