"""Tokenizers and chat templates as trainers really save them."""

import io
import json
from contextlib import closing

import pytest
import sentencepiece
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer

from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.prompts.messages import Chat
from modelyard_predictor.prompts.prompter import Prompter
from modelyard_quantizer.texts import read_text
from tests.quantizer.reference import ask_llamacpp
from tests.support.models import CHATML, edit_json, tiny_model, write_json

TEXT = "hello there, the dog walks to Paris in 1999 🙂"
CHAT = [{"role": "system", "content": "be kind"}, {"role": "user", "content": "hello {{ 1 }}"}]


def loaded(built):
    return AutoTokenizer.from_pretrained(built.folder)


def test_vocab_and_merges_alone_are_enough(llama, quantize):
    original = Tokenizer.from_file(str(llama / "tokenizer.json"))
    original.model.save(str(llama))
    (llama / "tokenizer.json").unlink()
    edit_json(llama / "tokenizer_config.json", tokenizer_class=...)
    built = quantize(llama, gguf=True)
    assert built.artifact.engine == "llama.cpp"
    assert loaded(built)(f"<|im_start|>{TEXT}").input_ids == original.encode(f"<|im_start|>{TEXT}").ids


@pytest.mark.parametrize("settings", [{"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}, None])
def test_a_sentencepiece_model_alone_is_enough(tmp_path, quantize, settings):
    model, proto = tiny_model(tmp_path / "model", vocab_size=600), io.BytesIO()
    options = {"model_type": "bpe", "byte_fallback": True, "split_digits": True, "remove_extra_whitespaces": False}
    lines = iter(read_text("fidelity").splitlines())
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=proto, vocab_size=600, normalization_rule_name="identity", **options
    )
    (model / "tokenizer.model").write_bytes(proto.getvalue())
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (model / name).unlink()
    if settings:
        write_json(model / "tokenizer_config.json", settings)
    built = quantize(model, gguf=True)
    expected = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue()).encode(TEXT, add_bos=True)
    assert loaded(built)(TEXT).input_ids == expected
    assert ask_llamacpp(built.folder, ("/tokenize", {"content": TEXT, "add_special": True})) == [{"tokens": expected}]


def test_a_trainers_padding_and_truncation_are_dropped_and_a_pad_token_is_supplied(llama, quantize):
    tokenizer = Tokenizer.from_file(str(llama / "tokenizer.json"))
    expected = tokenizer.encode(TEXT).ids
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=4)
    tokenizer.save(str(llama / "tokenizer.json"))
    built = quantize(llama)
    assert Tokenizer.from_file(str(built.folder / "tokenizer.json")).encode(TEXT).ids == expected
    assert loaded(built).pad_token == "<|im_end|>"


