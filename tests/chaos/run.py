"""One fault run: a stack, users, a series of faults, and the audit."""

import asyncio
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random

import httpx

from modelyard._bus.connection import connect
from modelyard._runtime.processes import stop
from modelyard._runtime.settings import Settings
from tests.chaos.audit import audit
from tests.chaos.cluster import nats_cluster, url_of
from tests.chaos.disk import Disk
from tests.chaos.inject import LEASE_SECONDS, Injector
from tests.chaos.users import Users
from tests.cluster.relay import Relay
from tests.support.stack import Stack, environment, processes_of

USERS = 3
FAULTS_AT_ONCE = 2
# Short timers, so that work moves on soon. More attempts, since one stage may be hit again and again.
SETTINGS = {"lease_seconds": LEASE_SECONDS, "max_attempts": 12, "sweep_seconds": 3, "frozen_seconds": 6}


async def run_faults(folder: Path, models, faults, *, clustered: bool, seed: int = 0, say=lambda line: None) -> Counter:
    """Clustered is three NATS servers, each behind a relay, and two replicas of every service."""
    async with AsyncExitStack() as running:
        has_disk = any(fault.kind == "disk" for fault in faults)
        disk = running.enter_context(Disk(folder / "home")) if has_disk else None
        servers = running.enter_context(nats_cluster(folder / "cluster")) if clustered else {}
        links = [await running.enter_async_context(Relay(server.port)) for server in servers.values()]
        relayed = ",".join(f"nats://127.0.0.1:{link.port}" for link in links)
        extra = {"nats_url": relayed, "nats_replicas": 3, "service_replicas": 2} if clustered else {}
        temporary = running.enter_context(tempfile.TemporaryDirectory())
        stack = Stack(folder / "home", environment(folder / "home", {"TMPDIR": temporary}, **SETTINGS, **extra))
        running.callback(lambda: stop(processes_of(stack.home), grace_seconds=0))
        running.push_async_callback(asyncio.to_thread, stack.stop)
        await asyncio.to_thread(stack.start)

        direct = Settings(nats_url=url_of(servers) or stack.nats_url)
        key = {"Authorization": f"Bearer {stack.key}"}
        async with (
            connect("chaos", direct) as bus,
            httpx.AsyncClient(base_url=stack.url, headers=key, timeout=30, trust_env=False) as gateway,
        ):
            users = Users(bus, gateway, models, Random(seed))
            await _use_under_faults(users, Injector(stack, servers, links, disk, users, Random(seed)), faults, say)
            outcomes = await audit(stack, users)
        assert await asyncio.to_thread(stack.stop) == 0
        assert (processes_of(stack.home), list(Path(temporary).iterdir())) == ([], [])
    return outcomes


async def _use_under_faults(users, injector, faults, say):
    started, numbered = time.monotonic(), enumerate(faults, start=1)

    async def keep_injecting():
        for number, fault in numbered:
            began = time.monotonic()
            await injector.inject(fault)
            now, clock = time.monotonic(), time.strftime("%H:%M:%S", time.gmtime())
            progress = f"{now - started:.0f} s, {len(users.ids)} submissions, {users.chats} chats"
            say(f"{clock} {number}/{len(faults)} {fault} ({now - began:.1f} s). So far {progress}")

    async with asyncio.TaskGroup() as group:
        for _ in range(USERS):
            group.create_task(users.keep_submitting())
        await asyncio.wait([group.create_task(keep_injecting()) for _ in range(FAULTS_AT_ONCE)])
        users.stopping = True
