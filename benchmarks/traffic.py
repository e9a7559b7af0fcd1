"""Canaries, rollouts, usage and webhooks on a real stack, with tiny models.

python -m benchmarks.traffic [CASE...]
"""

import argparse
import math
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from random import Random

import psutil

from modelyard._domain.rollout import RolloutPlan
from tests.gateway.callers import api_at, calling, exchange
from tests.manager.traffic import Model, simulate
from tests.support.daemons import answers, daemon, free_ports
from tests.support.models import tiny_model
from tests.support.receiver import receiving
from tests.support.stack import COMMAND, running_stack
from tests.support.waiting import until

PLAN = {"steps": [5, 25, 50], "step_seconds": 10}
# The same gateway, but it counts and stores nothing.
WITHOUT_USAGE = """
from modelyard_gateway import service, upstream
from modelyard_gateway.traffic.meter import Meter
Meter.count = upstream.Upstream.note_start = lambda *_: None
service.main()
"""


class Bench:
    def __init__(self, exits: ExitStack) -> None:
        self.exits = exits

    @cached_property
    def stack(self):
        home = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        settings = {"predictor_key": "the-benchmarks-own", "gateway_requests_per_second": 10_000, "retry_delay": 2}
        return self.exits.enter_context(running_stack(home, **settings))

    @cached_property
    def models(self):
        folder = tiny_model(self.stack.home / "tiny")
        return [self.stack.deploy(folder).id for _ in range(2)]

    def alias(self, name):
        """A new alias, and a key of the same name."""
        self.stack.client.set_alias(name, self.models[0])
        return self.stack.client.request("POST", "/keys", json={"name": name, "role": "app"})["key"]

    @contextmanager
    def gateway(self, port, command=(*COMMAND, "service", "gateway")):
        env = self.stack.env | {"MODELYARD_NATS_URL": self.stack.nats_url, "MODELYARD_PORT": str(port)}
        is_ready = partial(answers, f"http://127.0.0.1:{port}/healthz")
        with daemon(list(command), self.stack.home / f"gateway-{port}.log", is_ready, env) as process:
            yield process
            process.terminate()  # One that is killed loses its last second of usage.
            process.wait()

    def canary_processes(self):
        [predictor] = [
            process
            for process in self.stack.processes("predictor")
            if f'"{self.models[1]}"' in process.environ()["MODELYARD_PREDICTOR_SPEC"]
        ]
        return [predictor, *predictor.children(recursive=True)]

    def compare_usage(self, name, exchanges):
        time.sleep(2)
        replies = [each.usage for each in exchanges if each.usage]
        own = len(replies), sum(each.prompt_tokens for each in replies), sum(each.completion_tokens for each in replies)
        for by in ("alias", "key"):
            [item] = [item for item in self.stack.client.usage(by=by) if item.name == name]
            counted = item.requests, item.prompt_tokens, item.completion_tokens
            print(f"  requests and tokens by {by}: {counted}; the clients' own sums: {own} (target: equal)")


def share(bench):
    key = bench.alias("share")
    bench.stack.client.set_canary("share", bench.models[1], 10)
    with api_at(bench.stack.url, key) as api, ThreadPoolExecutor(4) as pool:
        exchanges = list(
            pool.map(lambda number: exchange(api, "share", number % 2, tokens=1 + number % 8), range(2000))
        )
    taken = sum(each.model == bench.models[1] for each in exchanges) / len(exchanges)
    print(f"  a 10% canary answered {taken:.2%} of {len(exchanges)} requests (target: 8% to 12%)")
    bench.compare_usage("share", exchanges)


def restarts(bench):
    stack, key, [port] = bench.stack, bench.alias("restarts"), free_ports(1)
    with (
        ExitStack() as second,
        calling(stack.url, key, "restarts") as steady,
        calling(f"http://127.0.0.1:{port}", key, "restarts") as disturbed,
    ):
        second.enter_context(bench.gateway(port))
        started = stack.client.start_rollout("restarts", bench.models[1], **PLAN)
        until(lambda: (rollout := stack.client.alias("restarts").rollout).step == 2 or rollout.status != "running", 600)
        stack.processes("manager")[0].kill()
        second.close()
        second.enter_context(bench.gateway(port))
        ended = stack.client.wait_for_rollout(started, timeout=600)
    failed = sum(each.error is not None for each in steady)
    print(f"  {ended.status} (target: promoted): {ended.reason}")
    print(f"  {failed} of {len(steady)} requests to the running gateway failed (target: 0)")
    bench.compare_usage("restarts", [*steady, *disturbed])