def test_a_tokenizer_that_closes_every_text_does_not_close_prompts(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", "mistral")
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    expected = tokenizer.encode(TEXT).ids
    tokenizer.post_processor = TemplateProcessing(single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
    tokenizer.save(str(model / "tokenizer.json"))
    assert loaded(quantize(model))(TEXT).input_ids == expected


def add_to_tokenizer(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(["<new>"])
    tokenizer.save(str(folder / "tokenizer.json"))


WAYS_TO_ADD = {
    "tokenizer.json": add_to_tokenizer,
    "added_tokens.json": lambda folder: write_json(folder / "added_tokens.json", {"<new>": 545}),
    "a pad token": lambda folder: write_json(folder / "special_tokens_map.json", {"pad_token": {"content": "<new>"}}),
    "the decoder": lambda folder: edit_json(
        folder / "tokenizer_config.json", added_tokens_decoder={"545": {"content": "<new>", "special": True}}
    ),
}


@pytest.mark.parametrize("add", WAYS_TO_ADD.values(), ids=WAYS_TO_ADD)
def test_an_added_token_is_kept_if_it_has_a_row_and_reported_if_not(tmp_path, quantize, add):
    roomy, tight = tiny_model(tmp_path / "roomy", vocab_size=560), tiny_model(tmp_path / "tight")
    add(roomy)
    add(tight)
    assert loaded(quantize(roomy))("<new>").input_ids == [545]
    built = quantize(tight)
    assert "546 tokens and the embedding has 545 rows" in built.notes
    assert len(loaded(built)) == 545


def test_a_token_without_a_row_that_chat_needs_is_refused(llama, refusal):
    add_to_tokenizer(llama)
    (llama / "chat_template.jinja").write_text("<new>" + CHATML)
    assert "546 tokens and the embedding has 545 rows, so <new> has no row" in refusal(llama).message


def test_a_pad_id_beyond_the_embedding_does_not_break_loading(llama, quantize):
    edit_json(llama / "config.json", pad_token_id=545)
    built = quantize(llama, fidelity=True)
    assert built.json("config.json").get("pad_token_id") is None


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("chat_template.jinja", CHATML),
        ("chat_template.json", json.dumps({"chat_template": CHATML})),
        ("tokenizer_config.json", json.dumps({"chat_template": [{"name": "default", "template": CHATML}]})),
    ],
    ids=["jinja", "json", "named"],
)
def test_the_chat_template_is_found_wherever_it_is(llama, quantize, file, content):
    edit_json(llama / "tokenizer_config.json", chat_template=...)
    (llama / file).write_text(content)
    assert (quantize(llama).folder / "chat_template.jinja").read_text() == CHATML


def test_a_model_without_a_template_gets_one_that_both_engines_render(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", "mistral")
    edit_json(model / "tokenizer_config.json", chat_template=...)
    built, expected = quantize(model, gguf=True), "be kind\n\nUser: hello {{ 1 }}\nAssistant:"
    assert loaded(built).apply_chat_template(CHAT, add_generation_prompt=True, tokenize=False) == f"<s>{expected}"
    assert ask_llamacpp(built.folder, ("/apply-template", {"messages": CHAT})) == [{"prompt": expected}]


def as_llama_2(folder, **settings):
    """Its tokenizer.json puts a space before each stretch of text, and its class does so only if it is `legacy`."""
    space = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    edit_json(folder / "tokenizer.json", normalizer={"type": "Sequence", "normalizers": space}, pre_tokenizer=None)
    start = {"__type": "AddedToken", "content": "<s>", "normalized": False}
    edit_json(folder / "tokenizer_config.json", tokenizer_class="LlamaTokenizer", bos_token=start, **settings)
    edit_json(folder / "config.json", model_type="llama", architectures=["LlamaForCausalLM"])


def with_a_stripping_end_token(folder):
    end = {"content": "</s>", "special": True, "rstrip": True, "lstrip": True, "normalized": False}
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder={"2": end})


def with_named_tokens(folder):
    names = {"eot_token": "<eot>", "extra_special_tokens": {"turn_token": "<turn>", "gap": "<gap>"}, "bos_token": None}
    template = "{{ bos_token }}{{ pad_token }}{{ turn_token }}{{ gap }}{{ messages[-1].content }}{{ eot_token }}"
    edit_json(folder / "tokenizer_config.json", chat_template=template, **names)


TOKENIZER_STYLES = {
    "Llama 2": as_llama_2,
    "Llama 2, legacy": lambda folder: as_llama_2(folder, legacy=True),
    "Llama 2, no first space": lambda folder: as_llama_2(folder, add_prefix_space=False),
    "flags in the settings": with_a_stripping_end_token,
    "named tokens, and unnamed ones": with_named_tokens,
}


@pytest.mark.parametrize("style", TOKENIZER_STYLES.values(), ids=TOKENIZER_STYLES)
def test_the_predictor_gives_the_ids_of_the_originals_auto_tokenizer(tmp_path, quantize, style):
    model = tiny_model(tmp_path / "model", "mistral", vocab_size=640)
    style(model)
    original, built = AutoTokenizer.from_pretrained(model), quantize(model)
    chat = [*CHAT, {"role": "assistant", "content": "good day "}, {"role": "user", "content": f" {TEXT}"}]
    expected = original.apply_chat_template(chat, add_generation_prompt=True).input_ids
    assert loaded(built).apply_chat_template(chat, add_generation_prompt=True).input_ids == expected
    with closing(Prompter(Artifact(built.folder), None)) as prompter:
        assert prompter.of_chat(Chat(chat), 999).tokens == prompter.of_reference(chat) == expected
        for text in (TEXT, " the dog </s> the cat"):
            assert prompter.of_text(text, 999).tokens == original(text).input_ids


def test_tokenizer_settings_cannot_name_another_file(llama, tmp_path, quantize):
    other = str(tiny_model(tmp_path / "other", "mistral") / "tokenizer.json")
    expected = AutoTokenizer.from_pretrained(llama)(TEXT).input_ids
    write_json(llama / "special_tokens_map.json", {"tokenizer_file": other})
    assert loaded(quantize(llama))(TEXT).input_ids == expected


@pytest.mark.parametrize(
    ("template", "ends"),
    [
        ("<|im_start|>{{ messages }}<|im_end|>", ["<|endoftext|>", "<|im_end|>"]),
        ("{{ messages }}<|end|>{{ eos_token }}", ["<|endoftext|>", "<|end|>"]),
        ("{{ messages }}<|end|>answer<|endoftext|>", ["<|endoftext|>"]),
        ("<|channel|>{{ messages }}<|end|>", ["<|endoftext|>"]),
    ],
)
def test_a_templates_turn_end_is_an_end_token_unless_the_files_name_another(tmp_path, quantize, template, ends):
    model = tiny_model(tmp_path / "model", vocab_size=560, eos_token_id=0)
    settings = {"eos_token": "<|endoftext|>", "extra_special_tokens": ["<|end|>"], "chat_template": template}
    edit_json(model / "tokenizer_config.json", **settings)
    (model / "generation_config.json").unlink()
    built = quantize(model)
    assert loaded(built).convert_ids_to_tokens(built.json("generation_config.json")["eos_token_id"]) == ends
