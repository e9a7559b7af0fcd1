"""The real `helm install`, `upgrade` and `uninstall`, with Kubernetes' own controllers making the pods' objects.

The pods' commands run as local processes, NATS's among them, with the files and variables that the chart gives them.
"""

import re
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product

import pytest

from tests.cluster.chart import SERVICES, Release, helm
from tests.cluster.containers import diagnose, running_containers
from tests.cluster.controller import Kubelet, running_controller
from tests.cluster.secure_nats import SecureNats
from tests.support.daemons import answers, daemon, free_ports
from tests.support.nats import nats_program
from tests.support.programs import program
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes"), pytest.mark.timeout(600)]


@contextmanager
def the_charts_nats(release, folder):
    """Gives a function that turns the servers' names and ports into those on loopback."""
    files = release.get("v1", "ConfigMap", "yard-nats")["data"]
    ports = dict(zip(product("012", ("4222", "6222", "8222")), free_ports(9), strict=True))

    def here(text):
        pattern = rf"yard-nats-(\d)\.yard-nats\.{release.namespace}\.svc:(\d+)"
        return re.sub(pattern, lambda found: f"127.0.0.1:{ports[found.groups()]}", text)

    with ExitStack() as running:
        for number in "012":
            pod, home = release.get("v1", "Pod", f"yard-nats-{number}"), folder / number
            home.mkdir(parents=True)
            own = files["nats.conf"].replace("0.0.0.0", f"yard-nats-{number}.yard-nats.{release.namespace}.svc")
            (home / "nats.conf").write_text(here(own).replace("/data", f'"{home}"'))
            (home / "users.conf").write_text(files["users.conf"])
            env = {name: here(value) for name, value in release.environment(pod["spec"]["containers"][0]).items()}
            is_up = partial(answers, f"http://127.0.0.1:{ports[number, '8222']}/varz")
            command = [nats_program(), "--config", home / "nats.conf"]
            running.enter_context(
                daemon(command, folder / f"{number}.log", is_up, env | {"POD_NAME": f"nats-{number}"})
            )
        until(lambda: all(answers(f"http://127.0.0.1:{ports[number, '8222']}/healthz") for number in "012"))
        yield here


def test_one_install_serves_an_upload_an_upgrade_keeps_it_and_an_uninstall_leaves_only_the_data(
    controlled, minio, tiny_llama, tmp_path
):
    controlled.create_namespace("ml")
    release = Release(controlled, "ml", [], "kubernetes")
    for secret in ("s3", "s3-read"):
        release.add_secret(secret, {name: value for name, value in minio.env.items() if name.startswith("AWS_")})
    values = {
        "backend": "kubernetes",
        "generateSecret": True,
        "nats": {"enabled": True},
        "ingress": {"enabled": True, "host": "yard.example.com", "tlsSecret": "cert"},
        "s3": {
            "endpointUrl": minio.url,
            "modelBucket": minio.model_bucket,
            "secret": "s3",
            "readOnlySecret": "s3-read",
        },
    }
    where = ["yard", "--namespace", "ml", "--kubeconfig", controlled.admin_kubeconfig]

    def names(kind, api_version="v1"):
        return sorted(each["metadata"]["name"] for each in release.get(api_version, kind)["items"])

    def count(component):
        return sum(name.startswith(f"yard-{component}-") for name in names("Pod"))

    installed = helm("install", *where, values=values)
    assert (installed.returncode, "https://yard.example.com" in installed.stdout) == (0, True), installed.stderr
    expected = dict.fromkeys(SERVICES, 1) | {"manager": 2, "gateway": 2, "nats": 3}
    until(lambda: {component: count(component) for component in expected} == expected)
    keys = release.get("v1", "Secret", "modelyard")["data"]

    with the_charts_nats(release, tmp_path / "nats") as here:
        environments = {
            service: {name: here(value) for name, value in release.environment(release.container(service)).items()}
            for service in SERVICES
        }
        environments["deployer"]["MODELYARD_KUBECONFIG"] = str(release.kubeconfig(tmp_path))
        with running_controller(release, tmp_path / "pods", Kubelet) as kubelet:
            with running_containers(tmp_path / "containers", environments) as containers, containers.client() as client:
                submission = {"model_repo": str(tiny_llama), "profile": False, "gates": {"min_quality": 0}}
                record = client.wait(client.submit(submission, upload=True).id, timeout=400)
                assert record.status == "deployed", record.failure
                assert diagnose(containers.environments["deployer"], "cluster") == []
                serving = list(kubelet.pods)

                shrunk = helm("upgrade", *where, values=values | {"nats": values["nats"] | {"replicas": 1}})
                assert "NATS would drop its streams" in shrunk.stderr
                upgraded = helm("upgrade", *where, values=values | {"services": {"gateway": {"replicas": 3}}})
                assert upgraded.returncode == 0, upgraded.stderr
                until(lambda: count("gateway") == 3)
                assert (release.get("v1", "Secret", "modelyard")["data"], list(kubelet.pods)) == (keys, serving)
                assert client.chat(record.id, "Hi", max_tokens=4)
                assert client.pull(record.id, tmp_path / "pulled").bytes == record.artifact.bytes

            subprocess.run([program("helm"), "uninstall", *where], check=True, capture_output=True)
            until(lambda: not (names("Pod") or names("Service") or names("Deployment", "apps/v1") or kubelet.pods))
    assert SecureNats(tmp_path / "nats", []).violations() == []
    assert names("Secret") == ["modelyard", "s3", "s3-read"]
    assert names("PersistentVolumeClaim") == [f"data-yard-nats-{number}" for number in range(3)]
