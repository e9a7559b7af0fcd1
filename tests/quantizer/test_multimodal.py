"""Chat models inside a multimodal wrapper."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from tests.quantizer.reference import SIZES, log_probabilities, mean_kl
from tests.quantizer.test_adapters import assert_same, train
from tests.support.models import tiny_model

TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
SIGLIP = {**TOWER, "image_size": 28, "patch_size": 14}
QWEN_TOWER = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 1, "out_hidden_size": 64}
MROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 6, 6]}
DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
WRAPPERS = {
    "gemma3": ({"head_dim": 32}, SIGLIP, "Gemma3ForCausalLM"),
    "qwen3_5": ({"head_dim": 32, **DELTA_NET}, QWEN_TOWER, "Qwen3_5ForCausalLM"),
    "mistral3": ({"model_type": "mistral"}, SIGLIP, "MistralForCausalLM"),
    "qwen2_5_vl": ({"rope_parameters": MROPE}, QWEN_TOWER, "Qwen2ForCausalLM"),
    "qwen3_vl": ({"head_dim": 32, "rope_parameters": MROPE}, QWEN_TOWER, "Qwen3ForCausalLM"),
}


def wrapper(folder, model_type):
    tiny_model(folder)
    text, vision, _ = WRAPPERS[model_type]
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, text_config=SIZES | text, vision_config=dict(vision))
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return AutoModelForImageTextToText.from_pretrained(folder)


@pytest.mark.parametrize("model_type", WRAPPERS)
def test_the_text_model_is_quantized_and_predicts_as_the_wrapper_does(tmp_path, quantize, model_type):
    original = wrapper(tmp_path / "model", model_type)
    assert_same(quantize(tmp_path / "model", scheme="none").folder, log_probabilities(original))
    built = quantize(tmp_path / "model", fidelity=True)
    assert (built.artifact.architecture, built.artifact.quantized_share) == (WRAPPERS[model_type][2], 1)
    assert 0 < built.fidelity.mean_kl < 0.01
    assert mean_kl(original, built.folder) < 0.01
    assert "only the text model" in built.notes


def test_an_adapter_on_a_wrapper_is_merged_into_its_text_model(tmp_path, quantize):
    options = {
        "target_modules": r".*(language_model|vision_tower).*[qv]_proj",
        "alpha_pattern": {r"language_model\.layers\.1\..*": 3},
    }
    expected = train(wrapper(tmp_path / "model", "gemma3"), tmp_path / "adapter", **options)
    assert_same(quantize(tmp_path / "adapter", scheme="none").folder, expected)
