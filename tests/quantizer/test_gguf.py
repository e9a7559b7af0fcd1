import json

import gguf
import pytest
import torch
from transformers import AutoTokenizer

from modelyard._domain.errors import Unavailable
from tests.quantizer.reference import ask_llamacpp, load, log_probabilities
from tests.support.models import WORDS, edit_json, edit_weights, tiny_model

TEXT = "hello there, the big dog's 12345 friends\n\n  walk to Paris: naïve 你好 🙂 " + " ".join(WORDS * 2)
CALIBRATION = " ".join(WORDS * 9)


def next_token(tokens):
    """A byte that is part of a character gets no probabilities, so a letter is forced. They are taken before that."""
    return "/completion", {"prompt": tokens, "n_predict": 1, "n_probs": 40, "seed": 0, "logit_bias": [["a", 99]]}


def distance(reply, expected):
    """The largest gap in log-probability among llama.cpp's likeliest tokens."""
    top = reply["completion_probabilities"][0]["top_logprobs"]
    assert len(top) == 40
    return max(abs(entry["logprob"] - float(expected[0, -1, entry["id"]])) for entry in top)


def sharpen_attention(weights):
    for name, weight in weights.items():
        if "q_proj" in name or "q_norm" in name or "o_proj" in name:
            weight.mul_(3)


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3"])
def test_llamacpp_agrees_with_transformers_on_token_ids_and_probabilities(tmp_path, quantize, family):
    built = quantize(tiny_model(tmp_path / "model", family), gguf=True)
    assert (built.artifact.engine, built.artifact.notes) == ("llama.cpp", [])
    assert built.artifact.serving_bytes == (built.folder / "model.gguf").stat().st_size
    ids = AutoTokenizer.from_pretrained(built.folder)(TEXT).input_ids
    tokenize = "/tokenize", {"content": TEXT, "add_special": True}
    tokenized, reply = ask_llamacpp(built.folder, tokenize, next_token(ids))
    assert tokenized["tokens"] == ids
    assert distance(reply, log_probabilities(built.folder, [ids])) < 0.05


@pytest.mark.parametrize(
    "options",
    [{"scheme": "auto", "calibration_text": CALIBRATION}, {"scheme": "w8", "group_size": 128}],
    ids=["4 and 8 bits", "groups of 128"],
)
def test_the_ggufs_linear_weights_equal_the_artifacts(tmp_path, quantize, options):
    built = quantize(tiny_model(tmp_path / "model", hidden_size=128), gguf=True, **options)
    model = load(built.folder)
    log_probabilities(model)  # The first call decompresses the weights.
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(built.folder / "model.gguf").tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2)
    linears = {name: module.weight for name, module in model.named_modules() if name.endswith("_proj")}
    assert len(linears) == 14
    for name, weight in linears.items():
        tensor = stored[f"{names.get_name(name)}.weight"]
        repacked = torch.from_numpy(gguf.dequantize(tensor.data, tensor.tensor_type))
        if name.endswith(("q_proj", "k_proj")):
            repacked = repacked.unflatten(0, (-1, 32, 2)).transpose(1, 2).flatten(0, 2)
        assert tensor.tensor_type.name in ("Q4_0", "Q8_0")
        assert repacked.equal(weight), name


ORIGINAL = {"original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL}


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama", {"head_dim": 96, "attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
        ("llama", {"rope_parameters": {"rope_type": "default", "rope_theta": 50.0}}),
        ("llama", {"rope_scaling": LLAMA3}),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 4.0}}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 32.0, **ORIGINAL}}),
        ("qwen2", {"rope_scaling": {"type": "yarn", "factor": 4.0, **ORIGINAL}}),
    ],
    ids=["head_dim and biases", "rope_parameters", "llama3", "linear", "yarn", "qwen yarn"],
)
def test_unusual_attention_gives_the_same_logits_as_transformers(tmp_path, quantize, family, config):
    model = tiny_model(tmp_path / "model", family, dtype="float32", **config)
    edit_weights(model, sharpen_attention)
    built, ids = quantize(model, gguf=True, scheme="none"), list(range(3, 500, 2))
    (reply,) = ask_llamacpp(built.folder, next_token(ids))
    assert distance(reply, log_probabilities(model, [ids])) < 0.02
    if "head_dim" not in config:
        edit_json(model / "config.json", rope_scaling=..., rope_parameters=...)
        assert distance(reply, log_probabilities(model, [ids])) > 0.2


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"hidden_act": "gelu"}, "activation is gelu"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 32.0, "beta_fast": 8, **ORIGINAL}}, "rotary"),
    ],
)
def test_what_llamacpp_would_compute_differently_goes_to_transformers(tmp_path, quantize, config, reason):
    built = quantize(tiny_model(tmp_path / "model", **config), gguf=True)
    assert (built.artifact.engine, built.artifact.scheme) == ("transformers", "w8")
    assert reason in built.notes


def test_a_sliding_window_limits_the_context(tmp_path, quantize):
    built = quantize(tiny_model(tmp_path / "model", "mistral", sliding_window=512), gguf=True)
    assert (built.artifact.engine, built.artifact.context_tokens) == ("llama.cpp", 512)
    assert "sliding window" in built.notes


def test_a_tokenizer_that_llamacpp_disagrees_with_goes_to_transformers(llama, quantize):
    edit_json(llama / "tokenizer.json", normalizer={"type": "Lowercase"})
    built = quantize(llama, gguf=True)
    assert built.artifact.engine == "transformers"
    assert "token ids differ" in built.notes
    assert not (built.folder / "model.gguf").exists()


def test_a_machine_that_cannot_run_llamacpp_is_a_fault_and_not_a_fallback(llama, refusal, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "libgomp" in refusal(llama, Unavailable, gguf=True).message


def test_generation_stops_at_any_end_token_that_any_file_names(llama, quantize):
    vocab = json.loads((llama / "tokenizer.json").read_text())["model"]["vocab"]
    dog, cat, bird, tree = (vocab[f"Ġ{word}"] for word in ("dog", "cat", "bird", "tree"))
    edit_json(llama / "generation_config.json", eos_token_id=[dog, cat, 99999])
    edit_json(llama / "config.json", eos_token_id=bird)
    edit_json(llama / "tokenizer_config.json", eos_token="<|endoftext|>")
    built = quantize(llama, gguf=True)
    ends = [0, 2, dog, cat, bird]  # The template ends turns with 2.
    assert built.json("generation_config.json")["eos_token_id"] == ends
    forced = [("/completion", {"prompt": "hi", "n_predict": 3, "logit_bias": [[end, 99]]}) for end in (*ends, tree)]
    assert [reply["stop_type"] for reply in ask_llamacpp(built.folder, *forced)] == ["eos"] * 5 + ["limit"]


def test_the_quantizers_own_artifact_passes_through_and_is_repacked(llama, quantize):
    first = quantize(llama, gguf=True)
    again = quantize(first.folder, gguf=True, fidelity=True, scheme="w4")
    assert (again.artifact.scheme, again.artifact.engine, again.fidelity) == ("none", "llama.cpp", None)
    assert "quantized already" in again.notes
    for name in ("model.safetensors", "model.gguf"):
        assert (again.folder / name).read_bytes() == (first.folder / name).read_bytes()
