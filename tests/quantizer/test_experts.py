"""Quantizing the experts of Mixtral and Qwen3-MoE."""

import re

import pytest
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from modelyard_quantizer.quantization.grid import Grid
from modelyard_quantizer.quantization.windows import Windows
from tests.quantizer.families import family_model
from tests.quantizer.reference import load, mean_kl
from tests.quantizer.test_adapters import train
from tests.quantizer.test_gguf import CALIBRATION
from tests.quantizer.test_reference import assert_predicts, chats_of
from tests.support.models import edit_weights


@pytest.fixture
def mixtral(tmp_path):
    return family_model(tmp_path / "model", "mixtral")


def fidelity_tokens(model):
    return Windows(Tokenizer.from_file(str(model / "tokenizer.json")), None).for_fidelity()


@pytest.mark.parametrize(
    ("model_type", "expert", "options"),
    [
        ("mixtral", "block_sparse_moe.experts.3.w2", {"scheme": "w8"}),
        ("qwen3_moe", "mlp.experts.3.down_proj", {"scheme": "auto", "calibration_text": CALIBRATION}),
    ],
)
def test_each_expert_is_packed_under_its_own_name_and_transformers_loads_them(
    tmp_path, quantize, model_type, expert, options
):
    model = family_model(tmp_path / "model", model_type)
    built = quantize(model, fidelity=True, **options)
    assert (built.artifact.quantized_share, built.artifact.notes) == (1, [])
    assert f"model.layers.1.{expert}.weight_packed" in load_file(built.folder / "model.safetensors")
    assert f"model.layers.1.{expert.split('.')[0]}.gate" in built.json("config.json")["quantization_config"]["ignore"]
    assert built.fidelity.mean_kl == pytest.approx(mean_kl(model, built.folder, fidelity_tokens(model)), rel=0.03)
    assert_predicts(model, chats_of(built))


@pytest.mark.slow
@pytest.mark.parametrize(("bits", "expert_bits"), [(6.0, 4), (8.8, 8)])
def test_auto_gives_all_experts_one_grid(mixtral, quantize, bits, expert_bits):
    edit_weights(mixtral, lambda weights: [w.mul_(3) for name, w in weights.items() if ".w2." in name])
    built = quantize(mixtral, fidelity=True, scheme="auto", bits=bits, calibration_text=CALIBRATION)
    groups = built.json("config.json")["quantization_config"]["config_groups"].values()
    name = "model.layers.0.block_sparse_moe.experts.0.w1"
    found = [g["weights"]["num_bits"] for g in groups for t in g["targets"] if re.match(t.removeprefix("re:"), name)]
    assert (found, len(groups)) == ([expert_bits], 2)
    assert built.fidelity.mean_kl == pytest.approx(mean_kl(mixtral, built.folder, fidelity_tokens(mixtral)), rel=0.03)


@pytest.mark.slow
def test_calibrated_experts_beat_rounding_to_nearest_on_other_text(mixtral, quantize):
    calibrated, nearest = load(quantize(mixtral, scheme="w4").folder), load(mixtral)
    only_experts = load(mixtral)
    for name, weight in nearest.named_parameters():
        if ".experts." in name:
            weight.data = Grid(4, 32).nearest(weight.data.flatten(0, 1)).weight().view(weight.shape)
            only_experts.get_parameter(name).data = calibrated.get_parameter(name).data
    tokens = fidelity_tokens(mixtral)
    assert mean_kl(mixtral, only_experts, tokens) < mean_kl(mixtral, nearest, tokens)


def test_experts_that_were_saved_stacked_give_the_same_artifact(mixtral, quantize):
    apart = quantize(mixtral)
    save_file(load(mixtral).state_dict(), mixtral / "stacked")
    (mixtral / "stacked").replace(mixtral / "model.safetensors")
    assert quantize(mixtral).weights == apart.weights


@pytest.mark.slow
def test_an_adapter_on_the_experts_and_the_router_is_merged_before_they_are_quantized(tmp_path, mixtral, quantize):
    train(mixtral, tmp_path / "adapter", target_parameters=["experts.gate_up_proj", "experts.down_proj", "gate.weight"])
    merged = quantize(tmp_path / "adapter", scheme="none").folder
    assert quantize(tmp_path / "adapter").weights == quantize(merged).weights != quantize(mixtral).weights


@pytest.mark.slow
def test_quantized_experts_pass_through_and_are_repacked(mixtral, quantize):
    first = quantize(mixtral, gguf=True)
    again = quantize(first.folder, gguf=True, fidelity=True)
    assert_predicts(first.folder, chats_of(again))
    assert again.artifact.quantized_share == 1
    for name in ("model.safetensors", "model.gguf"):
        assert (again.folder / name).read_bytes() == (first.folder / name).read_bytes()


def test_experts_that_the_groups_do_not_divide_leave_the_model_as_it_is(tmp_path, quantize):
    model = family_model(tmp_path / "model", "qwen3_moe", moe_intermediate_size=48)
    built = quantize(model)
    assert "32 does not divide the width of its experts" in built.notes
    assert (built.artifact.scheme, mean_kl(model, built.folder)) == ("none", 0)


def test_a_missing_or_surplus_expert_is_refused(mixtral, refusal):
    name = "model.layers.0.block_sparse_moe.experts.{}.w3.weight"
    edit_weights(mixtral, lambda weights: weights.update({name.format(4): weights[name.format(3)].clone()}))
    assert name.format(4) in refusal(mixtral).message
    edit_weights(mixtral, lambda weights: [weights.pop(name.format(expert)) for expert in (3, 4)])
    assert name.format(3) in refusal(mixtral).message
