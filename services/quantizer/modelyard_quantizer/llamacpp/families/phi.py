"""Phi-3 and Phi-4.

LongRoPE has one set of factors for short sequences, and another for long ones. llama.cpp chooses by the size of its
cache and not by the sequence, so it is given the short ones as both, and the context ends where they do.
"""

import math
from typing import Any

import torch
from gguf import GGUFWriter

from modelyard_quantizer.llamacpp.family import Family


class Phi3(Family):
    architecture = "phi3"
    rope_scalings = ("longrope",)
    has_partial_rope = True

    @property
    def context_tokens(self) -> int:
        short = self.decoder.rope_parameters.original_max_position_embeddings
        return min(super().context_tokens, short) if self._long_rope else super().context_tokens

    @property
    def context_note(self) -> str:
        return f"the context is limited to LongRoPE's short one of {self.context_tokens} tokens"

    def obstacle(self) -> str | None:
        return self.head_size_obstacle() or self.window_obstacle(self.decoder.sliding_window) or super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        if self._long_rope:
            rope = self.decoder.rope_parameters
            short = rope.original_max_position_embeddings
            stretch = max(1, rope.factor or self.decoder.max_position_embeddings / short)
            gain = self._long_rope.get("attention_factor") or math.sqrt(1 + math.log(stretch, short))
            writer.add_rope_scaling_attn_factors(gain)

    def computed_tensors(self) -> dict[str, torch.Tensor]:
        lengths = ("short", "long") if self._long_rope else ()
        return {f"rope_factors_{length}.weight": torch.tensor(self._long_rope["short_factor"]) for length in lengths}

    @property
    def _long_rope(self) -> dict[str, Any]:
        rope = self.decoder.rope_parameters
        return rope.model_dump() if rope.rope_type == "longrope" else {}
