"""Mixtral and Qwen3-MoE."""

import re

from gguf import GGUFWriter

from modelyard_quantizer.llamacpp.families.llama import Llama
from modelyard_quantizer.llamacpp.family import Family


class _Mixture(Family):
    def obstacle(self) -> str | None:
        if not self.layout.experts:
            return "its experts are not stored one by one"
        return self.window_obstacle(self.decoder.sliding_window) or super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        writer.add_expert_count(self.config["num_local_experts"])
        writer.add_expert_used_count(self.config["num_experts_per_tok"])

    def renamed(self, name: str) -> str:
        """A layer's experts get one name, and so are stacked."""
        return re.sub(r"(?<=\.experts)\.\d+", "", name)


class Mixtral(_Mixture, Llama):
    pass


class Qwen3Moe(_Mixture):
    architecture = "qwen3moe"

    def obstacle(self) -> str | None:
        if self.config["mlp_only_layers"] or self.config["decoder_sparse_step"] != 1:
            return "some of its layers have no experts"
        if not self.config["norm_topk_prob"]:
            return "its experts' weights are not normalized (norm_topk_prob)"
        return super().obstacle()

    def add_hyperparameters(self, writer: GGUFWriter) -> None:
        super().add_hyperparameters(writer)
        writer.add_expert_feed_forward_length(self.config["moe_intermediate_size"])
