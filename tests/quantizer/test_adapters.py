from pathlib import Path

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification

from modelyard_quantizer.artifact.reward import build_reward
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from tests.quantizer.reference import load, log_probabilities, other_model
from tests.support.models import edit_json, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = {
    "plain": {"target_modules": "all-linear"},
    "rank-stabilised, with patterns": {
        "use_rslora": True,
        "alpha_pattern": {"v_proj": 3},
        "rank_pattern": {"v_proj": 2},
    },
    "DoRA": {"use_dora": True},
    "embedding and head": {"target_modules": ["embed_tokens", "lm_head"]},
    "a retrained head": {"modules_to_save": ["lm_head", "norm"]},
    "a retrained embedding": {"modules_to_save": ["embed_tokens"]},
    "a retrained embedding, kept tied": {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    "the embedding, kept tied": {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    "DoRA on the embedding": {"target_modules": ["embed_tokens", "q_proj"], "use_dora": True},
    "some tokens": {"trainable_token_indices": [3, 10, 17]},
    "some layers": {"layers_to_transform": [1], "exclude_modules": ["v_proj"]},
    "a bias where the base has none": {"target_modules": ["q_proj", "up_proj"], "lora_bias": True},
    "repeated layers": {"layer_replication": [[0, 2], [0, 1]]},
    "parameters": {"target_modules": [], "target_parameters": ["mlp.up_proj.weight"]},
    "PiSSA": {"init_lora_weights": "pissa"},
    "OLoRA": {"init_lora_weights": "olora"},
    "MiCA": {"init_lora_weights": "mica"},
    "KaSA": {"kasa_config": peft.KasaConfig()},
    "VeLoRA": {"velora_config": peft.VeloraConfig()},
    "MonteCLoRA": {"monteclora_config": peft.MontecloraConfig()},
    "block-diagonal": {"use_bdlora": peft.BdLoraConfig(["q_proj"], ["v_proj"], nblocks=2)},
}


def train(base, folder, *, grow_to=None, **options):
    """Saves an adapter with random weights, and gives what PEFT itself computes with it."""
    torch.manual_seed(0)
    model = load(base) if isinstance(base, Path) else base
    if grow_to:
        model.resize_token_embeddings(grow_to, mean_resizing=False)
    model = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=16, **options)).eval()
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return log_probabilities(model)


def assert_same(folder, expected):
    torch.testing.assert_close(log_probabilities(folder), expected, atol=1e-3, rtol=0)


@pytest.fixture
def base(tmp_path):
    return tiny_model(tmp_path / "base", dtype="float32", tie_word_embeddings=True)


@pytest.mark.parametrize("options", [*KINDS.values(), {"grow_to": 560}], ids=[*KINDS, "a grown vocabulary"])
def test_an_adapter_alone_is_merged_as_peft_would_apply_it(tmp_path, base, quantize, options):
    expected = train(base, tmp_path / "adapter", **options)
    built = quantize(tmp_path / "adapter", scheme="none")
    assert_same(built.folder, expected)
    assert f"merged into {base}" in built.notes


def test_an_adapter_on_gpt2s_transposed_layers_is_merged(tmp_path, quantize):
    expected = train(tiny_model(tmp_path / "gpt2", "gpt2"), tmp_path / "adapter", fan_in_fan_out=True)
    assert_same(quantize(tmp_path / "adapter").folder, expected)


def test_base_model_stands_in_for_a_base_that_is_gone(tmp_path, base, quantize, refusal):
    adapter = tmp_path / "adapter"
    expected = train(base, adapter)
    moved = base.rename(tmp_path / "moved")
    assert "set base_model" in refusal(adapter).message
    assert_same(quantize(adapter, scheme="none", fields={"base_model": str(moved)}).folder, expected)
    other = tiny_model(tmp_path / "other", hidden_size=128)
    assert refusal(adapter, fields={"base_model": str(other)}).code == "adapter_mismatch"
    assert refusal(other, fields={"base_model": str(moved)}).code == "no_adapter"


