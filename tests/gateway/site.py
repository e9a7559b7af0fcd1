"""Real gateway processes before a real NATS and manager, with trivial stage work."""

import asyncio
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx
from anyio.from_thread import start_blocking_portal

from modelyard import Client, InvalidInput
from modelyard._domain.events import ServiceReady
from modelyard._domain.pipeline import Task
from tests.gateway import predictors
from tests.support.daemons import answers, daemon, free_ports
from tests.support.nats import NatsServer
from tests.support.stack import COMMAND, environment
from tests.support.yard import open_yard, succeed, success, verdict

ADMIN_KEY = "the-first-admin-key"


def unique(prefix="p"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Replica:
    def __init__(self, site, port, settings):
        self.url = f"http://127.0.0.1:{port}"
        self.log = site.folder / f"gateway-{port}.log"
        shared = {"nats_url": site.nats.url, "admin_key": ADMIN_KEY, "predictor_key": predictors.KEY}
        self._env = environment(site.folder, port=port, **shared, **settings)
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

    def key(self, role, name=None):
        return self.client.request("POST", "/keys", json={"name": name or unique(role), "role": role})["key"]

    def deploy(self, **fields):
        """The label `stress: fail` or `quantize: fail` makes that stage fail."""
        record = self.client.submit({"model_repo": "acme/tiny", "profile": False, **fields})
        return self.client.wait(record.id, until="verdicts", timeout=120).id


class Site:
    def __init__(self, folder, exits):
        self.folder, self.exits = folder, exits
        self.nats = exits.enter_context(NatsServer(folder / "nats"))
        self.portal = portal = exits.enter_context(start_blocking_portal())
        self.call = portal.call
        self.predictors = exits.enter_context(portal.wrap_async_context_manager(predictors.Predictors().serving()))
        yard = open_yard(self.nats.url, folder, developer_quota=2)
        self.yard = exits.enter_context(portal.wrap_async_context_manager(yard))
        self.failing_stress = set()
        work = {"quantize": self._quantize, "deploy": self._deploy, "stress": self._stress}
        self.call(partial(self.yard.start_workers, **work, safety=self._hang_on_cue, profile=self._hang_on_cue))

    def replica(self, **settings):
        return Replica(self, free_ports(1)[0], settings)

    async def _quantize(self, job):
        if job.submission.labels.get("quantize") == "fail":
            raise InvalidInput("the checkpoint is cut off", code="corrupt")
        return success(Task.QUANTIZE, job.record)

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
