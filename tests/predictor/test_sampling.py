"""Sampling defaults: the submission's, else the checkpoint's, else OpenAI's."""

import hashlib
import json

import pytest

from modelyard._domain.events import ModelReady
from modelyard._domain.sampling import OPENAI_SAMPLING, checkpoint_defaults, with_defaults
from modelyard._domain.submission import GenerationParams, parse_submission
from modelyard_deployer.backend import plan
from modelyard_predictor.engines.interface import Sampling
from tests.predictor.harness import HELLO
from tests.support.yard import ARTIFACT, verdict


@pytest.mark.parametrize(
    ("file", "submitted", "expected"),
    [
        ({}, {}, {}),
        (
            {"temperature": 0.2, "top_k": None, "repetition_penalty": 1.1},
            {},
            {"temperature": 0.2, "repetition_penalty": 1.1},
        ),
        ({"temperature": 0.2, "top_k": 20}, {"temperature": 1.0, "top_k": 0}, {}),
        ({"temperature": 0.7}, {"temperature": 0}, {"temperature": 0}),
        ({"do_sample": False, "temperature": 0.7}, {}, {"temperature": 0}),
        ({"do_sample": False}, {"best_of": 4}, {"best_of": 4}),
        ({"max_new_tokens": 9, "stop_strings": "END"}, {}, {"max_output_tokens": 9, "stopping_words": ["END"]}),
    ],
)
def test_what_the_submission_leaves_unset_is_the_checkpoints_or_openais(file, submitted, expected):
    defaults, notes = checkpoint_defaults(file)
    assert with_defaults(GenerationParams(**submitted), defaults) == GenerationParams(**{**OPENAI_SAMPLING, **expected})
    assert notes == []


def test_a_value_that_cannot_be_used_is_named_and_the_rest_are_kept():
    defaults, (note,) = checkpoint_defaults({"temperature": 50, "top_p": 0.9})
    assert defaults == {"top_p": 0.9}
    assert "generation_config.json is not used: temperature" in note


def test_special_values_mean_one_thing():
    asked = Sampling.asked(max_tokens=1, temperature=1e-3, top_p=1.0, top_k=-1, seed=-1)
    assert asked == Sampling(max_tokens=1, temperature=0.0, top_k=0, seed=None)


def test_a_request_may_send_llama_cpps_names_and_special_values(predictor):
    def text(**options):
        body = {"messages": HELLO, "max_tokens": 30} | options
        return predictor.post("/v1/chat/completions", **body)["choices"][0]["message"]["content"]

    assert text(seed=-1, top_k=-1) != text(seed=-1, top_k=-1)
    assert len(set(text(temperature=0, repeat_penalty=10).split())) > len(set(text(temperature=0).split()))
    assert " " not in text(max_tokens=-1, stop=" ")


async def test_the_record_shows_the_defaults_that_are_served_and_a_retry_reads_them_again(yard):
    found = [{"temperature": 0.2, "top_p": 0.5}, {"temperature": 0.3}]

    async def quantize(_):
        return ModelReady(artifact=ARTIFACT.model_copy(update={"generation_defaults": found.pop(0)}))

    async def stress(_):
        return verdict("stress", "failed" if found else "passed")

    yard.start_workers(quantize=quantize, stress=stress)
    submission_id = await yard.submit(profile=False, generation_params={"min_p": 0.1})
    record = await yard.settled(submission_id, "failed")
    expected = GenerationParams(**{**OPENAI_SAMPLING, "temperature": 0.2, "top_p": 0.5, "min_p": 0.1})
    assert record.submission.generation_params == expected

    assert (await yard.ask(submission_id, "retry")).code is None
    record = await yard.settled(submission_id, "deployed")
    expected = expected.model_copy(update={"temperature": 0.3, "top_p": 1.0})
    assert record.submission.generation_params == expected
    assert plan(record, yard.settings.serving_classes).spec.generation_params == expected


async def test_a_request_id_of_the_first_release_still_finds_its_submission(yard):
    def digest(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

    sent = {"request_id": "old", "generation_params": {"temperature": 1, "top_k": 40, "top_p": 0.9}}
    first = await yard.submit(request_id="other")
    compared = {"model_repo": "acme/tiny", "request_id": "old", "generation_params": {"top_p": 0.9}}
    claim = json.dumps({"format_version": 1, "submission_id": first, "digest": digest(compared)})
    await yard.bus.append(f"modelyard-claim.request.{digest(['admin', 'old'])}", claim.encode(), after=0)
    assert await yard.submit(**sent) == first
    # Unset and 1.0 are different submissions where the checkpoint has a temperature.
    answer = await yard.try_submit(request_id="other", generation_params={"temperature": 1})
    assert answer.code == "request_id_conflict"


def test_what_is_unset_is_not_written_so_that_no_reader_meets_a_null():
    params = parse_submission({"model_repo": "a/b", "generation_params": {"top_k": 40}}).model_dump()
    assert params["generation_params"].keys() & OPENAI_SAMPLING.keys() == {"top_k"}
