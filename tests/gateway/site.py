"""Real gateway processes before a real NATS and manager, with trivial stage work."""

import asyncio
import threading
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx
from anyio.from_thread import start_blocking_portal

from modelyard import Client, InvalidInput
from modelyard._domain.events import ServiceReady, VerdictReached
from modelyard._domain.pipeline import Task
from modelyard_scorer.quality.job import score_submission
from modelyard_scorer.settings import ScorerSettings
from tests.gateway import predictors
from tests.gateway.pupils import pupil
from tests.support.daemons import answers, daemon, free_ports
from tests.support.nats import NatsServer
from tests.support.stack import COMMAND, environment
from tests.support.yard import open_yard, succeed, success, verdict

ADMIN_KEY = "the-first-admin-key"
# The variable with the key of the endpoint `outside`.
OUTSIDE_KEY = "TEST_OUTSIDE_KEY"


def unique(prefix="p"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Replica:
    def __init__(self, site, port, settings):
        self.url = f"http://127.0.0.1:{port}"
        self.log = site.folder / f"gateway-{port}.log"
        shared = {"nats_url": site.nats.url, "admin_key": ADMIN_KEY, "predictor_key": predictors.KEY}
        self._env = environment(site.folder, port=port, endpoints=site.endpoints, **shared, **settings)
        self._exits = site.exits
        self.client = self.client_with(ADMIN_KEY)
        self.http = self.http_with(ADMIN_KEY)
        self.start()

    def start(self):
        is_ready = partial(answers, f"{self.url}/healthz")
        self.process = self._exits.enter_context(
            daemon([*COMMAND, "service", "gateway"], self.log, is_ready, self._env)
        )

    def client_with(self, key):
        return self._exits.enter_context(Client(self.url, key))

    def http_with(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)
        return self._exits.enter_context(http)

    def key(self, role, name=None, **fields):
        return self.client.request("POST", "/keys", json={"name": name or unique(role), "role": role, **fields})["key"]

    def deploy(self, **fields):
        """The label `stress: fail` or `quantize: fail` makes that stage fail.

        With `knows`, it is a `pupil` for the real quality scorer. `bits` is its loss on prose.
        """
        record = self.client.submit({"model_repo": "acme/tiny", "profile": False, **fields})
        return self.client.wait(record.id, until="verdicts", timeout=120).id


class Site:
    def __init__(self, folder, exits):
        self.folder, self.exits = folder, exits
        self.nats = exits.enter_context(NatsServer(folder / "nats"))
        self.portal = portal = exits.enter_context(start_blocking_portal())
        self.call = portal.call
        self.predictors = exits.enter_context(portal.wrap_async_context_manager(predictors.Predictors().serving()))
        self.endpoints = {"outside": {"url": f"{self.predictors.url}/outside/v1", "key_env": OUTSIDE_KEY}}
        yard = open_yard(
            self.nats.url, folder, developer_quota=2, endpoints=self.endpoints, predictor_key=predictors.KEY
        )
        self.yard = exits.enter_context(portal.wrap_async_context_manager(yard))
        self.failing_stress = set()
        # The quality score of a model with the label `slow` waits for this.
        self.slow_quality = threading.Event()
        work = {"quantize": self._quantize, "deploy": self._deploy, "stress": self._stress, "quality": self._quality}
        self.call(partial(self.yard.start_workers, **work, safety=self._hang_on_cue, profile=self._hang_on_cue))

    def replica(self, **settings):
        return Replica(self, free_ports(1)[0], settings)

    async def _quantize(self, job):
        if job.submission.labels.get("quantize") == "fail":
            raise InvalidInput("the checkpoint is cut off", code="corrupt")
        fidelity, ready = success(Task.QUANTIZE, job.record)
        bits = float(job.submission.labels.get("bits", 1.1))
        return [
            fidelity,
            ready.model_copy(update={"artifact": ready.artifact.model_copy(update={"bits_per_byte": bits})}),
        ]

    async def _quality(self, job):
        if "knows" not in job.submission.labels:
            return success(Task.QUALITY, job.record)
        if job.submission.labels.get("quality") == "fail":
            raise InvalidInput("a regex took too long")
        self.predictors.interceptors[job.id] = pupil(job.submission.labels["knows"])
        while "slow" in job.submission.labels and not self.slow_quality.is_set():
            await asyncio.sleep(0.02)
        scored = await score_submission(job, ScorerSettings(endpoints=self.endpoints))
        return VerdictReached(name="quality", verdict=scored)

    async def _deploy(self, job):
        return ServiceReady(url=f"{self.predictors.url}/{job.id}")

    async def _hang_on_cue(self, job):
        if job.submission.labels.get(job.task) == "hang":
            await asyncio.Event().wait()
        return await succeed(job)

    async def _stress(self, job):
        if job.id in self.failing_stress or job.submission.labels.get("stress") == "fail":
            return verdict("stress", "failed", reason="too slow")
        return verdict("stress", mean=float(job.submission.labels.get("mean", 1)))


@contextmanager
def open_site(folder):
    with ExitStack() as exits:
        yield Site(folder, exits)
