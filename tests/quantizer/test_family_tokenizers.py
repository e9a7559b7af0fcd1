"""Tokenizers that are built as Gemma's, Phi's and Qwen3.5's are."""

import json

import gguf
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from tests.quantizer.reference import ask_llamacpp
from tests.support.models import QWEN_SPLIT, tiny_model

pytestmark = pytest.mark.slow

_CAPITAL, _SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORD = r"[^\r\n\p{L}\p{N}]?%s(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PHI_MINI_SPLIT = "|".join(
    [
        _WORD % f"{_CAPITAL}*{_SMALL}+",
        _WORD % f"{_CAPITAL}+{_SMALL}*",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)
QWEN35_SPLIT = QWEN_SPLIT.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")


def repacked(model, tokenizer, quantize, text):
    """Having seen that llama.cpp gives the tokenizer's ids for `text`."""
    tokenizer.save(str(model / "tokenizer.json"))
    built, ids = quantize(model, gguf=True), tokenizer.encode(text, add_special_tokens=False).ids
    assert built.artifact.engine == "llama.cpp", built.notes
    tokenized, written = ask_llamacpp(built.folder, ("/tokenize", {"content": text}), ("/detokenize", {"tokens": ids}))
    assert tokenized["tokens"] == ids
    return built, written["content"]


def test_gemmas_runs_of_spaces_are_read_and_written_as_spaces(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", "mistral", vocab_size=640)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    vocab, merges = tokenizer.get_vocab(), json.loads(tokenizer.to_str())["model"]["merges"]
    vocab |= {"▁▁": len(vocab), "▁▁▁": len(vocab) + 1}
    merges = [("▁", "▁"), ("▁▁", "▁"), *map(tuple, merges)]
    tokenizer.model = models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_tokens([AddedToken(run, normalized=False) for run in ("▁▁", "▁▁▁")])
    text = "the  dog\n     and the   cat"
    assert repacked(model, tokenizer, quantize, text)[1] == text


def test_phi3s_turn_tokens_swallow_the_line_break_after_them(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", "mistral", vocab_size=640)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None
    stripping = [AddedToken(text, rstrip=True, normalized=False) for text in ("</s>", "<|user|>", "<|end|>")]
    tokenizer.add_special_tokens(["<|endoftext|>", *stripping])
    repacked(model, tokenizer, quantize, "<|user|>\nhello there<|end|>\n<|user|>\n")


@pytest.mark.parametrize(
    ("pattern", "name"), [(PHI_MINI_SPLIT, "gpt-4o"), (QWEN35_SPLIT, "qwen35")], ids=["phi", "qwen"]
)
def test_each_gets_its_own_way_of_splitting_though_its_tokens_swallow_spaces(tmp_path, quantize, pattern, name):
    model = tiny_model(tmp_path / "model")
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), as_bytes])
    tokenizer.add_special_tokens([AddedToken("<|im_end|>", lstrip=True, rstrip=True, normalized=False)])
    built, _ = repacked(model, tokenizer, quantize, "<|im_start|>theDog's 12345 नमस्ते<|im_end|>")
    assert gguf.GGUFReader(built.folder / "model.gguf").fields["tokenizer.ggml.pre"].contents() == name


def test_a_split_that_differs_only_at_combining_marks_keeps_the_fast_engine_and_says_so(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", vocab_size=1024)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(PHI_MINI_SPLIT), "isolated"), as_bytes]
    )
    parts = json.loads(tokenizer.to_str())
    # As in Phi-4-mini's vocabulary, one token joins a letter to the mark after it, and another two digits.
    [(spelled, _)] = as_bytes.pre_tokenize_str("स्")
    for index, pair in enumerate((spelled[2:4], "20"), tokenizer.get_vocab_size()):
        parts["model"]["merges"].append(list(pair))
        parts["model"]["vocab"][pair] = index
    built, _ = repacked(model, Tokenizer.from_str(json.dumps(parts)), quantize, "theDog's 12345")
    assert gguf.GGUFReader(built.folder / "model.gguf").fields["tokenizer.ggml.pre"].contents() == "gpt-4o"
    assert "combining marks" in str(built.notes)
