"""Weights and configs as trainers really save them."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, save_file

from tests.quantizer.reference import mean_kl
from tests.support.models import edit_json, edit_weights, tiny_classifier, tiny_model, write_json

EMBEDDING, HEAD, UP = "model.embed_tokens.weight", "lm_head.weight", "model.layers.1.mlp.up_proj.weight"
UP_BIAS = UP.replace("weight", "bias")
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 123456\n"


def take_weights(folder):
    weights = load((folder / "model.safetensors").read_bytes())
    (folder / "model.safetensors").unlink()
    return weights


def shard(folder, stem="model", suffix="safetensors", save=save_file):
    weights, places = take_weights(folder), {}
    for number in (1, 2):
        name = f"{stem}-0000{number}-of-00002.{suffix}"
        part = dict(sorted(weights.items())[number - 1 :: 2])
        save(part, folder / name)
        places |= dict.fromkeys(part, name)
    write_json(folder / f"{stem}.{suffix}.index.json", {"weight_map": places})


def add_clutter(folder):
    shard(folder)
    (folder / "checkpoint-500").mkdir()
    for name in ("pytorch_model.bin", "consolidated.safetensors", "training_args.bin", "checkpoint-500/config.json"):
        (folder / name).write_text("reading this would fail")


def strip_prefix(weights):
    for name in list(weights):
        weights[name.removeprefix("model.")] = weights.pop(name)


def renamed(rename):
    def edit(weights):
        weights.update({rename(name): weights.pop(name) for name in list(weights)})

    return lambda folder: edit_weights(folder, edit)


SAME_MODEL = {
    "compiled, under DDP": renamed(lambda name: f"module._orig_mod.{name}"),
    "wrapped layers": renamed(lambda name: name.replace(".mlp.", "._checkpoint_wrapped_module.mlp.")),
    "a trainer's own prefix": renamed(lambda name: f"policy.model.{name}"),
    "a bias of zeros": lambda folder: edit_weights(folder, lambda w: w.update({UP_BIAS: torch.zeros(128)})),
    "shards among clutter": add_clutter,
    "sharded pickles": lambda folder: shard(folder, "pytorch_model", "bin", torch.save),
    "an old pickle": lambda folder: torch.save(
        take_weights(folder), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False
    ),
    "a variant": lambda folder: (folder / "model.safetensors").rename(folder / "model.bf16.safetensors"),
    "no prefix": lambda folder: edit_weights(folder, strip_prefix),
    "a value head and an old buffer": lambda folder: edit_weights(
        folder, lambda weights: weights.update({"v_head.weight": torch.ones(2), "rotary.inv_freq": torch.ones(2)})
    ),
    "a config from Windows": lambda folder: (folder / "config.json").write_bytes(
        (folder / "config.json").read_text().replace("\n", "\r\n").encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("alter", SAME_MODEL.values(), ids=SAME_MODEL)
def test_other_ways_of_saving_give_the_same_artifact(llama, quantize, alter):
    expected = quantize(llama).weights
    alter(llama)
    assert quantize(llama).weights == expected


@pytest.mark.parametrize("keep_embedding", [True, False])
def test_tied_embeddings_give_one_model_whichever_copies_are_stored(tmp_path, quantize, keep_embedding):
    model = tiny_model(tmp_path / "model", tie_word_embeddings=True)
    expected = quantize(model)
    assert mean_kl(model, expected.folder) < 1e-3
    edit_weights(model, lambda w: w.update({HEAD: w[EMBEDDING].clone() if keep_embedding else w.pop(EMBEDDING)}))
    assert quantize(model).weights == expected.weights


def test_a_head_that_differs_is_kept_although_the_config_ties_it(llama, quantize):
    expected = quantize(llama).weights
    edit_json(llama / "config.json", tie_word_embeddings=True)
    built = quantize(llama)
    assert (built.weights, built.json("config.json")["tie_word_embeddings"]) == (expected, False)


def test_a_checkpoint_folder_is_pointed_at_and_borrows_the_tokenizer_above_it(llama, quantize, refusal):
    expected = quantize(llama).weights
    (llama / "checkpoint-500").mkdir()
    for name in ("config.json", "model.safetensors"):
        (llama / name).rename(llama / "checkpoint-500" / name)
    assert "set subfolder to one of checkpoint-500" in refusal(llama).message
    assert quantize(llama, fields={"subfolder": "checkpoint-500/"}).weights == expected


def configure(**changes):
    return lambda folder: edit_json(folder / "config.json", **changes)


def change(edit):
    return lambda folder: edit_weights(folder, edit)


def lose_a_shard(folder):
    shard(folder)
    (folder / "model-00002-of-00002.safetensors").unlink()


def cut_a_pickle(folder):
    torch.save(take_weights(folder), folder / "pytorch_model.bin")
    os.truncate(folder / "pytorch_model.bin", 50_000)


def keep_only_gguf(folder):
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "model-Q4_K_M.gguf").write_bytes(b"GGUF")


REFUSED = {
    "no head": (change(lambda w: w.pop(HEAD)), "missing_tensor", HEAD),
    "a missing layer": (configure(num_hidden_layers=3), "missing_tensor", "model.layers.2"),
    "a layer too many": (configure(num_hidden_layers=1), "unexpected_tensor", "model.layers.1"),
    "a trained bias": (change(lambda w: w.update({UP_BIAS: torch.ones(128)})), "unexpected_tensor", UP_BIAS),
    "ZeRO-3": (change(lambda w: w.update({UP: torch.empty(0)})), "wrong_shape", "ZeRO-3"),
    "another width": (configure(intermediate_size=256), "wrong_shape", "[64, 256]"),
    "NaN": (change(lambda w: w[UP][5, 5].fill_(torch.nan)), "not_finite", UP),
    "Inf": (change(lambda w: w[EMBEDDING][-1, 0].fill_(-torch.inf)), "not_finite", EMBEDDING),
    "integers": (change(lambda w: w.update({UP: w[UP].char()})), "bad_weights", UP),
    "LFS weights": (lambda f: (f / "model.safetensors").write_text(LFS_POINTER), "lfs_pointer", "git lfs pull"),
    "LFS tokenizer": (lambda f: (f / "tokenizer.json").write_text(LFS_POINTER), "lfs_pointer", "tokenizer.json"),
    "cut off": (lambda f: os.truncate(f / "model.safetensors", 50_000), "damaged_weights", "model.safetensors"),
    "empty": (lambda f: os.truncate(f / "model.safetensors", 0), "damaged_weights", "again"),
    "a cut pickle": (cut_a_pickle, "damaged_weights", "pytorch_model.bin"),
    "a lost shard": (lose_a_shard, "missing_file", "model-00002-of-00002"),
    "no weights": (take_weights, "no_model", "no weights"),
    "no tokenizer": (lambda f: (f / "tokenizer.json").unlink(), "no_model", "no tokenizer"),
    "no folder": (shutil.rmtree, "not_found", "no folder"),
    "broken JSON": (lambda f: (f / "config.json").write_text("{"), "bad_file", "config.json"),
    "a bad size": (configure(num_attention_heads=0), "bad_config", "num_attention_heads"),
    "a size as text": (configure(hidden_size="64"), "bad_config", "hidden_size"),
    "GGUF only": (keep_only_gguf, "gguf_only", "safetensors"),
    "AWQ": (configure(quantization_config={"quant_method": "awq"}), "already_quantized", "awq"),
    "a classifier": (tiny_classifier, "wrong_kind_of_model", "BertForSequenceClassification"),
    "unknown": (configure(model_type="novel"), "unknown_architecture", "novel"),
    "remote code": (
        configure(architectures=["MyModel"], auto_map={"AutoModel": "my.MyModel"}),
        "remote_code",
        "MyModel",
    ),
}


@pytest.mark.parametrize(("alter", "code", "named"), REFUSED.values(), ids=REFUSED)
def test_a_broken_model_is_refused_with_its_cause(llama, refusal, alter, code, named):
    alter(llama)
    error = refusal(llama, gguf=True)
    assert error.code == code
    assert named in error.message


@pytest.mark.parametrize("absolute", [True, False])
def test_an_index_cannot_lead_outside_the_repo(llama, refusal, absolute):
    outside = (llama / "model.safetensors").rename(llama.parent / "other.safetensors")
    name = str(outside) if absolute else "../other.safetensors"
    write_json(llama / "model.safetensors.index.json", {"weight_map": {HEAD: name}})
    assert refusal(llama).code == "unsafe_path"


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_that_holds_code_is_refused_without_running_it(llama, refusal, tmp_path):
    torch.save({**take_weights(llama), "extra": MakesAFile(tmp_path / "ran")}, llama / "pytorch_model.bin")
    assert refusal(llama).code == "unsafe_pickle"
    assert not (tmp_path / "ran").exists()


def test_settings_that_would_load_code_do_not_reach_the_artifact(llama, quantize):
    loads_code = {"auto_map": {"AutoModel": "my.Model"}, "_attn_implementation_internal": "acme/kernel"}
    edit_json(llama / "config.json", **loads_code)
    edit_json(llama / "tokenizer_config.json", **loads_code)
    built = quantize(llama)
    assert not loads_code.keys() & {*built.json("config.json"), *built.json("tokenizer_config.json")}


def test_the_record_has_the_checkpoints_own_sampling(llama, quantize):
    edit_json(llama / "generation_config.json", do_sample=True, temperature=0.2)
    assert quantize(llama).artifact.generation_defaults == {"temperature": 0.2}