def test_an_adapter_from_the_hub_may_name_a_hub_base_but_no_folder_on_the_server(
    tmp_path, base, hub, quantize, refusal
):
    expected = train(base, tmp_path / "adapter")
    hub.repos["acme/nosy"] = hub.repos["acme/adapter"] = tmp_path / "adapter"
    assert refusal("acme/nosy").code == "no_base_model"
    hub.repos["acme/base"] = base
    edit_json(tmp_path / "adapter/adapter_config.json", base_model_name_or_path="acme/base")
    assert_same(quantize("acme/adapter", scheme="none").folder, expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"peft_type": "PREFIX_TUNING"},
        {"init_lora_weights": "pissa_niter_4"},
        {"alora_invocation_tokens": [1]},
        {"target_modules": ["q_proj"]},
        {"alpha_pattern": {"(": 1}},
    ],
)
def test_an_adapter_that_is_not_a_plain_difference_is_refused(tmp_path, base, refusal, changes):
    train(base, tmp_path / "adapter")
    edit_json(tmp_path / "adapter/adapter_config.json", **changes)
    assert refusal(tmp_path / "adapter").code == "unsupported_adapter"


def edit_adapter(folder, change):
    path = folder / "adapter_model.safetensors"
    save_file(dict(change(key, tensor.clone()) for key, tensor in load_file(path).items()), path)


def test_an_adapter_beside_its_base_is_applied_unless_it_is_said_to_be_merged(base, quantize, refusal):
    plain, expected = log_probabilities(base), train(base, base)
    edit_json(base / "adapter_config.json", base_model_name_or_path="/gone")
    built = quantize(base, scheme="none")
    assert_same(built.folder, expected)
    assert "adapter_merged" in built.notes
    assert_same(quantize(base, scheme="none", fields={"adapter_merged": True}).folder, plain)
    assert refusal(base, fields={"adapter_merged": True, "base_model": str(base)}).code == "no_adapter"


def test_trained_biases_are_kept(tmp_path, quantize):
    expected = train(tiny_model(tmp_path / "qwen", "qwen2", dtype="float32"), tmp_path / "adapter", bias="all")
    assert_same(quantize(tmp_path / "adapter", scheme="none").folder, expected)


def test_an_adapter_on_fused_experts_is_merged_into_the_experts_as_they_are_stored(tmp_path, quantize):
    base = other_model(tmp_path / "base", "mixtral", num_local_experts=3)
    expected = train(base, tmp_path / "adapter", target_parameters=["experts.gate_up_proj", "experts.down_proj"])
    built = quantize(tmp_path / "adapter", scheme="none")
    assert_same(built.folder, expected)
    assert load_file(built.folder / "model.safetensors").keys() == load_file(base / "model.safetensors").keys()


def test_a_compiled_adapter_is_the_same_adapter(tmp_path, base, quantize):
    expected = train(base, tmp_path / "adapter")
    edit_adapter(
        tmp_path / "adapter", lambda key, tensor: (key.replace("model.model", "model._orig_mod.model"), tensor)
    )
    assert_same(quantize(tmp_path / "adapter", scheme="none").folder, expected)


def test_a_reward_adapter_on_a_causal_base_gives_pefts_scores(tmp_path, base, refusal):
    adapter, tokens = tmp_path / "adapter", torch.arange(3, 40)[None]
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=1)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)).eval()
    model.save_pretrained(adapter)
    (scratch := tmp_path / "scratch").mkdir()
    reward = build_reward(Sources(QuantizerSettings(), scratch, by_admin=True), str(adapter), lambda *_: None)
    merged = AutoModelForSequenceClassification.from_pretrained(reward.folder)
    torch.testing.assert_close(merged(tokens).logits, model(tokens).logits, atol=1e-4, rtol=0)
    assert refusal(adapter).code == "wrong_kind_of_model"


def test_a_bitsandbytes_base_and_an_ungathered_save_are_named(tmp_path, base, refusal):
    train(base, adapter := tmp_path / "adapter")
    edit_adapter(adapter, lambda key, _: (key, torch.empty(0)))
    assert "ZeRO-3" in refusal(adapter).message
    edit_json(base / "config.json", quantization_config={"quant_method": "bitsandbytes"})
    assert "set base_model" in refusal(adapter).message
