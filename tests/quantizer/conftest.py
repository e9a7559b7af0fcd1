import itertools
from functools import partial

import pytest

from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import parse_submission
from modelyard_quantizer.settings import QuantizerSettings
from tests.quantizer.hub import FakeHub
from tests.quantizer.reference import Built
from tests.quantizer.service import start_quantizer
from tests.support.minio import Minio, minio, minio_url  # noqa: F401
from tests.support.models import tiny_model


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny models gain nothing from more, and threads that spin crawl on a busy machine."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def _dummy_credentials(monkeypatch):
    """Every job gets the environment of whichever test started the fork server."""
    for name, value in Minio.at("").env.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)


@pytest.fixture
def llama(tmp_path):
    return tiny_model(tmp_path / "llama")


@pytest.fixture
def start(yard):
    return partial(start_quantizer, yard)


@pytest.fixture
def quantize(tmp_path):
    from modelyard_quantizer.standalone import quantize_into

    outs = (tmp_path / f"out-{number}" for number in itertools.count())

    def run(model, *, gguf=False, fidelity=False, settings=None, report=lambda *_: None, fields=None, **quantization):
        wanted = parse_submission({"model_repo": str(model), "quantization": quantization, **(fields or {})})
        out, settings = next(outs), QuantizerSettings(**settings or {})
        return Built(out, *quantize_into(out, wanted, settings, report, gguf=gguf, fidelity=fidelity))

    return run


@pytest.fixture
def refusal(quantize, tmp_path):
    """The error that a model is refused with, having seen that nothing is left behind."""

    def run(model, kind=InvalidInput, **options):
        before = set(tmp_path.glob("out-*"))
        with pytest.raises(kind) as refused:
            quantize(model, **options)
        assert set(tmp_path.glob("out-*")) == before
        return refused.value

    return run


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from huggingface_hub import constants

    with FakeHub() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server
