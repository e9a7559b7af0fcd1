"""A real kube-apiserver and etcd on loopback. There is no scheduler or kubelet, and controllers run only on request."""

import gzip
import json
import os
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.daemons import answers, daemon, free_ports
from tests.support.programs import program
from tests.support.waiting import until

_ADMIN_TOKEN = "test-admin-token"
_ADMIN = {"Authorization": f"Bearer {_ADMIN_TOKEN}"}
_APPLY = {"Content-Type": "application/apply-patch+yaml"}


def path_of(api_version: str, kind: str, namespace: str | None = None, name: str = "") -> str:
    plural = f"{kind.lower()}s".replace("ys", "ies").replace("sss", "sses")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}{scope}/{plural}/{name}".rstrip("/")


class Kubernetes:
    """The cluster as its administrator sees it."""

    def __init__(self, port: int, ca_file: Path):
        self.port, self.ca_file = port, ca_file
        trust = ssl.create_default_context(cafile=ca_file)
        url = f"https://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=url, headers=_ADMIN, verify=trust, trust_env=False, timeout=120)

    def apply(self, resource: dict) -> httpx.Response:
        metadata = resource["metadata"]
        reply = self.http.patch(
            path_of(resource["apiVersion"], resource["kind"], metadata.get("namespace"), metadata["name"]),
            params={"fieldManager": "test", "fieldValidation": "Strict"},
            headers=_APPLY,
            content=json.dumps(resource),
        )
        assert reply.is_success, reply.text
        return reply

    def create_namespace(self, name: str) -> None:
        """Under the strictest pod security standard, which refuses pods and warns about Deployments."""
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}})

    def kubeconfig(self, file: Path, namespace: str, account: str, port: int | None = None) -> Path:
        """Signs in as a service account, optionally through another port."""
        reply = self.http.post(f"{path_of('v1', 'ServiceAccount', namespace, account)}/token", json={"spec": {}})
        return self._kubeconfig(file, reply.raise_for_status().json()["status"]["token"], port)

    @property
    def admin_kubeconfig(self) -> Path:
        return self._kubeconfig(self.ca_file.with_name("admin.kubeconfig"), _ADMIN_TOKEN)

    @contextmanager
    def real_controllers(self) -> Iterator[None]:
        """Those that make and collect pods' objects."""
        command = [
            program("kube-apiserver").with_name("kube-controller-manager"),
            f"--kubeconfig={self.admin_kubeconfig}",
            "--controllers=deployment,replicaset,statefulset,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        ]
        with daemon(command, self.ca_file.with_name("controllers.log"), lambda: True, {}):
            yield

    def _kubeconfig(self, file: Path, token: str, port: int | None = None) -> Path:
        server = {"server": f"https://127.0.0.1:{port or self.port}", "certificate-authority": str(self.ca_file)}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        file.write_text(json.dumps(config))
        return file

    def install_kserve(self) -> None:
        named = os.environ.get("MODELYARD_TEST_KSERVE_CRD")
        if not named:
            pytest.skip("set MODELYARD_TEST_KSERVE_CRD to KServe's full InferenceService CRD (YAML, or gzipped)")
        listing = path_of("serving.kserve.io/v1beta1", "InferenceService")
        if not self.http.get(listing).is_success:
            with (gzip.open if named.endswith(".gz") else open)(named, "rb") as file:
                crd = yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            self.http.post(path_of(crd["apiVersion"], crd["kind"]), json=crd).raise_for_status()
            until(lambda: self.http.get(listing).is_success)


@contextmanager
def run_kubernetes(folder: Path) -> Iterator[Kubernetes]:
    client_port, peer_port, port = free_ports(3)
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    (folder / "tokens.csv").write_text(f"{_ADMIN_TOKEN},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True, capture_output=True)
    etcd = [
        program("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
    ]
    api_server = [
        program("kube-apiserver"),
        f"--etcd-servers={clients}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=127.77.0.0/16",  # So that a pod's process can listen on its Service's address.
        "--authorization-mode=RBAC",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        f"--service-account-key-file={folder / 'accounts.key'}",
        f"--service-account-signing-key-file={folder / 'accounts.key'}",
        "--service-account-issuer=modelyard-tests",
        "--enable-priority-and-fairness=false",
    ]

    def is_ready() -> bool:
        return answers(f"https://127.0.0.1:{port}/readyz", _ADMIN)

    with (
        daemon(etcd, folder / "etcd.log", lambda: answers(f"{clients}/health"), {"ETCD_UNSUPPORTED_ARCH": "arm64"}),
        daemon(api_server, folder / "apiserver.log", is_ready, {"GOGC": "400"}),
    ):
        cluster = Kubernetes(port, folder / "apiserver.crt")
        with closing(cluster.http):
            yield cluster
