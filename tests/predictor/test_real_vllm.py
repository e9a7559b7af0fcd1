"""Submissions from end to end on the real vLLM. `make test-vllm` runs them."""

import openai
import pytest

from tests.predictor.harness import HELLO, VLLM, VLLM_FLAGS
from tests.support.stack import running_stack

pytestmark = [pytest.mark.skipif(not VLLM, reason="make test-vllm runs it"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    classes = {"default": {"engine": "vllm", "engine_args": VLLM_FLAGS}}
    with running_stack(tmp_path_factory.mktemp("vllm"), serving_classes=classes, vllm_program=VLLM) as stack:
        yield stack


def submit(stack, model, scheme):
    fields = {"model_repo": str(model), "quantization": {"scheme": scheme}, "profile": False}
    return stack.client.wait(stack.client.submit(fields).id, until="verdicts", timeout=800)


@pytest.mark.parametrize("scheme", ["none", "w4"])
def test_a_model_is_checked_deployed_and_answers(stack, tiny_llama, scheme):
    record = submit(stack, tiny_llama, scheme)
    assert record.status == "deployed", record.failure
    assert (record.artifact.engine, record.artifact.scheme) == ("vllm", scheme)
    with openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.key, max_retries=0) as client:
        stop = [f"never said {number}" for number in range(16)]
        reply = client.chat.completions.create(
            model=record.id, messages=HELLO, max_tokens=5, n=2, seed=2**63 - 1, stop=stop
        )
    assert [len(choice.message.content.split()) for choice in reply.choices] == [5, 5]
    stack.client.deactivate(record.id)


def test_a_model_that_it_cannot_load_fails_with_the_cause(stack, tiny_llama):
    """Its CPU build has no kernel for 8-bit weights."""
    failure = submit(stack, tiny_llama, "w8").failure
    assert (failure.kind, failure.code) == ("input", "unservable")
    assert "Failed to find a kernel" in failure.message
