"""The families beyond Llama's, on llama.cpp itself."""

import json
from copy import deepcopy

import pytest
import torch
from transformers import AutoConfig, AutoTokenizer

from modelyard_predictor.model.artifact import Artifact
from modelyard_quantizer.llamacpp import Unservable
from modelyard_quantizer.llamacpp.families import family_of
from modelyard_quantizer.model.describe import layout_of
from modelyard_quantizer.model.experts import EXPERT_NAMES
from tests.quantizer.families import FAMILIES, LONG_ROPE, PHI_MINI, WINDOW, family_model
from tests.quantizer.reference import SIZES, ask_llamacpp, load, log_probabilities
from tests.quantizer.test_gguf import CALIBRATION, TEXT, distance, next_token
from tests.quantizer.test_ollama import ollama  # noqa: F401
from tests.support.models import WORDS

slow = pytest.mark.slow
IDS = list(range(3, 500, 2))
LENGTHS = (WINDOW // 2, WINDOW + 1, 100, len(IDS))
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
SLIDING, FULL = "sliding_attention", "full_attention"


def errors(built, judge):
    """The largest gaps in log-probability, inside the sliding window and past it."""
    replies = ask_llamacpp(built.folder, *(next_token(IDS[:length]) for length in LENGTHS))
    expected = log_probabilities(judge, [IDS])
    return [distance(reply, expected[:, :length]) for reply, length in zip(replies, LENGTHS, strict=True)]


def variant(model_type, name, marks=slow, **config):
    return pytest.param(model_type, config, id=f"{model_type} {name}", marks=marks)


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        *(variant(family, "plain", marks=slow if family == "phi3" else ()) for family in FAMILIES),
        variant("phi3", "mini", marks=(), **PHI_MINI),
        variant("phi3", "given gain", **PHI_MINI | {"rope_scaling": LONG_ROPE | {"attention_factor": 1.5}}),
        variant("phi3", "given factor", **PHI_MINI | {"rope_scaling": LONG_ROPE | {"type": "su", "factor": 4.0}}),
        variant("phi3", "partial", partial_rotary_factor=0.5),
        variant("gemma2", "own pattern", layer_types=[FULL, SLIDING], rope_scaling={"type": "linear", "factor": 4.0}),
        variant("gemma2", "27B", num_hidden_layers=46, query_pre_attn_scalar=32),
        variant("gemma3_text", "27B", num_hidden_layers=62, query_pre_attn_scalar=32, sliding_window_pattern=6),
        variant("gemma3_text", "capped", final_logit_softcapping=1.0, tie_word_embeddings=False),
        variant("gemma3_text", "own bases", rope_theta=500.0, rope_local_base_freq=20.0, layer_types=[FULL, SLIDING]),
        *(
            variant(family, rope["rope_type"], rope_scaling=rope, head_dim=64)
            for family in ("smollm3", "mixtral", "qwen3_moe", "qwen3_5_text")
            for rope in (YARN, {"rope_type": "linear", "factor": 4.0})
        ),
        variant("smollm3", "wide heads", head_dim=64, tie_word_embeddings=False),
        variant("mixtral", "one of three", num_local_experts=3, num_experts_per_tok=1, head_dim=64),
        variant("qwen3_5_text", "as many values as keys", linear_num_value_heads=2, tie_word_embeddings=True),
        variant("qwen3_5_text", "wholly rotated", partial_rotary_factor=1.0, linear_conv_kernel_dim=3),
    ],
)
def test_unquantized_it_gives_transformers_probabilities(tmp_path, quantize, model_type, config):
    model = family_model(tmp_path / "model", model_type, **deepcopy(config))
    built = quantize(model, gguf=True, scheme="none")
    assert built.artifact.engine == "llama.cpp", built.notes
    print("error", error := max(errors(built, model)))
    assert error < 0.02


@pytest.mark.parametrize("scheme", ["w8", "w4"])
@pytest.mark.parametrize("model_type", FAMILIES)
@slow
def test_quantized_it_gives_the_artifacts_ids_and_probabilities(tmp_path, quantize, model_type, scheme):
    model = family_model(tmp_path / "model", model_type)
    options = {"calibration_text": CALIBRATION} if scheme == "w4" else {}
    built = quantize(model, gguf=True, fidelity=True, scheme=scheme, **options)
    assert (built.artifact.engine, built.artifact.quantized_share, built.artifact.notes) == ("llama.cpp", 1, [])
    (tokenized,) = ask_llamacpp(built.folder, ("/tokenize", {"content": TEXT, "add_special": True}))
    assert tokenized["tokens"] == AutoTokenizer.from_pretrained(built.folder)(TEXT).input_ids
    print("error", error := max(errors(built, load(built.folder))))
    assert error < 0.25  # llama.cpp rounds the activations and the head to 8 bits too.


