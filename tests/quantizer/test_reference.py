"""What an artifact records of its original, for a model server to be held to."""

import pytest
import torch
from transformers import AutoTokenizer

from modelyard._domain.errors import InvalidInput
from modelyard._domain.reference import REFERENCE_FILE, Reference, distance
from tests.quantizer.reference import load, log_probabilities, other_model
from tests.support.models import CHATML, edit_json, tiny_model


def chats_of(built):
    assert REFERENCE_FILE in [file["name"] for file in built.json("manifest.json")["files"]]
    return Reference.model_validate(built.json(REFERENCE_FILE)).chats


def assert_predicts(folder, chats, field="logprobs"):
    model = load(folder)
    for chat in chats:
        expected = log_probabilities(model, [chat.token_ids])[0]
        assert len(chat.positions) == 3
        for position in chat.positions:
            recorded, row = getattr(position, field), expected[position.length - 1]
            assert list(recorded.values()) == pytest.approx(row[list(recorded)].tolist(), abs=2e-3)
            assert max(recorded.values()) == pytest.approx(float(row.max()), abs=2e-3)


def test_it_holds_what_transformers_gives_for_the_original_and_for_the_artifact(tmp_path, quantize):
    model = tiny_model(tmp_path / "model", dtype="float32")
    built = quantize(model, fidelity=True)
    chats, tokenizer = chats_of(built), AutoTokenizer.from_pretrained(model)
    for chat in chats:
        assert chat.prompt_ids == tokenizer.apply_chat_template(chat.messages, add_generation_prompt=True).input_ids
        assert 0 < max(position.artifact_distance for position in chat.positions) < 0.05
    assert_predicts(model, chats)
    assert_predicts(built.folder, chats, "artifact_logprobs")
    again = quantize(built.folder, fidelity=True)
    assert_predicts(built.folder, chats_of(again))
    assert (built.artifact.quantized_share, again.artifact.quantized_share) == (1, 1)


def test_a_model_whose_experts_are_fused_on_loading_has_one_too(tmp_path, quantize):
    model = other_model(tmp_path / "model", "olmoe", num_experts=3, num_experts_per_tok=2)
    built = quantize(model, fidelity=True)
    assert_predicts(model, chats_of(built))
    assert built.artifact.quantized_share == 0


NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHATML


@pytest.mark.parametrize(
    ("template", "rendered"),
    [(..., [False] * 3), (NO_SYSTEM, [True, False, True]), ("{{ 'a' * messages|length * 2 ** 30 }}", None)],
    ids=["no template", "no system role", "too much memory"],
)
def test_a_chat_that_the_template_cannot_render_still_has_predictions_that_fit_the_context(
    tmp_path, quantize, template, rendered
):
    model = tiny_model(tmp_path / "model", max_position_embeddings=16)
    edit_json(model / "tokenizer_config.json", chat_template=template)
    chats = chats_of(quantize(model, scheme="none", fidelity=True))
    assert [chat.prompt_ids is not None for chat in chats] == (rendered or [False] * 3)
    assert all(len(chat.token_ids) < 16 and chat.positions for chat in chats)


def test_a_template_that_prints_the_date_prints_the_same_one_every_day(llama, quantize):
    edit_json(llama / "tokenizer_config.json", chat_template="{{ strftime_now('%d %b %Y') }}")
    chat = chats_of(quantize(llama, scheme="none", fidelity=True))[0]
    assert AutoTokenizer.from_pretrained(llama).decode(chat.prompt_ids) == "15 Jan 2025"


def test_distance_counts_a_token_that_was_not_listed_as_no_likelier_than_the_last():
    assert distance({1: -1, 2: -2}, {1: -1, 3: -2}) == 0
    assert distance({1: -0.1, 2: -3}, {3: -0.1, 4: -9}) > 0.99


def test_fidelity_does_not_pass_where_the_text_meets_no_quantized_weight(llama, quantize, monkeypatch):
    from modelyard_quantizer.quantization.offload import Walk

    monkeypatch.setattr(Walk, "logits", lambda _, tokens: torch.zeros(*tokens.shape, int(tokens.max()) + 1))
    monkeypatch.setattr(Walk, "logits_at", lambda _, tokens, places: torch.zeros(*places.shape, 8))
    with pytest.raises(InvalidInput, match="passes through none of the quantized weights"):
        quantize(llama, fidelity=True)