def spoil(bench, name, harm, callers):
    """`harm` runs beside a rollout with the default limits, until the event that it is given is set."""
    client, key, is_over = bench.stack.client, bench.alias(name), threading.Event()
    until(lambda: client.get(bench.models[1]).health == "ok")
    with calling(bench.stack.url, key, name, callers) as exchanges, ThreadPoolExecutor() as pool:
        began = time.monotonic()
        started = client.start_rollout(name, bench.models[1], **PLAN)
        harming = pool.submit(harm, bench.canary_processes(), exchanges, is_over)
        try:
            ended = client.wait_for_rollout(started, timeout=600)
        finally:
            is_over.set()
        harming.result()
    print(f"  {ended.status} at step {ended.step} after {time.monotonic() - began:.0f} s (target: aborted at step 1)")
    print(f"  {ended.reason}")
    errors = [each for each in exchanges if each.error]
    unbegun = sum(each.model is None for each in errors)
    print(
        f"  of {len(exchanges)} requests, {unbegun} failed before streaming (target: 0), {len(errors) - unbegun} after"
    )
    return exchanges


def death(bench):
    def kill(processes, exchanges, _):
        until(lambda: sum(each.model == bench.models[1] for each in exchanges) >= 5)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    spoil(bench, "death", kill, callers=8)


def slowness(bench):
    def throttle(processes, _, is_over):
        while not is_over.wait(0.004):
            for process in processes:
                process.suspend()
            time.sleep(0.014)
            for process in processes:
                process.resume()

    exchanges = spoil(bench, "slowness", throttle, callers=2)
    old, new = (statistics.median(e.seconds for e in exchanges if e.model == model) for model in bench.models)
    print(f"  the clients' median latency was {new / old:.1f} times the target's")


def simulation(_):
    quick = RolloutPlan(step_seconds=30, min_requests=20)
    for words, model, plan in [
        ("1% errors, the default plan", Model(error_rate=0.01), None),
        ("5% errors, twice the noise, steps of 30 s and 20 replies", Model(error_rate=0.05, noise=1), quick),
    ]:
        random = Random(0)
        aborted = sum(simulate(model, model, random, plan) is not None for _ in range(500))
        print(f"  equal models, {words}: {aborted} of 500 aborted (target: at most 25)")
    for words, canary in [("3 times slower", Model(slowness=3)), ("10% errors", Model(error_rate=0.1))]:
        steps = [simulate(canary, Model(error_rate=0.01), random) for _ in range(200)]
        print(f"  {words}: {steps.count(1)} of 200 aborted at the first step, and {steps.count(None)} promoted")


def webhooks(bench):
    client, model, began = bench.stack.client, bench.models[0], time.monotonic()
    with receiving(lambda _: 204 if (time.monotonic() - began) % 6 < 3 else None) as receiver:
        added = client.add_webhook(receiver.url, types=["pin.accepted", "unpin.accepted"])
        for number in range(1000):
            (client.unpin if number % 2 else client.pin)(model, reason=str(number))
            if number == 500:
                bench.stack.processes("webhooks")[0].kill()
        until(lambda: len(receiver.taken) >= 1000 and not next(client.webhooks()).pending, 280)
        numbers = [int(body["data"]["reason"]) for body in receiver.verified(added.secret, 1)]
        client.remove_webhook(added.id)
    print(f"  {len(set(numbers))} of 1000 arrived and verified (target: all), in order: {numbers == sorted(numbers)}")
    print(
        f"  {len(receiver.taken) - len(numbers)} came twice; {len(receiver.tried) - len(receiver.taken)} tries failed"
    )


def throughput(bench, pairs=100, requests=60):
    key, ports = bench.alias("throughput"), free_ports(2)
    with (
        bench.gateway(ports[0]) as counting,
        bench.gateway(ports[1], (sys.executable, "-c", WITHOUT_USAGE)) as bare,
        ThreadPoolExecutor(4) as pool,
    ):
        apis = [api_at(f"http://127.0.0.1:{port}", key) for port in ports]

        def seconds(api):
            started = time.perf_counter()
            replies = pool.map(lambda number: exchange(api, "throughput", number % 2, tokens=1), range(requests))
            assert not any(each.error for each in replies)
            return time.perf_counter() - started

        def cpu():
            return [sum(psutil.Process(process.pid).cpu_times()[:2]) for process in (counting, bare)]

        list(map(seconds, apis))
        before, times = cpu(), [[], []]
        for pair in range(pairs):
            for side in (pair % 2, 1 - pair % 2):
                times[side].append(seconds(apis[side]))
        spent = [(after - start) / pairs / requests * 1000 for after, start in zip(cpu(), before, strict=True)]
    ratios = [math.log(without / on) for on, without in zip(*times, strict=True)]
    ratio, margin = math.exp(statistics.mean(ratios)), 2 * statistics.stdev(ratios) / math.sqrt(pairs)
    on, without = (pairs * requests / sum(each) for each in times)
    print(f"  {on:.0f} requests a second with usage, {without:.0f} without: {ratio:.3f} ± {margin:.3f} (target: 0.98)")
    print(f"  the gateway's own CPU: {spent[0]:.2f} ms a request against {spent[1]:.2f}")


CASES = {case.__name__: case for case in (share, restarts, slowness, death, webhooks, simulation, throughput)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default, all")
    with ExitStack() as exits:
        bench = Bench(exits)
        for name in parser.parse_args().cases or CASES:
            print(name, flush=True)
            CASES[name](bench)


if __name__ == "__main__":
    main()
