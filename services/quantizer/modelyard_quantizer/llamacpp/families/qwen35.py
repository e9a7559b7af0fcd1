"""Qwen3.5 without experts: most of its layers are gated delta nets, which keep a state in place of a cache."""

import torch
from gguf import GGUFWriter

from modelyard_quantizer.llamacpp.entry import BLOCK, Entry
from modelyard_quantizer.llamacpp.family import Family

_DELTA_NET = ".linear_attn."


class Qwen35(Family):
    architecture = "qwen35"
    has_partial_rope = True

    def obstacle(self) -> str | None:
        size = self.config["linear_value_head_dim"]
        if size != self.config["linear_key_head_dim"] or size % BLOCK:
            return f"its delta nets' keys and values are not of one size that {BLOCK} divides"
        # llama.cpp normalizes a delta net's queries and keys with it, and transformers always with this one.
        if self.decoder.rms_norm_eps != 1e-6:
            return "its rms_norm_eps is not 1e-6"
        if not self._interval():
            return "its full attention does not come at regular intervals"
        return super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        config = self.config
        writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
        writer.add_ssm_state_size(config["linear_key_head_dim"])
        writer.add_ssm_group_count(config["linear_num_key_heads"])
        writer.add_ssm_time_step_rank(config["linear_num_value_heads"])
        writer.add_ssm_inner_size(config["linear_num_value_heads"] * config["linear_value_head_dim"])
        writer.add_full_attention_interval(self._interval())
        # Text has one position on all three axes, so any split will do that leaves no frequency out.
        writer.add_rope_dimension_sections([*(len(range(axis, self.rotated_size // 2, 3)) for axis in range(3)), 0])

    def renamed(self, name: str) -> str:
        return name.replace(".dt_bias", ".dt_proj.bias")

    def adapted(self, name: str, entry: Entry) -> Entry:
        part = name.partition(_DELTA_NET)[2].removesuffix(".weight")
        if not part:
            return entry.changed(lambda weight: weight + 1) if name.endswith("norm.weight") else entry
        if part == "norm":
            return entry
        if part == "out_proj":
            return entry.changed(lambda rows: self._dealt(rows.T).T)
        if part == "A_log":
            entry = entry.changed(lambda logarithms: -logarithms.exp())
        keys = self.config["linear_num_key_heads"] * self.config["linear_key_head_dim"]
        # These hold queries and keys, and then values.
        first = 2 * keys if part in ("in_proj_qkv", "conv1d") else 0
        return entry.changed(lambda rows: torch.cat((rows[:first], self._dealt(rows[first:]))), entry.tensor.height)

    def _interval(self) -> int:
        """Every so many layers, one has full attention. Zero if that is not so."""
        kinds = self.config["layer_types"]
        step = kinds.index("full_attention") + 1 if "full_attention" in kinds else len(kinds) + 1
        regular = ["linear_attention" if (n + 1) % step else "full_attention" for n in range(len(kinds))]
        return step if kinds == regular and 1 < step <= len(kinds) else 0

    def _dealt(self, rows: torch.Tensor) -> torch.Tensor:
        """transformers keeps the value heads of one key head together, and llama.cpp deals them out in turn."""
        keys, values = self.config["linear_num_key_heads"], self.config["linear_num_value_heads"]
        dealt: torch.Tensor = rows.unflatten(0, (keys, values // keys, -1)).transpose(0, 1).flatten(0, 2)
        return dealt
