"""llama.cpp's prompt cache, where attention slides or a layer keeps a state."""

import pytest

from tests.predictor.harness import artifact_of, running
from tests.quantizer.families import family_model
from tests.quantizer.reference import load, log_probabilities

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model_type", ["gemma3_text", "qwen3_5_text", "mixtral"])
def test_a_prompt_that_shares_a_start_with_an_earlier_one_gets_transformers_reply(tmp_path, model_type):
    source = family_model(tmp_path / "model", model_type)
    original, first = load(source), [3 + 7 * n % 500 for n in range(700)]
    with running(artifact_of(source, tmp_path, "none")) as predictor:
        assert "llama_host" in " ".join(predictor.engine().cmdline())
        for prompt in (first, first, [*first, 9, 8], [*first[:-3], 9], [*first[:300], 9, 8], first[:40]):
            several = predictor.post("/v1/completions", prompt=prompt, max_tokens=4, n=3, temperature=0)
            assert len({choice["text"] for choice in several["choices"]}) == 1
            reply = predictor.post("/v1/completions", prompt=prompt, max_tokens=1, temperature=0, logprobs=1)
            (served,) = reply["choices"][0]["logprobs"]["token_logprobs"]
            assert served == pytest.approx(float(log_probabilities(original, [prompt])[0, -1].max()), abs=0.02)
