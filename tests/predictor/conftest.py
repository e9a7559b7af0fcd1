import pytest

from tests.predictor.harness import quantized, running


@pytest.fixture(scope="session")
def llama_artifact(tmp_path_factory):
    """A tiny ChatML model with a byte-level tokenizer. Tests that alter it take a copy."""
    return quantized(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="session")
def mistral_artifact(tmp_path_factory):
    """A tiny model with a SentencePiece tokenizer, which adds a start token and a leading space."""
    return quantized(tmp_path_factory.mktemp("mistral"), "mistral")


@pytest.fixture(scope="package")
def predictor(llama_artifact):
    with running(llama_artifact, max_prompt_bytes=200_000) as process:
        yield process
