"""Tiny models of the families that transformers describes, in which each of a family's quirks moves the logits."""

import torch

from tests.quantizer.reference import other_model
from tests.support.models import edit_weights

WINDOW = 16
GEMMA = {"head_dim": 64, "query_pre_attn_scalar": 64, "sliding_window": WINDOW, "initializer_range": 0.05}
LONG_ROPE = {"type": "longrope", "short_factor": [1 + n / 4 for n in range(12)], "long_factor": [9.0] * 12}
FAMILIES = {
    "gemma2": {**GEMMA, "attn_logit_softcapping": 0.1, "final_logit_softcapping": 2.0},
    "gemma3_text": {**GEMMA, "sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "phi3": {},
    "smollm3": {"num_hidden_layers": 5},
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 32,
        "head_dim": 64,
        "norm_topk_prob": True,
    },
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "num_hidden_layers": 3,
        "head_dim": 64,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 6,
    },
}
# As Phi-4-mini's.
PHI_MINI = {
    "rope_scaling": LONG_ROPE,
    "partial_rotary_factor": 0.75,
    "original_max_position_embeddings": 256,
    "max_position_embeddings": 8192,
    "sliding_window": 16384,
    "tie_word_embeddings": True,
}


def family_model(folder, model_type, **config):
    other_model(folder, model_type, **{"num_key_value_heads": 1} | FAMILIES[model_type] | config)
    edit_weights(folder, _vary_vectors)
    return folder


def _vary_vectors(weights):
    """transformers starts a norm's weights all alike, and a delta net so that it forgets at once."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(weights.items()):
        if weight.ndim == 1:
            weight.add_(torch.randn(weight.shape, generator=generator), alpha=0.2)
        if name.endswith("A_log"):
            weight.sub_(5)
