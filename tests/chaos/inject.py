"""Makes each kind of fault happen, as its stage starts."""

import asyncio
import json
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from signal import SIGKILL, SIGTERM

import psutil

from modelyard._bus.connection import patiently
from modelyard._bus.topology import DECISIONS, EVENTS, RECORDS
from modelyard._runtime.processes import is_running
from tests.chaos.cluster import leader_of
from tests.chaos.users import STUCK_SECONDS
from tests.support.waiting import eventually

LEASE_SECONDS = 3
_PARENTS = {"engine": ("predictor",), "job": ("quantizer", "scorer")}
_RESULTS = {
    "quantize": "model.ready",
    "deploy": "service.ready",
    "stress": "verdict.stress",
    "safety": "verdict.safety",
}


class Injector:
    """`servers` and `links` are empty unless NATS is a cluster. The method for a kind has its name."""

    def __init__(self, stack, servers, links, disk, users, random):
        self.stack, self.servers, self.links, self.home_disk = stack, servers, links, disk
        self.users, self.bus, self.random = users, users.bus, random
        self._locks = defaultdict(asyncio.Lock)

    async def inject(self, fault):
        """Faults may overlap, but not on one victim: the end of a pause would also end a freeze."""
        on_nats = fault.kind in ("cut", "slow", "disk", "lapse")
        names = {"damage" if fault.kind == "damage" else fault.victim, *["nats-server"] * on_nats}
        async with AsyncExitStack() as held:
            for name in sorted(names):
                await held.enter_async_context(self._locks[name])
            await getattr(self, fault.kind)(fault)

    async def kill(self, fault, signal=SIGKILL):
        process = await self._victim(fault)
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal)
        for server in self.servers.values():
            if server.process.pid == process.pid:
                await asyncio.to_thread(server.process.wait)
                await eventually(lambda: patiently(partial(leader_of, self.bus, DECISIONS)))
                await asyncio.to_thread(server.start)

    async def term(self, fault):
        await self.kill(fault, SIGTERM)

    async def pause(self, fault):
        """For less than a lease, or for more."""
        async with _paused([await self._victim(fault)]):
            await self._a_while()

    async def lapse(self, fault):
        """Pauses every replica for longer than the lease. Whoever had the work may report only on a new attempt."""
        workers = await self._processes(fault.victim)
        submission_id = await self._stage_starts(fault.stage)
        async with _paused(workers) as all_paused:
            await asyncio.sleep(LEASE_SECONDS + 1)
            position = await patiently(partial(self.bus.last_seq, EVENTS))
            if all_paused and set(await self._processes(fault.victim)) == set(workers):
                self.users.lapses.append((submission_id, _RESULTS[fault.stage], position))

    async def freeze(self, fault):
        """A pause that nobody ends."""
        process = await self._victim(fault)
        with suppress(psutil.NoSuchProcess):
            process.suspend()
        for _ in range(STUCK_SECONDS * 10):
            if not is_running(process):
                return
            await asyncio.sleep(0.1)
        raise AssertionError(f"the frozen {fault.victim} was never replaced: {process}")

    async def cut(self, fault):
        links = await self._links(fault)
        for link in links:
            link.cut()
        await self._a_while()
        for link in links:
            link.is_cut = False

    async def slow(self, fault):
        """From a distant server to one that holds everything back for the whole while."""
        links, delay = await self._links(fault), self.random.choice([0.1, 0.5, 60])
        for link in links:
            link.delay = delay
        await self._a_while()
        for link in links:
            link.delay = 0

    async def disk(self, fault):
        await self._stage_starts(fault.stage)
        with self.home_disk.full():
            await self._a_while()

    async def damage(self, fault):
        await self.users.meet_damage(fault.victim, partial(self._stage_starts, fault.stage))

    async def _a_while(self):
        await asyncio.sleep(self.random.choice([0.5, 1, 2, LEASE_SECONDS + 1.5]))

    async def _links(self, fault):
        await self._stage_starts(fault.stage)
        return self.links if fault.victim == "every link" else [self.random.choice(self.links)]

    async def _victim(self, fault) -> psutil.Process:
        """Looked for beforehand, because a stage may be over by the end of a search."""
        while True:
            found = await self._processes(fault.victim)
            await self._stage_starts(fault.stage)
            if found := list(filter(is_running, found)) or await self._processes(fault.victim):
                return self.random.choice(found)

    async def _processes(self, name):
        if name == "nats-server" and self.servers:
            stream = self.random.choice([EVENTS, DECISIONS, RECORDS.stream])
            leader = await eventually(lambda: patiently(partial(leader_of, self.bus, stream)))
            return [psutil.Process(self.servers[leader].process.pid)]
        if name not in _PARENTS:
            return await asyncio.to_thread(self.stack.processes, name)
        children = []
        for parent_name in _PARENTS[name]:
            for parent in await self._processes(parent_name):
                with suppress(psutil.NoSuchProcess):
                    children += filter(_does_work, parent.children(recursive=True))
        return children

    async def _stage_starts(self, stage):
        async def listen():
            async with self.bus.listen("modelyard.stage.started.*") as starts:
                while (event := json.loads((await starts.get()).data))["stage"] != stage:
                    pass
                return event["submission_id"]

        async with asyncio.timeout(2 * STUCK_SECONDS):
            return await patiently(listen)


def _does_work(process) -> bool:
    """Not the shell of an exit hook, which only waits for its parent's end."""
    with suppress(psutil.NoSuchProcess):
        return is_running(process) and process.name() != "sh"
    return False


@asynccontextmanager
async def _paused(processes):
    paused = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            paused.append(process)
    try:
        yield paused == processes
    finally:
        for process in paused:
            with suppress(psutil.NoSuchProcess):
                process.resume()
