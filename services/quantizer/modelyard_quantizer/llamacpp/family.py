"""What llama.cpp needs to know of a plain decoder. Each of `families` says only how it differs."""

import math
from typing import Any

import torch
from gguf import GGUFWriter, RopeScalingType

from modelyard_quantizer.llamacpp.entry import Entry
from modelyard_quantizer.model.families import Decoder, Rope
from modelyard_quantizer.model.layout import Layout

# llama.cpp's YaRN is transformers' with these settings, or with none given.
_YARN_DEFAULTS = {"beta_fast": 32, "beta_slow": 1, "truncate": True, "attention_factor": None, "mscale_all_dim": None}


class Family:
    # llama.cpp's name for it.
    architecture: str
    activations: tuple[str, ...] = ("silu", "swish")
    rope_scalings: tuple[str, ...] = ("linear", "yarn")
    has_partial_rope = False
    has_biases = False
    # transformers rotates the two halves of a head, and llama.cpp in some architectures neighbouring pairs.
    rotates_pairs = False

    def __init__(self, config: dict[str, Any], layout: Layout) -> None:
        self.config, self.layout, self.decoder = config, layout, Decoder.of(config)

    @property
    def rotated_size(self) -> int:
        return int(self.decoder.head_size * (self.decoder.rope_parameters.partial_rotary_factor or 1))

    @property
    def context_tokens(self) -> int:
        """As far as llama.cpp computes what transformers does."""
        return self.decoder.max_position_embeddings

    @property
    def context_note(self) -> str:
        """For a context that is shorter than the model's own."""
        return f"the context is limited to the sliding window of {self.context_tokens} tokens"

    def obstacle(self) -> str | None:
        """Why llama.cpp would not compute what transformers does, if it would not."""
        if self.config.get("per_layer_config"):
            return "its layers have configs of their own"
        if self.config.get("is_causal") is False or self.config.get("use_bidirectional_attention"):
            return "it attends in both directions"
        if self.decoder.hidden_act not in self.activations:
            return f"its activation is {self.decoder.hidden_act}"
        if not self.has_biases and any(name.endswith(".bias") for name in self.layout.shapes):
            return "its layers have biases"
        if not self._has_rope(rope := self.decoder.rope_parameters):
            return f"its rotary embedding ({rope.rope_type}) has settings that a GGUF lacks"
        return None

    def window_obstacle(self, window: int | None) -> str | None:
        """For a family whose attention does not slide in llama.cpp."""
        return f"it has a sliding window of {window} tokens" if window and window < self.context_tokens else None

    def head_size_obstacle(self) -> str | None:
        """For a family whose heads llama.cpp sizes by itself."""
        fits = self.decoder.head_size * self.decoder.num_attention_heads == self.decoder.hidden_size
        return None if fits else "its head_dim is not its hidden size over its heads"

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        decoder, rope = self.decoder, self.decoder.rope_parameters
        writer.add_vocab_size(decoder.vocab_size)
        writer.add_context_length(self.context_tokens)
        writer.add_embedding_length(decoder.hidden_size)
        writer.add_feed_forward_length(decoder.intermediate_size)
        writer.add_block_count(decoder.num_hidden_layers)
        writer.add_head_count(decoder.num_attention_heads)
        writer.add_head_count_kv(decoder.kv_heads)
        writer.add_key_length(decoder.head_size)
        writer.add_value_length(decoder.head_size)
        writer.add_layer_norm_rms_eps(decoder.rms_norm_eps)
        writer.add_rope_dimension_count(self.rotated_size)
        writer.add_rope_freq_base(rope.rope_theta)
        if rope.rope_type in ("linear", "yarn") and rope.factor:
            writer.add_rope_scaling_type(RopeScalingType(rope.rope_type))
            writer.add_rope_scaling_factor(rope.factor)
        if rope.rope_type == "yarn":
            writer.add_rope_scaling_orig_ctx_len(rope.original_max_position_embeddings)

    def renamed(self, name: str) -> str:
        """A tensor's name as the gguf library's table knows it."""
        return name

    def adapted(self, name: str, entry: Entry) -> Entry:
        """A tensor as llama.cpp uses it."""
        if self.rotates_pairs and (".q_proj." in name or ".k_proj." in name):
            size = self.decoder.head_size
            return entry.changed(lambda rows: rows.unflatten(0, (-1, 2, size // 2)).transpose(1, 2), rows_at_once=size)
        return entry

    def computed_tensors(self) -> dict[str, torch.Tensor]:
        """Those that follow from the config, by their names in the GGUF."""
        rope = self.decoder.rope_parameters
        if rope.rope_type != "llama3" or not rope.factor:
            return {}
        # Llama 3 slows long waves by its factor, leaves short ones, and blends those between.
        frequencies = rope.rope_theta ** -(torch.arange(0, self.rotated_size, 2).double() / self.rotated_size)
        turns = rope.original_max_position_embeddings * frequencies / (2 * math.pi)
        kept = ((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0, 1)
        return {"rope_freqs.weight": (kept + (1 - kept) / rope.factor).reciprocal()}

    def _has_rope(self, rope: Rope) -> bool:
        if self.rotated_size % 2 or (self.rotated_size != self.decoder.head_size and not self.has_partial_rope):
            return False
        # Dynamic scaling begins only beyond the model's context length.
        if rope.rope_type in ("default", "dynamic"):
            return True
        given = rope.model_extra or {}
        if rope.rope_type == "yarn" and any(given.get(key) not in (None, own) for key, own in _YARN_DEFAULTS.items()):
            return False
        return rope.rope_type in self.rope_scalings and (rope.factor is not None or rope.rope_type == "longrope")