def test_longrope_ends_the_context_where_its_short_factors_do(tmp_path, quantize):
    built = quantize(family_model(tmp_path / "model", "phi3", **deepcopy(PHI_MINI)), gguf=True)
    assert (built.artifact.engine, built.artifact.context_tokens) == ("llama.cpp", 256)
    assert "LongRoPE" in built.notes
    served = Artifact(built.folder)
    assert (served.context_tokens(1000), served.context_tokens(1000, past_gguf=True)) == (256, 1000)


def test_delta_nets_count_as_a_state_and_not_as_a_cache(tmp_path, quantize):
    model = family_model(tmp_path / "model", "qwen3_5_text")
    artifact, layers = quantize(model).artifact, load(model)(torch.tensor([IDS[:9]])).past_key_values.layers
    held = [state for each in layers[::2] for state in (each.conv_states[0], each.recurrent_states[0])]
    assert artifact.state_bytes == sum(state.nbytes for state in held)
    assert artifact.kv_bytes_per_token == 2 * layers[1].keys[:, :, 0].nbytes


@pytest.mark.parametrize(
    ("model_type", "config", "reason"),
    [
        ("gemma2", {"attn_logit_softcapping": None}, "without soft-capping"),
        ("gemma2", {"final_logit_softcapping": None}, "without soft-capping"),
        ("gemma2", {"tie_word_embeddings": False}, "head is not its embedding"),
        ("gemma2", {"query_pre_attn_scalar": 32}, "query_pre_attn_scalar"),
        ("gemma2", {"num_hidden_layers": 46}, "query_pre_attn_scalar"),
        ("gemma2", {"hidden_activation": "gelu"}, "activation is gelu"),
        ("gemma2", {"rope_scaling": YARN}, "rotary"),
        ("gemma3_text", {"layer_types": [FULL] * 2}, "not a mix"),
        ("gemma3_text", {"attention_bias": True}, "biases"),
        ("gemma3_text", {"attn_logit_softcapping": 50.0}, "soft-capped"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "both directions"),
        ("gemma3_text", {"rope_parameters": {SLIDING: YARN, FULL: {}}}, "sliding layers"),
        ("phi3", {"sliding_window": 2047}, "sliding window of 2047"),
        ("phi3", {"head_dim": 64}, "head_dim"),
        ("smollm3", {"no_rope_layer_interval": 2}, "every fourth"),
        ("smollm3", {"use_sliding_window": True, "sliding_window": 64}, "sliding window"),
        ("smollm3", {"mlp_bias": True}, "biases"),
        ("smollm3", {"is_causal": False}, "both directions"),
        ("mixtral", {"sliding_window": 64}, "sliding window"),
        ("qwen3_moe", {"use_sliding_window": True}, "sliding window"),
        ("qwen3_moe", {"norm_topk_prob": False}, "not normalized"),
        ("qwen3_moe", {"mlp_only_layers": [0]}, "no experts"),
        ("qwen3_5_text", {"linear_key_head_dim": 64}, "one size"),
        ("qwen3_5_text", {"rms_norm_eps": 1e-5}, "rms_norm_eps"),
        ("qwen3_5_text", {"layer_types": ["linear_attention", FULL, FULL]}, "regular intervals"),
        ("qwen2_moe", {"num_experts": 4}, "no GGUF is written"),
    ],
)
def test_a_variant_that_llamacpp_computes_differently_is_not_repacked(model_type, config, reason):
    settings = deepcopy(SIZES | FAMILIES.get(model_type, {}) | config)
    config = json.loads(AutoConfig.for_model(model_type, **settings).to_json_string())
    layout = layout_of(config, "generate")
    with pytest.raises(Unservable, match=reason):
        family_of(config, names.layout(layout) if (names := EXPERT_NAMES.get(model_type)) else layout)


@slow
@pytest.mark.parametrize("model_type", FAMILIES)
def test_ollama_gives_the_same_probabilities(tmp_path, quantize, ollama, model_type):  # noqa: F811
    """It has code of its own for several families. Its Gemma 3 knows only Google's pattern of windows."""
    googles = {"num_hidden_layers": 7, "sliding_window_pattern": 6, "sliding_window": 512}
    model = family_model(tmp_path / "model", model_type, **googles if model_type == "gemma3_text" else {})
    create, ask = ollama
    folder, text = quantize(model, gguf=True, scheme="none").folder, " ".join(WORDS)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(text).input_ids
    predicted = log_probabilities(model, [ids])[0]
    # It gives no probabilities along with a byte that is part of a character.
    last = max(place for place, row in enumerate(predicted) if tokenizer.decode(row.argmax()).isascii())
    prompt, expected = tokenizer.decode(ids[: last + 1]), predicted[last].topk(20)
    (folder / "Modelfile").write_text("FROM model.gguf")
    create(folder)
    options = {"num_predict": 1, "temperature": 0, "num_thread": 1, "num_ctx": 512}
    reply = ask("/api/generate", prompt=prompt, raw=True, stream=False, logprobs=True, top_logprobs=20, options=options)
    ask("/api/generate", keep_alive=0)  # Else its runner outlives the server.
    served = [entry["logprob"] for entry in reply["logprobs"][0]["top_logprobs"]]
    assert served == pytest.approx(expected.values.tolist(), abs=0.03)
