"""A burst of submissions through the real bus, manager and worker wrapper, and what a long history costs.

python -m benchmarks.load [--burst 1000] [--history 10000]
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

from modelyard._bus.connection import connect, patiently
from modelyard._bus.envelope import SUBMIT_SUBJECT
from modelyard._bus.service import run_service
from modelyard._bus.topology import EVENTS
from modelyard._domain.pipeline import WORKERS
from modelyard._runtime.settings import Settings
from tests.support.daemons import free_ports
from tests.support.nats import NatsServer
from tests.support.stack import COMMAND
from tests.support.waiting import until
from tests.support.yard import stand_in

KEY = "benchmark-admin-key"
SUBMISSION = json.dumps({"model_repo": "acme/tiny"}).encode()


@contextmanager
def trivial_workers(nats: NatsServer):
    """A process for each service, as in the product."""
    command = [sys.executable, "-m", "benchmarks.load", "--worker"]
    with ExitStack() as running:
        yield [running.enter_context(process([*command, name], nats)) for name in WORKERS]


@contextmanager
def process(command: list[str], nats: NatsServer, **settings: object):
    env = {f"MODELYARD_{name.upper()}": str(value) for name, value in {"nats_url": nats.url, **settings}.items()}
    with (nats.folder / "services.log").open("a") as log:
        child = subprocess.Popen(command, env={**os.environ, **env}, stdout=log, stderr=log)
    try:
        yield child
    finally:
        child.terminate()
        child.wait()


@contextmanager
def service(name: str, nats: NatsServer, http: httpx.Client):
    """Yields its URL, its seconds from start to healthy, and its process."""
    [port] = free_ports(1)
    url, started = f"http://127.0.0.1:{port}", time.monotonic()

    def is_healthy() -> bool:
        try:
            return http.get(f"{url}/healthz").is_success
        except httpx.TransportError:
            return False

    with process([*COMMAND, "service", name], nats, port=port, admin_key=KEY) as child:
        until(is_healthy)
        yield url, time.monotonic() - started, psutil.Process(child.pid)


async def burst(nats_url: str, count: int) -> tuple[float, float]:
    """Seconds until all are `deployed`, and until each also has its score and profile and its twin is removed."""
    async with connect("benchmark", Settings(nats_url=nats_url)) as bus:
        await patiently(lambda: bus.last_seq(EVENTS))
        async with (
            bus.listen("modelyard.status.changed.*", 4 * count) as changes,
            bus.listen("modelyard.profiler.removed.*", 4 * count) as ends,
        ):
            started, deployed = time.monotonic(), set()
            for _ in range(count):
                await bus.client.publish(SUBMIT_SUBJECT, SUBMISSION)
            while len(deployed) < count:
                change = json.loads((await changes.get()).data)
                assert change["status"] in ("pending", "deployed"), change
                if change["status"] == "deployed":
                    deployed.add(change["submission_id"])
            settled = time.monotonic() - started
            for _ in range(count):
                await ends.get()
            return settled, time.monotonic() - started


def submit(nats: NatsServer, http: httpx.Client, bursts: list[int]) -> None:
    with service("manager", nats, http), trivial_workers(nats):
        asyncio.run(burst(nats.url, 1))  # Once this one is through, everything has started.
        for count in bursts:
            settled, finished = asyncio.run(burst(nats.url, count))
            print(
                f"{count} at once: all deployed under distinct ids at {count / settled:.0f} a second; "
                f"with score and profile, {count / finished:.0f} a second",
                flush=True,
            )


def costs(nats: NatsServer, http: httpx.Client) -> dict[str, float]:
    def median_ms(url: str) -> float:
        return statistics.median(http.get(url).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(100))

    rounds = []
    for _ in range(3):
        with service("manager", nats, http) as manager, service("gateway", nats, http) as gateway:
            rounds.append(
                {
                    "manager start-up, s": manager[1],
                    "gateway start-up, s": gateway[1],
                    "one status read, ms": median_ms(f"{gateway[0]}/submissions/acme-tiny_v500"),
                    "one page of 20, ms": median_ms(f"{gateway[0]}/submissions?limit=20"),
                    "manager memory, MB": manager[2].memory_info().rss / 1e6,
                    "gateway memory, MB": gateway[2].memory_info().rss / 1e6,
                }
            )
    figures = {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}
    nats.process.terminate()
    nats.process.wait()
    started = time.monotonic()
    nats.start()
    figures["nats-server start-up, s"] = time.monotonic() - started
    figures["nats-server memory, MB"] = psutil.Process(nats.process.pid).memory_info().rss / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--burst", type=int, default=1000)
    parser.add_argument("--history", type=int, default=10_000, help="0 runs the burst alone.")
    parser.add_argument("--worker", choices=WORKERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        run_service(options.worker, Settings(), stand_in(options.worker, slots=32).serve)
        return
    http = httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False)
    with tempfile.TemporaryDirectory() as folder, NatsServer(Path(folder)) as nats, http:
        submit(nats, http, [options.burst])
        if options.history:
            short = costs(nats, http)
            submit(nats, http, [options.burst] * (options.history // options.burst - 1))
            for name, long in costs(nats, http).items():
                print(f"{name:26} {short[name]:8.2f} -> {long:8.2f}: {long / short[name]:.2f} times (target 2)")


if __name__ == "__main__":
    main()
