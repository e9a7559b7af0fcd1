"""Renders the Helm chart, and reads from it what a pod would be given."""

import base64
import json
import re
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.kubernetes import Kubernetes, path_of
from tests.support.programs import program

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "helm" / "modelyard"
SERVICES = ("manager", "quantizer", "deployer", "checker", "scorer", "arena", "webhooks", "gateway")
SECRETS = {name: f"test-secret-{name}" for name in ("admin-key", "predictor-key", *(f"nats-{s}" for s in SERVICES))}
NATS_PASSWORDS = {f"NATS_{service.upper()}_PASSWORD": SECRETS[f"nats-{service}"] for service in SERVICES}


def helm(*arguments, values: dict | None = None) -> subprocess.CompletedProcess:
    command = [program("helm"), *arguments, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def rendered(namespace: str = "ml", values: dict | None = None) -> list[dict]:
    result = helm("template", "yard", "--namespace", namespace, values=values)
    assert result.returncode == 0, result.stderr
    return [resource for resource in yaml.safe_load_all(result.stdout) if resource]


@dataclass
class Release:
    """The chart, installed as `yard` in a namespace of its own."""

    cluster: Kubernetes
    namespace: str
    warnings: list[str]
    backend: str = "kserve"

    @classmethod
    def install(cls, cluster: Kubernetes, values: dict | None = None) -> "Release":
        namespace = f"test-{uuid.uuid4().hex[:8]}"
        cluster.create_namespace(namespace)
        replies = [cluster.apply(resource) for resource in rendered(namespace, values)]
        release = cls(cluster, namespace, [text for reply in replies for text in reply.headers.get_list("warning")])
        release.backend = (values or {}).get("backend", "kserve")
        release.add_secret("modelyard", SECRETS)
        return release

    def add_secret(self, name: str, data: dict[str, str]) -> None:
        metadata = {"name": name, "namespace": self.namespace}
        self.cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})

    def get(self, api_version: str, kind: str, name: str = "") -> dict:
        return self.cluster.http.get(path_of(api_version, kind, self.namespace, name)).raise_for_status().json()

    @property
    def kind(self) -> tuple[str, str]:
        """That of the model servers."""
        return (
            ("apps/v1", "Deployment")
            if self.backend == "kubernetes"
            else ("serving.kserve.io/v1beta1", "InferenceService")
        )

    def workloads(self) -> list[dict]:
        return self.of_servers(*self.kind)

    def of_servers(self, api_version: str, kind: str) -> list[dict]:
        found = self.get(api_version, kind)["items"]
        return [each for each in found if "modelyard/server" in each["metadata"].get("labels", {})]

    def container(self, service: str) -> dict:
        return self.get("apps/v1", "Deployment", f"yard-{service}")["spec"]["template"]["spec"]["containers"][0]

    def kubeconfig(self, folder: Path, service: str = "deployer", port: int | None = None) -> Path:
        return self.cluster.kubeconfig(folder / f"{service}.kubeconfig", self.namespace, f"yard-{service}", port)

    def environment(self, container: dict) -> dict[str, str]:
        """Resolves references as the kubelet does. A missing key is a KeyError."""
        variables = {}
        for source in container.get("envFrom", []):
            if "configMapRef" in source:
                variables |= self.get("v1", "ConfigMap", source["configMapRef"]["name"])["data"]
            else:
                variables |= self._secret(source["secretRef"]["name"])
        for variable in container.get("env", []):
            if "value" in variable:
                variables[variable["name"]] = expand(variable["value"], variables)
                continue
            if not (reference := variable["valueFrom"].get("secretKeyRef")):
                continue
            secret = self._secret(reference["name"])
            if reference["key"] in secret or not reference.get("optional"):
                variables[variable["name"]] = secret[reference["key"]]
        return variables

    def _secret(self, name: str) -> dict[str, str]:
        return {key: base64.b64decode(value).decode() for key, value in self.get("v1", "Secret", name)["data"].items()}


def expand(text: str, variables: dict[str, str]) -> str:
    """Kubernetes' rule: `$(NAME)` is replaced where NAME is set, and `$$` is one `$`."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda match: variables.get(match[1], match[0]) if match[1] else "$", text)


def install_beside(minio, cluster: Kubernetes, values: dict | None = None) -> Release:
    """A release that keeps its artifacts in this MinIO."""
    buckets = {"modelBucket": minio.model_bucket, "rewardBucket": minio.env["MODELYARD_S3_REWARD_BUCKET"]}
    s3 = {"endpointUrl": minio.url, "secret": "s3", "readOnlySecret": "s3-read", **buckets}
    release = Release.install(cluster, {"s3": s3, **(values or {})})
    for secret in ("s3", "s3-read"):
        release.add_secret(secret, {name: value for name, value in minio.env.items() if name.startswith("AWS_")})
    return release
