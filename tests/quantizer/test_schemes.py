from unittest import mock

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from modelyard._domain.submission import Quantization
from modelyard._store.manifest import Manifest, StoredFile
from modelyard_quantizer.intake.checkpoint import inspect_checkpoint
from modelyard_quantizer.quantization import offload
from modelyard_quantizer.quantization.grid import Grid
from modelyard_quantizer.quantization.schemes import estimated_bytes
from modelyard_quantizer.quantization.windows import Windows
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.texts import read_text
from tests.quantizer.reference import load, log_probabilities, mean_kl
from tests.support.models import WORDS, edit_weights, tiny_model

OWN_TEXT = " ".join(WORDS * 9)


@pytest.mark.parametrize(
    ("options", "bits", "most_kl"),
    [
        ({"scheme": "none"}, None, 0),
        ({"scheme": "w8"}, 8.5, 1e-4),
        ({"scheme": "w8", "group_size": 128}, 8.125, 1e-4),
        ({"scheme": "w4"}, 4.5, 0.02),
        ({"scheme": "w4", "group_size": 128, "calibration_text": OWN_TEXT}, 4.125, 0.03),
        ({"scheme": "auto", "calibration_text": OWN_TEXT}, 6.5, 0.01),
    ],
)
def test_every_scheme_loads_in_plain_transformers_at_its_estimated_size(tmp_path, quantize, options, bits, most_kl):
    model = tiny_model(tmp_path / "model", hidden_size=128)
    built = quantize(model, **options)
    assert built.artifact.scheme == options["scheme"]
    assert built.artifact.bits_per_weight == pytest.approx(bits, abs=0.3 if options["scheme"] == "auto" else 0)
    assert mean_kl(model, built.folder) <= most_kl
    checkpoint = inspect_checkpoint(Sources(QuantizerSettings(), tmp_path, by_admin=True), str(model))
    assert estimated_bytes(checkpoint, Quantization(**options)) == pytest.approx(len(built.weights), rel=0.04)


def test_the_manifest_lists_every_file_with_its_checksum(llama, quantize):
    built = quantize(llama)
    manifest = Manifest.model_validate(built.json("manifest.json"))
    names = sorted(path.name for path in built.folder.iterdir() if path.name != "manifest.json")
    assert manifest.files == [StoredFile.of(built.folder, name) for name in names]
    assert {"chat_template.jinja", "generation_config.json", "tokenizer.json", "tokenizer_config.json"} < set(names)


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_the_fidelity_verdict_is_what_transformers_measures(tmp_path, quantize, monkeypatch, family):
    monkeypatch.setattr(offload, "_WEIGHTS_PER_PRODUCT", 5000)  # So that tiny layers go in blocks, as large ones do.
    model = tiny_model(tmp_path / "model", family, attention_bias=True, tie_word_embeddings=family == "qwen3")
    built = quantize(model, fidelity=True, scheme="w4", calibration_text=OWN_TEXT)
    tokens = Windows(Tokenizer.from_file(str(model / "tokenizer.json")), None).for_fidelity()
    assert built.fidelity.mean_kl == pytest.approx(mean_kl(model, built.folder, tokens), rel=0.01)
    same = log_probabilities(model, tokens).argmax(-1) == log_probabilities(built.folder, tokens).argmax(-1)
    assert built.fidelity.top1_agreement == pytest.approx(float(same.float().mean()), abs=0.005)
    assert built.fidelity.verdict(built.fidelity.mean_kl / 2).outcome == "failed"
    assert built.fidelity.verdict(None).outcome == "passed"


def test_calibration_beats_rounding_to_nearest_on_other_text(llama, quantize):
    nearest = load(llama)
    for name, weight in nearest.named_parameters():
        if name.endswith("_proj.weight"):
            weight.data = Grid(4, 32).nearest(weight.data).weight()
    assert mean_kl(llama, quantize(llama, scheme="w4").folder) < 0.8 * mean_kl(llama, nearest)


