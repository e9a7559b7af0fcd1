"""A real model through the services as the chart configures them: MinIO, NATS with TLS, and a real API server."""

import os

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.cluster.chart import NATS_PASSWORDS, SERVICES, install_beside
from tests.cluster.containers import running_containers
from tests.cluster.controller import running_controller
from tests.cluster.secure_nats import make_certificate, secure_nats
from tests.support.waiting import until

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# How this machine reaches the hub, and where it has cached it.
_HUB_VARIABLES = ("HF_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def environment_of(release, service: str, folder, tls) -> dict[str, str]:
    """The chart's, with the files that would be mounted."""
    chart = release.environment(release.container(service))
    env = {name: value.replace("/etc/nats-tls", str(tls)) for name, value in chart.items()}
    if service == "deployer":
        env["MODELYARD_KUBECONFIG"] = str(release.kubeconfig(folder))
    if service == "quantizer":
        env |= {name: value for name, value in os.environ.items() if name.upper().startswith(_HUB_VARIABLES)}
        env["HF_HUB_CACHE"] = HF_HUB_CACHE
    return env


@pytest.mark.slow
def test_a_real_model_is_deployed_and_torn_down_while_another_waits_for_the_gpu(kserve, minio, tiny_llama, tmp_path):
    tls = make_certificate(tmp_path / "tls")
    with secure_nats(tmp_path / "nats", NATS_PASSWORDS, tls=tls) as nats:
        values = {
            "nats": {"url": nats.url, "replicas": 1, "tlsSecret": "tls", "mutualTls": True},
            "gpuBudget": 1,
            "servingClasses": {"default": {"gpus": 1, "engine": "llama.cpp"}},
        }
        release = install_beside(minio, kserve, values)
        environments = {service: environment_of(release, service, tmp_path, tls) for service in SERVICES}
        with (
            running_controller(release, tmp_path / "pods") as controller,
            running_containers(tmp_path / "containers", environments) as containers,
            containers.client() as client,
        ):
            real = client.submit({"model_repo": REAL_MODEL, "profile": False}).id
            tiny = client.submit({"model_repo": str(tiny_llama), "profile": False, "gates": {"min_quality": 0}}).id
            record = client.wait(real, timeout=240)
            assert record.status == "deployed", record.failure
            assert record.artifact.uri.startswith(f"s3://{minio.model_bucket}/")
            assert "Paris" in client.chat(real, "What is the capital of France?", max_tokens=12, temperature=0)

            until(lambda: "0 of 1 are free" in str(client.get(tiny).waiting))
            assert len(release.workloads()) == 1
            client.teardown(real)
            assert client.wait(real, timeout=240).status == "torndown"
            assert client.wait(tiny, timeout=240).status == "deployed"

            client.teardown(tiny)
            assert client.wait(tiny, timeout=240).status == "torndown"
            left = [key for key in minio.keys(minio.model_bucket) if "/data/exams/" not in key]
            assert (release.workloads(), controller.pods, left) == ([], {}, [])
        assert nats.violations() == []
