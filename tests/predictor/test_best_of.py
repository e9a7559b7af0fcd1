"""Best-of-N with a real reward model."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from modelyard import InvalidInput
from modelyard_predictor.reward import RewardModel
from tests.predictor.harness import HELLO, running
from tests.support.models import edit_json, edit_weights, tiny_classifier, tiny_model

PERSONA = {"memory": "a cat", "bot_name": "Mo", "chat_history": [{"sender": "User", "message": "hello"}]}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return tiny_classifier(tmp_path_factory.mktemp("reward"))


@pytest.fixture(scope="module")
def predictor(llama_artifact, classifier):
    spec = {
        "has_reward_model": True,
        "generation_params": {"best_of": 16, "max_output_tokens": 6},
        "formatter": {},
        "reward_formatter": {"memory_template": "", "prompt_template": "", "response_template": "reply:"},
    }
    with running(llama_artifact, spec, reward_dir=classifier) as process:
        yield process


def one_by_one(folder, texts):
    tokenizer = AutoTokenizer.from_pretrained(folder, truncation_side="left")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = (tokenizer(text, truncation=True, max_length=512, return_tensors="pt") for text in texts)
    return pytest.approx([model(**tokens).logits[0, -1].item() for tokens in inputs], abs=1e-4)


def test_persona_chat_returns_the_candidate_that_the_reward_model_scores_highest(predictor, classifier):
    reply = predictor.post("/chat", **PERSONA, seed=1)
    texts, scores = zip(*((c["text"], c["score"]) for c in reply["candidates"]), strict=True)
    assert reply["model_input"] == "Mo's Persona: a cat\n####\n\n<START>\nUser: hello\nMo:"
    assert len(set(texts)) == 16
    assert list(scores) == one_by_one(classifier, [f"User: hello\nreply:{text}" for text in texts])
    assert reply["model_output"] == texts[0]
    assert list(scores) == sorted(scores, reverse=True)
    assert reply["usage"]["completion_tokens"] == 16 * 6


def test_openai_requests_get_the_best_n_of_the_submissions_best_of(predictor):
    reply = predictor.openai.chat.completions.create(model="any", messages=HELLO, n=2)
    assert len(reply.candidates) == 16
    assert [choice.message.content for choice in reply.choices] == [c["text"] for c in reply.candidates[:2]]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_a_ranked_stream_carries_only_the_winner(predictor, classifier):
    options = {"prompt": "the dog", "best_of": 4, "stream": True, "stream_options": {"include_usage": True}}
    winner, last = predictor.openai.completions.create(model="any", **options)
    assert winner.choices[0].text == last.candidates[0]["text"]
    assert [c["score"] for c in last.candidates] == one_by_one(
        classifier, [f"the dog{c['text']}" for c in last.candidates]
    )


def test_a_request_can_switch_ranking_off(predictor):
    reply = predictor.post("/chat", **PERSONA, best_of=1)
    assert "candidates" not in reply
    assert reply["usage"]["completion_tokens"] == 6


def test_persona_chat_drops_history_to_leave_room_for_the_reply(predictor):
    history = [{"sender": "User", "message": text} for text in (" the dog" * 2000, "hi")]
    assert predictor.post("/chat", chat_history=history, best_of=2)["usage"]["prompt_tokens"] == 2048 - 6


def test_of_two_logits_the_second_counts_and_the_last_512_tokens_are_read_where_the_model_has_512(tmp_path):
    folder, context = tiny_classifier(tmp_path, labels=2), " the big dog" * 400
    candidates = ["", " cat", " a very small green bird", " cat"]
    expected = one_by_one(folder, [context + candidate for candidate in candidates])
    assert RewardModel(folder, 1).score("ignored" * 99 + context, candidates) == expected


def test_a_gpt2_classifier_without_a_pad_token_scores_a_batch_as_it_would_each_text(tmp_path):
    folder = tiny_model(tmp_path, "gpt2", architectures=["GPT2ForSequenceClassification"])
    head = torch.randn(2, 64, generator=torch.Generator().manual_seed(0))
    edit_weights(folder, lambda weights: weights.update({"score.weight": head}))
    candidates = [" cat", " a very small green bird", "<|endoftext|>"]
    assert RewardModel(folder, 1).score("the", candidates) == one_by_one(folder, [f"the{text}" for text in candidates])


def test_a_reward_token_with_no_embedding_row_is_left_out(tmp_path):
    folder = tiny_classifier(tmp_path)
    edit_json(folder / "tokenizer_config.json", extra_special_tokens=["<new>"])
    with_it, without = RewardModel(folder, 1).score("the", [" <new> dog", " dog"])
    assert with_it == pytest.approx(without)


def test_a_reward_model_without_a_trained_head_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"no weights for score\.weight"):
        RewardModel(tiny_model(tmp_path, "gpt2"), 1)


def test_a_long_reply_is_read_whole_by_a_model_that_numbers_its_positions_from_the_pad_token(tmp_path, monkeypatch):
    monkeypatch.setattr("modelyard_predictor.reward._BATCH_TOKENS", 600)
    folder = tiny_classifier(tmp_path)
    edit_json(folder / "tokenizer_config.json", model_max_length=...)
    config = AutoConfig.from_pretrained(folder).to_diff_dict() | {
        "model_type": "roberta",
        "max_position_embeddings": 513,
    }
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(AutoConfig.for_model(**config | {"initializer_range": 0.15}))
    model.save_pretrained(folder)
    candidates = [" cat" + " dog" * 400, " bird" + " dog" * 400, " dog" * 900]
    scores = RewardModel(folder, 1).score("", candidates)
    assert scores == one_by_one(folder, candidates)
    assert scores[0] != scores[1]
