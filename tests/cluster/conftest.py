import pytest

from tests.support.kubernetes import run_kubernetes
from tests.support.minio import minio, minio_url

__all__ = ["minio", "minio_url"]


@pytest.fixture(scope="package")
def kubernetes(tmp_path_factory):
    with run_kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def kserve(kubernetes):
    """The cluster, with KServe's real CRD."""
    kubernetes.install_kserve()
    return kubernetes


@pytest.fixture(scope="session")
def tiny_artifact(tiny_llama, tmp_path_factory):
    from modelyard._domain.submission import parse_submission
    from modelyard_quantizer.settings import QuantizerSettings
    from modelyard_quantizer.standalone import quantize_into

    folder = tmp_path_factory.mktemp("artifact")
    wanted = parse_submission({"model_repo": str(tiny_llama)})
    quantize_into(folder, wanted, QuantizerSettings(), gguf=True, fidelity=False)
    return folder


@pytest.fixture(scope="package")
def controlled(tmp_path_factory):
    """Another cluster, with Kubernetes' own controllers."""
    with run_kubernetes(tmp_path_factory.mktemp("controlled")) as cluster, cluster.real_controllers():
        yield cluster
