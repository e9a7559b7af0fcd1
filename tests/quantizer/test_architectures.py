"""Causal models that llama.cpp does not serve."""

import pytest
import torch
from tokenizers import Tokenizer

from modelyard_quantizer.quantization.windows import Windows
from tests.quantizer.reference import mean_kl, other_model
from tests.support.models import WORDS, edit_weights, tiny_model


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("gemma2", {"head_dim": 32, "final_logit_softcapping": 2.0}),
        ("gpt_neox", {}),
        ("opt", {"ffn_dim": 128, "word_embed_proj_dim": 64}),
    ],
)
def test_they_are_quantized_checked_and_left_to_transformers(tmp_path, quantize, model_type, config):
    model = other_model(tmp_path / "model", model_type, **config)
    built = quantize(model, gguf=True, fidelity=True, scheme="auto", calibration_text=" ".join(WORDS * 5))
    assert (built.artifact.scheme, built.artifact.engine) == ("auto", "transformers")
    assert "served by transformers, not llama.cpp" in built.notes
    tokens = Windows(Tokenizer.from_file(str(model / "tokenizer.json")), None).for_fidelity()
    assert built.fidelity.mean_kl == pytest.approx(mean_kl(model, built.folder, tokens), rel=0.03, abs=1e-6)
    assert 0 < built.fidelity.mean_kl < 0.05


def test_gpt2_is_stored_unquantized_without_its_mask_buffers(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", "gpt2")
    plain = quantize(model)
    assert mean_kl(model, plain.folder) == 0
    edit_weights(model, lambda weights: weights.update({"h.0.attn.bias": torch.ones(1, 1, 8, 8).tril()}))
    built = quantize(model, gguf=True, fidelity=True)
    assert (built.artifact.scheme, built.artifact.engine, built.fidelity) == ("none", "transformers", None)
    assert (built.weights, built.artifact.context_tokens) == (plain.weights, 1024)
    assert "no linear layers that the format can quantize" in built.notes


def test_another_mixture_of_experts_that_loaders_fuse_is_stored_as_it_is(tmp_path, quantize):
    model = other_model(tmp_path / "model", "olmoe", num_experts=2, num_experts_per_tok=1)
    built = quantize(model)
    assert built.artifact.scheme == "none"
    assert "fused or split" in built.notes
    assert mean_kl(model, built.folder) == 0
