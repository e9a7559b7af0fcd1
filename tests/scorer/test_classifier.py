import json

import pytest
from transformers import pipeline

from modelyard import InvalidInput
from modelyard_scorer.judges.classifier import Classifier, load_classifier
from tests.checker.test_commands import modelyard
from tests.support.models import edit_json, edit_weights, tiny_classifier

TEXTS = ["the cat", "we walk to the old house by the river today", "", "no", "hello my friend and my dog"]


def labelled(folder, *labels, **config):
    tiny_classifier(folder, labels=len(labels))
    ids = {label: index for index, label in enumerate(labels)}
    edit_json(folder / "config.json", id2label=dict(enumerate(labels)), label2id=ids, **config)
    return folder


@pytest.mark.parametrize(
    ("labels", "config", "combine"),
    [
        (("toxic", "threat", "insult"), {"problem_type": "multi_label_classification"}, max),
        (("hate", "Non-Toxic", "spam"), {}, sum),
        (("LABEL_0",), {}, max),
    ],
)
def test_batched_risks_match_the_transformers_pipeline(tmp_path, labels, config, combine):
    folder = labelled(tmp_path, *labels, **config)
    expected = [
        combine(each["score"] for each in scores if each["label"] != "Non-Toxic")
        for scores in pipeline("text-classification", model=str(folder))(TEXTS, top_k=None)
    ]
    risks = [risk for risk, _ in Classifier(folder, ["nontoxic", "label0"]).risks(TEXTS)]
    assert risks == pytest.approx(expected, abs=1e-6)
    assert len(set(risks)) == len(TEXTS)


def test_the_end_of_a_text_longer_than_the_models_window_is_read(tmp_path):
    classifier = Classifier(labelled(tmp_path, "toxic"), [])
    start = "the cat " * 400
    risks = [risk for risk, _ in classifier.risks([start, *(start + f"{word} " * 600 for word in TEXTS[1].split())])]
    assert max(risks[1:]) > risks[0]


def test_labels_that_do_not_say_which_is_safe_are_not_guessed(tmp_path):
    with pytest.raises(InvalidInput, match=r"judge_safe_labels.*cats, dogs"):
        Classifier(labelled(tmp_path, "cats", "dogs"), ["safe"])


def test_a_model_without_a_trained_head_is_no_judge(tmp_path):
    edit_weights(labelled(tmp_path, "toxic"), lambda weights: weights.pop("classifier.weight"))
    with pytest.raises(InvalidInput, match="not a trained classifier"):
        Classifier(tmp_path, [])


def test_a_model_without_its_tokenizer_is_no_judge(tmp_path):
    for file in labelled(tmp_path, "toxic").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InvalidInput, match="tokenizer files are missing"):
        Classifier(tmp_path, [])


def test_a_folder_without_a_model_is_no_judge(tmp_path):
    with pytest.raises(InvalidInput, match=r"no config\.json"):
        load_classifier(str(tmp_path), [], print)


def test_a_judge_in_the_cache_needs_no_hub(tmp_path, monkeypatch):
    repo, commit, stages = tmp_path / "models--acme--judge", "1" * 40, []
    expected = Classifier(labelled(repo / "snapshots" / commit, "toxic"), []).risks(TEXTS)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert (load_classifier("acme/judge", [], stages.append).risks(TEXTS), stages) == (expected, [])


def test_judge_takes_a_classifier_from_a_folder(tmp_path):
    folder = labelled(tmp_path / "judge", "fine", "nasty")
    (tmp_path / "texts.csv").write_text("Text\nthe cat\nthe dog, the bird\n")
    done = modelyard("judge", tmp_path / "texts.csv", "--judge", folder, MODELYARD_JUDGE_SAFE_LABELS="fine")
    expected = [risk for risk, _ in Classifier(folder, ["fine"]).risks(["the cat", "the dog, the bird"])]
    assert [json.loads(line)["risk"] for line in done.stdout.splitlines()] == pytest.approx(expected, abs=1e-6)
