"""The real manager and worker wrapper on a real bus, inside the test's own event loop, with trivial stage work."""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager
from functools import partial

from modelyard import Verdict
from modelyard._bus.connection import connect, patiently
from modelyard._bus.envelope import SUBMIT_SUBJECT, Caller, Message
from modelyard._bus.service import serve
from modelyard._bus.topology import CONSUMERS, EVENTS
from modelyard._domain import events
from modelyard._domain.pipeline import WORKERS, Task, tasks_of
from modelyard._domain.record import Artifact
from modelyard._worker import TaskRouter
from modelyard_manager.service import manage
from modelyard_manager.settings import ManagerSettings
from tests.support.waiting import eventually

ADMIN = Caller()
ARTIFACT = Artifact(uri="file:///nowhere/", scheme="w8", engine="llama.cpp", bytes=1)


def verdict(name, outcome="passed", **figures):
    return events.VerdictReached(name=name, verdict=Verdict(outcome=outcome, **figures))


def success(task, record):
    """What a worker reports when the task went well."""
    match task:
        case Task.QUANTIZE:
            return [verdict("fidelity"), events.ModelReady(artifact=ARTIFACT, fidelity_checked=True)]
        case Task.DEPLOY:
            return [events.ServiceReady(url="http://127.0.0.1:9")]
        case Task.DEPLOY_TWIN:
            return [events.ProfilerReady(url="http://127.0.0.1:9")]
        case Task.CHECK_SOURCE:
            return [events.SourceChecked()]
        case Task.REMOVE_TWIN:
            return [events.ProfilerRemoved()]
        case Task.REMOVE_SERVICE:
            return [events.ServiceRemoved(cause=record.removal)]
        case Task.REMOVE_MODEL:
            return [events.ModelRemoved(cause=record.removal)]
    return [verdict(task.verdict)]


async def succeed(job):
    return success(job.task, job.record)


def stand_in(service, slots, **handlers):
    router = TaskRouter(service)
    for task in tasks_of(service):
        router.add_task(task, handlers.get(task, succeed), slots)
    return router


class Yard:
    def __init__(self, settings, bus):
        self.settings, self.bus = settings, bus
        self.running = []

    def start(self, name, main):
        """Runs a service's main coroutine. Cancelling the task that this returns is its SIGTERM."""
        self.running.append(asyncio.create_task(serve(name, self.settings, main)))
        return self.running[-1]

    async def start_manager(self):
        task = self.start("manager", partial(manage, self.settings))
        await patiently(partial(self.bus.consumer_info, CONSUMERS[-1]))
        return task

    def start_workers(self, *names, slots=8, **handlers):
        """All four services, or those named. A keyword such as `stress=fn` replaces that task's trivial work."""
        return [self.start(name, stand_in(name, slots, **handlers).serve) for name in names or WORKERS]

    async def stop(self, *tasks):
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def try_submit(self, caller=ADMIN, **fields):
        return await self.bus.ask(
            SUBMIT_SUBJECT, json.dumps({"model_repo": "acme/tiny", **fields}).encode(), caller, 60
        )

    async def submit(self, caller=ADMIN, **fields):
        answer = await self.try_submit(caller, **fields)
        assert answer.code is None, answer
        return answer.submission_id

    async def ask(self, submission_id, event, caller=ADMIN):
        """`event` may be an action's name."""
        message = Message(submission_id, events.ActionRequested(action=event) if isinstance(event, str) else event)
        return await self.bus.ask(message.subject, message.body(), caller, 60)

    async def publish(self, submission_id, event, generation=None):
        await self.bus.publish(Message(submission_id, event, generation), uuid.uuid4().hex)

    async def until(self, submission_id, condition):
        """The record, once it meets the condition."""

        async def probe():
            record = await patiently(lambda: self.bus.record(submission_id))
            return record if record and condition(record) else None

        return await eventually(probe)

    async def settled(self, submission_id, status):
        """The record, once it has that status and no work is left."""
        return await self.until(submission_id, lambda record: record.status == status and not record.wanted)

    async def events(self, subject):
        """The bodies of all stored events that match."""
        bodies, seq = [], 0
        while stored := await self.bus.first_from(EVENTS, subject, seq + 1):
            seq = stored.seq
            bodies.append(json.loads(stored.data))
        return bodies


@asynccontextmanager
async def open_yard(nats_url, home, **settings):
    """The manager is running; workers are for the test to start."""
    config = ManagerSettings(**{"nats_url": nats_url, "home": home, "retry_delay": 0.01, **settings})
    async with connect("test", config) as bus:
        yard = Yard(config, bus)
        try:
            yard.manager = await yard.start_manager()
            yield yard
        finally:
            await yard.stop(*yard.running)
