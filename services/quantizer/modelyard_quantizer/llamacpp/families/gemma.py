"""Gemma 2 and 3: some layers slide, logits may be capped, and a norm's weight is stored less one."""

from typing import Any

from gguf import GGUFWriter

from modelyard_quantizer.llamacpp.entry import Entry
from modelyard_quantizer.llamacpp.family import Family
from modelyard_quantizer.model.layout import Layout


class _Gemma(Family):
    activations = ("gelu_pytorch_tanh",)
    rope_scalings = ("linear",)
    # llama.cpp knows the 27B model, whose attention is scaled differently, by its number of layers.
    layers_of_27b: int

    def __init__(self, config: dict[str, Any], layout: Layout) -> None:
        super().__init__(config | {"hidden_act": config["hidden_activation"]}, layout)

    def obstacle(self) -> str | None:
        decoder = self.decoder
        is_27b = decoder.num_hidden_layers == self.layers_of_27b
        scalar = decoder.hidden_size // decoder.num_attention_heads if is_27b else decoder.head_size
        if self.config["query_pre_attn_scalar"] != scalar:
            return f"its query_pre_attn_scalar is not {scalar}"
        if not decoder.sliding_window or set(self.config["layer_types"]) != {"sliding_attention", "full_attention"}:
            return "its attention is not a mix of sliding and full"
        return super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        writer.add_sliding_window(self.config["sliding_window"])
        writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in self.config["layer_types"]])
        if cap := self.config["attn_logit_softcapping"]:
            writer.add_attn_logit_softcapping(cap)
        if cap := self.config["final_logit_softcapping"]:
            writer.add_final_logit_softcapping(cap)

    def adapted(self, name: str, entry: Entry) -> Entry:
        return entry.changed(lambda weight: weight + 1) if name.endswith("norm.weight") else entry


class Gemma2(_Gemma):
    architecture = "gemma2"
    layers_of_27b = 46

    def obstacle(self) -> str | None:
        if not (self.config["attn_logit_softcapping"] and self.config["final_logit_softcapping"]):
            return "it is a Gemma 2 without soft-capping"
        return super().obstacle() if self.layout.ties else "it is a Gemma 2 whose head is not its embedding"


class Gemma3(_Gemma):
    architecture = "gemma3"
    layers_of_27b = 62

    def __init__(self, config: dict[str, Any], layout: Layout) -> None:
        ropes = config["rope_parameters"]
        self._sliding_rope = ropes["sliding_attention"]
        super().__init__(config | {"rope_parameters": ropes["full_attention"]}, layout)

    def obstacle(self) -> str | None:
        if self.config["attn_logit_softcapping"]:
            return "it is a Gemma 3 with soft-capped attention"
        if self._sliding_rope["rope_type"] != "default":
            return "its sliding layers have a scaled rotary embedding"
        return super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        writer.add_rope_freq_base_swa(self._sliding_rope["rope_theta"])
        writer.add_float32("gemma3.rope.local.freq_base", self._sliding_rope["rope_theta"])  # Ollama's name for it.
