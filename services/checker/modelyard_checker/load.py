"""The load generator: a closed loop at a fixed concurrency, or an open loop on a schedule."""

import asyncio
import math
import random
import resource
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from time import perf_counter, thread_time
from typing import Any

import httpx
import numpy as np

from modelyard._inference.endpoint import Endpoint
from modelyard_checker.exchange import Exchange, perform

Body = dict[str, Any]
OnDone = Callable[[Exchange], None]

# A scheduled request is built and connected this far ahead, so that it leaves on time.
_LEAD_SECONDS = 0.01
# A chunk takes a few turns of the event loop to get from its socket through httpx.
_TURNS_TO_READ = 8
_TICK_SECONDS = 0.02
_MAX_LAG_SECONDS = 0.01
_MAX_CPU_SHARE = 0.8
_OPEN_FILES = 10240


@dataclass
class Run:
    """The requests of one burst of load, and how well the client kept up."""

    exchanges: list[Exchange] = field(default_factory=list)
    concurrency: int | None = None
    lags: list[float] = field(default_factory=list)
    cpu_share: float = 0.0

    @property
    def seconds(self) -> float:
        return max(each.ended for each in self.exchanges) - min(min(each.start, each.sent) for each in self.exchanges)

    @property
    def peak_concurrency(self) -> int:
        steps = sorted(step for each in self.exchanges for step in ((each.sent, 1), (each.ended, -1)))
        return max(accumulate(change for _, change in steps))

    @property
    def client_bottleneck(self) -> str | None:
        """Why these figures may describe the client rather than the server."""
        if self.cpu_share > _MAX_CPU_SHARE:
            return f"it used {self.cpu_share:.0%} of a core"
        if self.lags and (lag := float(np.percentile(self.lags, 90))) > _MAX_LAG_SECONDS:
            return f"it ran {lag * 1000:.0f} ms late at the 90th percentile"
        if self.concurrency and self.peak_concurrency < self.concurrency:
            return f"it had at most {self.peak_concurrency} of {self.concurrency} requests open at once"
        return None


def poisson_offsets(rate: float, count: int, seed: int) -> list[float]:
    """Send times in seconds, with the first at zero."""
    gaps = random.Random(seed)
    return list(accumulate((gaps.expovariate(rate) for _ in range(count - 1)), initial=0.0))


class LoadGenerator:
    def __init__(self, endpoint: Endpoint, request_timeout: float, common: Body | None = None) -> None:
        self._endpoint = endpoint
        self._common = {"model": endpoint.model} | (common or {})
        self._request_timeout = request_timeout
        # A client for each open request: one shared httpx pool scans all its connections on every request.
        self._idle: list[httpx.AsyncClient] = []
        _allow_many_sockets()

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def send(self, body: Body, planned: float | None = None, deadline: float = math.inf) -> Exchange:
        exchange = Exchange(self._common | body, planned)
        client = self._idle.pop() if self._idle else self._endpoint.client()
        try:
            await perform(client, exchange, min(self._request_timeout, deadline - perf_counter()))
        finally:
            self._idle.append(client)
        return exchange

    async def at_concurrency(
        self, bodies: Sequence[Body], concurrency: int, on_done: OnDone, time_limit: float = math.inf
    ) -> Run:
        """Keep `concurrency` requests open. Those unfinished or unsent at the time limit count as time-outs."""
        waiting = iter(bodies)
        deadline = perf_counter() + time_limit
        run = Run(concurrency=min(concurrency, len(bodies)))

        async def user(queue: Iterable[Body]) -> None:
            for body in queue:
                run.exchanges.append(await self.send(body, deadline=deadline))
                await _let_other_streams_read()
                on_done(run.exchanges[-1])

        async with _watching_the_client(run), asyncio.TaskGroup() as users:
            for _ in range(min(concurrency, len(bodies))):
                users.create_task(user(waiting))
        return run

    async def on_schedule(self, bodies: Sequence[Body], offsets: Sequence[float], on_done: OnDone) -> Run:
        """Send each request at its offset, however many are still open."""
        run = Run()

        async def arrive(body: Body, planned: float) -> None:
            run.exchanges.append(await self.send(body, planned))
            on_done(run.exchanges[-1])

        async with _watching_the_client(run), asyncio.TaskGroup() as arrivals:
            start = perf_counter() + _LEAD_SECONDS
            for body, offset in zip(bodies, offsets, strict=True):
                await asyncio.sleep(start + offset - _LEAD_SECONDS - perf_counter())
                arrivals.create_task(arrive(body, start + offset))
        return run


async def _let_other_streams_read() -> None:
    """Replies often end together, and building the next request would delay the stamps of the others' last tokens."""
    for _ in range(_TURNS_TO_READ):
        await asyncio.sleep(0)


@asynccontextmanager
async def _watching_the_client(run: Run) -> AsyncIterator[None]:
    """A timer that fires late shows how late the event loop also is in stamping chunks."""

    async def tick() -> None:
        due = perf_counter()
        while True:
            due += _TICK_SECONDS
            await asyncio.sleep(due - perf_counter())
            run.lags.append(perf_counter() - due)

    ticker = asyncio.create_task(tick())
    start, cpu_start = perf_counter(), thread_time()
    try:
        yield
    finally:
        ticker.cancel()
    run.cpu_share = (thread_time() - cpu_start) / (perf_counter() - start)


def _allow_many_sockets() -> None:
    """The usual soft limits, 256 and 1,024 open files, would cap the concurrency."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))