def test_the_fidelity_text_shares_no_passage_with_the_calibration_text():
    def phrases(purpose):
        words = read_text(purpose).lower().split()
        return {tuple(words[start : start + 6]) for start in range(len(words) - 5)}

    assert not phrases("fidelity") & phrases("calibration")


def test_own_calibration_text_is_used_and_must_be_long_enough(llama, quantize, refusal):
    reversed_text = " ".join(reversed(OWN_TEXT.upper().split()))[:1500]
    built = [quantize(llama, scheme="w4", calibration_text=text) for text in (OWN_TEXT, reversed_text)]
    assert built[0].weights != built[1].weights
    assert "needs at least 512" in refusal(llama, scheme="w4", calibration_text="the cat").message


def test_a_long_calibration_text_is_sampled_from_end_to_end_and_not_tokenized_whole(llama):
    tokenizer = mock.Mock(wraps=Tokenizer.from_file(str(llama / "tokenizer.json")))
    tokens = Windows(tokenizer, None).for_calibration(" dog" * 2**20 + " cat" * 2**20)
    assert tokens.shape == (64, 256)
    assert [tokenizer.decode(tokens[row, 100:101].tolist()) for row in (0, -1)] == [" dog", " cat"]
    assert max(len(call.args[0]) for call in tokenizer.encode.call_args_list) < 300_000


def test_auto_spends_its_bits_where_they_matter_and_keeps_fused_sets_together(tmp_path, quantize, monkeypatch):
    monkeypatch.setattr(offload, "_WEIGHTS_PER_PRODUCT", 5000)
    model = tiny_model(tmp_path / "model")
    edit_weights(model, lambda weights: weights["model.layers.0.self_attn.v_proj.weight"].mul_(8))
    built = quantize(model, scheme="auto", bits=5.2, calibration_text=OWN_TEXT)
    groups = built.json("config.json")["quantization_config"]["config_groups"].values()
    (promoted,) = [group["targets"] for group in groups if group["weights"]["num_bits"] == 8]
    assert promoted == [f"model.layers.0.self_attn.{name}_proj" for name in "qkvo"]
    assert built.artifact.bits_per_weight <= 5.2


def test_fewer_bits_than_four_and_a_scale_are_refused(llama, refusal):
    assert "at least 4.5" in refusal(llama, scheme="auto", bits=4.2).message


@pytest.mark.parametrize("options", [{"scheme": "w8"}, {"scheme": "auto", "calibration_text": OWN_TEXT}])
def test_the_output_is_deterministic(llama, quantize, options):
    first, second = (quantize(llama, gguf=True, **options).json("manifest.json") for _ in range(2))
    assert first == second


def test_w8_does_not_depend_on_the_number_of_cores(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", intermediate_size=8192)
    alone = quantize(model).weights
    torch.set_num_threads(3)
    assert quantize(model).weights == alone


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_scales_survive_any_loaders_cast(tmp_path, quantize, dtype):
    model = tiny_model(tmp_path / "model", dtype=dtype)
    edit_weights(model, lambda weights: weights["model.layers.0.mlp.up_proj.weight"].mul_(1e-3)[0].zero_())
    built = quantize(model)
    scales = [tensor for name, tensor in load_file(built.folder / "model.safetensors").items() if "scale" in name]
    assert {str(scale.dtype) for scale in scales} == {f"torch.{dtype}"}
    assert all(scale.float().equal(scale.half().bfloat16().float()) for scale in scales)
    assert mean_kl(model, built.folder) < 1e-4


def test_a_width_that_the_group_size_does_not_divide_stays_unquantized(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", intermediate_size=100)
    built = quantize(model, gguf=True)
    assert "2 layers stay unquantized" in built.notes
    assert "model.layers.0.mlp.down_proj" in built.notes
    assert built.artifact.engine == "llama.cpp"
    assert mean_kl(model, built.folder) < 1e-4
