"""Plays the scheduler and the kubelet for one namespace's model servers, and where none runs their controller too.

Each gets a real Pod resource, and its container's command runs as a local process.
"""

import os
import subprocess
import sysconfig
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from modelyard_deployer.cluster.diagnosis import condition
from tests.cluster.chart import Release
from tests.support.daemons import answers, free_ports
from tests.support.kubernetes import path_of

_NOT_POD_FIELDS = ("minReplicas", "maxReplicas", "labels", "annotations")
_KSERVES_DEFAULTS = {"cpu": "1", "memory": "2Gi"}
_MERGE = {"Content-Type": "application/merge-patch+json"}


def local_environment(home: Path, port: int) -> dict[str, str]:
    """What an image and a pod's own network would provide."""
    return {
        "PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.defpath}",
        "HOME": str(home),
        "MODELYARD_HOME": str(home),
        "MODELYARD_HOST": "127.0.0.1",
        "MODELYARD_PORT": str(port),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class _Pod:
    def __init__(self, container: dict, env: dict[str, str], folder: Path, host: str, port: int):
        self.url = f"http://{host}:{port}"
        self.container, self.env = container, env | local_environment(folder, port) | {"MODELYARD_HOST": host}
        self.log = folder / "log"
        self.restarts, self.last_state = 0, {}
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.container["command"], env=self.env, stdout=log, stderr=log)

    def status(self) -> dict:
        state, is_ready = {"running": {}, "waiting": None}, False
        if (code := self.process.poll()) is not None:
            self.last_state = {"terminated": {"exitCode": code, "reason": "Error", "message": self.log.read_text()}}
            state = {"running": None, "waiting": {"reason": "CrashLoopBackOff"}}
            if self.restarts < 2:
                self.restarts += 1
                self.start()
        else:
            is_ready = answers(f"{self.url}{self.container['readinessProbe']['httpGet']['path']}")
        return container_status(ready=is_ready, restartCount=self.restarts, state=state, lastState=self.last_state)


def container_status(**fields) -> dict:
    base = {"name": "kserve-container", "image": "some-image", "imageID": "", "ready": False, "restartCount": 0}
    return {"containerStatuses": [base | fields]}


class Kubelet:
    def __init__(self, release: Release, folder: Path):
        self._release, self._folder, self._http = release, folder, release.cluster.http
        self.pods: dict[str, _Pod] = {}
        # While this is set, pods get it as their status, and nothing is started.
        self.pod_status: dict | None = None

    def reconcile(self):
        for pod in self._release.of_servers("v1", "Pod"):
            name = pod["metadata"]["name"]
            path = path_of("v1", "Pod", self._release.namespace, name)
            if "deletionTimestamp" in pod["metadata"]:
                if running := self.pods.get(name):
                    running.process.terminate()
                    running.process.wait()
                    del self.pods[name]
                self._http.delete(path, params={"gracePeriodSeconds": 0})
            elif self.pod_status:
                self._patch(f"{path}/status", {"status": self.pod_status})
            elif name in self.pods:
                status = self.pods[name].status()
                ready = {"type": "Ready", "status": str(status["containerStatuses"][0]["ready"])}
                self._patch(f"{path}/status", {"status": status | {"phase": "Running", "conditions": [ready]}})
            elif address := self._address(pod):
                binding = {"metadata": {"name": name}, "target": {"name": "node"}}
                if self._http.post(f"{path}/binding", json=binding).is_success:
                    (folder := self._folder / name).mkdir(parents=True, exist_ok=True)
                    [container] = pod["spec"]["containers"]
                    self.pods[name] = _Pod(container, self._release.environment(container), folder, *address)

    def _address(self, pod: dict) -> tuple[str, int] | None:
        """In place of kube-proxy, a pod listens where the Service that selects it does."""
        if self._release.backend == "kserve":
            return "127.0.0.1", free_ports(1)[0]
        specs = [service["spec"] for service in self._release.of_servers("v1", "Service")]
        selecting = [spec for spec in specs if spec["selector"].items() <= pod["metadata"]["labels"].items()]
        return next(((spec["clusterIP"], spec["ports"][0]["targetPort"]) for spec in selecting), None)

    def _patch(self, path: str, changes: dict):
        reply = self._http.patch(path, json=changes, headers=_MERGE)
        assert reply.is_success or reply.status_code == 404, reply.text


class Controller(Kubelet):
    """Also plays KServe or the Deployment controller, and the garbage collector."""

    def reconcile(self):
        pods = {pod["metadata"]["name"]: pod for pod in self._release.of_servers("v1", "Pod")}
        for workload in self._release.workloads():
            name = workload["metadata"]["name"]
            path = path_of(*self._release.kind, self._release.namespace, name)
            if "deletionTimestamp" not in workload["metadata"]:
                pod = pods.get(name) or self._create(name, workload["spec"])
                self._patch(f"{path}/status", {"status": self._status(name, pod)})
            elif name in pods:
                self._http.delete(path_of("v1", "Pod", self._release.namespace, name))
            else:
                self._patch(path, {"metadata": {"finalizers": None}})
        super().reconcile()

    def _create(self, name: str, wanted: dict) -> dict:
        if predictor := wanted.get("predictor"):
            spec = {key: value for key, value in predictor.items() if key not in _NOT_POD_FIELDS}
            [container] = spec["containers"]
            given = container.get("resources", {})
            container["resources"] = {kind: _KSERVES_DEFAULTS | given.get(kind, {}) for kind in ("requests", "limits")}
            labels = predictor.get("labels", {})
        else:
            spec, labels = wanted["template"]["spec"], wanted["template"]["metadata"]["labels"]
        metadata = {"name": name, "namespace": self._release.namespace, "labels": labels}
        return self._release.cluster.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        ).json()

    def _status(self, name: str, pod: dict) -> dict:
        is_ready = name in self.pods and condition(pod, "Ready").get("status") == "True"
        if self._release.backend == "kubernetes":
            return {"replicas": 1, "readyReplicas": int(is_ready)}
        address = {"address": {"url": self.pods[name].url}} if is_ready else {}
        return {"conditions": [{"type": "Ready", "status": str(is_ready)}], **address}


@contextmanager
def running_controller(release: Release, folder: Path, kind: type[Kubelet] = Controller) -> Iterator[Kubelet]:
    controller, stopping = kind(release, folder), threading.Event()

    def loop():
        while not stopping.wait(0.2):
            controller.reconcile()

    with ThreadPoolExecutor() as thread:
        running = thread.submit(loop)
        try:
            yield controller
        finally:
            stopping.set()
            error = running.exception()
            for pod in controller.pods.values():
                pod.process.kill()
                pod.process.wait()
            if error:
                raise error
