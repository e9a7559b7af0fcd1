import asyncio
import shutil

import pytest

from modelyard._domain.capacity import STORAGE_SUBJECT
from modelyard._domain.events import ModelReady
from modelyard._domain.names import model_prefix
from modelyard._domain.submission import parse_submission
from modelyard._runtime.processes import marked, stop
from modelyard._store import open_store
from modelyard._store.manifest import Manifest
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.service import make_router
from modelyard_deployer.settings import DeployerSettings
from modelyard_quantizer.storage.usage import usage
from tests.support.yard import ARTIFACT, stand_in


@pytest.fixture(scope="package")
def artifact(tiny_llama, tmp_path_factory):
    from modelyard_quantizer.settings import QuantizerSettings
    from modelyard_quantizer.standalone import quantize_into

    folder = tmp_path_factory.mktemp("artifact") / "out"
    submission = parse_submission({"model_repo": str(tiny_llama)})
    quantize_into(folder, submission, QuantizerSettings(), gguf=True, fidelity=False)
    return folder


class Site:
    """The real deployer and real predictors. The other services do trivial work."""

    def __init__(self, yard, artifact):
        self.yard, self.artifact = yard, artifact
        self.store = open_store(yard.settings, "models")

    def start(self, handlers=None, **settings):
        quantizer = stand_in("quantizer", 8, **{"quantize": self._store_artifact, **(handlers or {})})
        quantizer.responder(STORAGE_SUBJECT, lambda bus, _: usage(bus, self.yard.settings))
        self.yard.start("quantizer", quantizer.serve)
        self.yard.start_workers("checker", "scorer", **handlers or {})
        return self.start_deployer(**settings)

    def start_deployer(self, **settings):
        quick = {"heal_seconds": 0.1, "retry_delay": 0.01, "predictor_key": "platform-key"}
        self.settings = DeployerSettings(home=self.yard.settings.home, **{**quick, **settings})
        self.backend = LocalBackend(self.settings)
        return self.yard.start("deployer", make_router(self.backend, self.settings).serve)

    def predictors(self, name):
        found = marked("MODELYARD_SERVER", str(self.settings.home / "run" / "servers" / f"{name}.json"))
        return [process for process in found if process.parent() not in found]

    async def names(self):
        return {server.name for server in await self.backend.servers()}

    async def _store_artifact(self, job):
        manifest = Manifest.model_validate_json((self.artifact / "manifest.json").read_bytes())
        await asyncio.to_thread(self.store.upload, model_prefix(job.id), self.artifact, manifest)
        return ModelReady(artifact=ARTIFACT.model_copy(update={"manifest_sha256": manifest.sha256}))


@pytest.fixture
def site(yard, artifact, monkeypatch, tmp_path):
    monkeypatch.setenv("MODELYARD_ENGINE_THREADS", "1")
    monkeypatch.setenv("MODELYARD_STACK", str(tmp_path))
    yield Site(
        yard, shutil.copytree(artifact, tmp_path / "artifact")
    )  # The store links to its files, and tests damage them.
    stop(marked("MODELYARD_STACK", str(tmp_path)), grace_seconds=0)
