"""A gate in the test's own process, before a real NATS, manager and gateway."""

import asyncio
import json
import math
import time
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from modelyard import Forbidden, Gate, InvalidInput, Unavailable, Verdict
from modelyard._bus.topology import EVENTS, Consumer
from modelyard._client import Client
from tests.gateway.site import ADMIN_KEY, unique
from tests.support.waiting import eventually

PASSED = Verdict(outcome="passed")


class Bench:
    """One gate's name, and the submissions that require it."""

    def __init__(self, site, gateway):
        self.site, self.gateway, self.client = site, gateway, gateway.client
        self.name, self.key = unique("eval"), gateway.key("evaluator")

    def gate(self, check, **options):
        gate = Gate(self.name, **{"url": self.gateway.url, "key": self.key, "nats_url": self.site.nats.url, **options})
        gate.check(check)
        return gate

    @asynccontextmanager
    async def serving(self, check, **options):
        async with asyncio.TaskGroup() as group:
            task = group.create_task(self.gate(check, **options).serve())
            yield
            task.cancel()

    def submit(self, *required):
        gates = {"require": list(required or [self.name])}
        return self.client.submit({"model_repo": "acme/tiny", "profile": False, "gates": gates}).id

    async def until(self, id, condition):
        async def probe():
            record = await asyncio.to_thread(self.client.get, id)
            return condition(record) and record

        return await eventually(probe)

    async def waiting(self, *required):
        return (await self.until(self.submit(*required), lambda record: record.stage == "evaluate")).id

    async def settled(self, id):
        return await self.until(id, lambda record: record.status != "pending")

    async def drained(self):
        async def probe():
            with suppress(Unavailable):
                info = self.site.call(self.site.yard.bus.consumer_info, Consumer(f"gate--{self.name}", EVENTS, ""))
                return info.num_pending == info.num_ack_pending == 0

        await eventually(probe)


@pytest.fixture
def bench(site, gateway, monkeypatch):
    monkeypatch.setenv("MODELYARD_RETRY_DELAY", "0.05")
    return Bench(site, gateway)


async def test_it_catches_up_and_is_called_only_for_what_still_awaits_it(bench):
    early, foreign, answered = [await bench.waiting(name) for name in (bench.name, "another", bench.name)]
    bench.client.post_verdict(answered, bench.name, "passed")
    called = []

    async def check(model):
        called.append(model.id)
        assert (model.record.status, model.api_key) == ("pending", bench.key)
        assert model.base_url == f"{bench.gateway.url}/v1"
        return Verdict(outcome="passed" if model.id == early else "failed", reply=await model.chat("hi"), name="n")

    async with bench.serving(check):
        record = await bench.settled(early)
        await bench.drained()
    assert (record.status, record.verdicts[bench.name].model_extra) == (
        "deployed",
        {"reply": "You said hi", "name": "n"},
    )

    meanwhile = await bench.waiting()
    async with bench.serving(check):
        assert (await bench.settled(meanwhile)).failure.code == f"{bench.name}_failed"
    assert called == [early, meanwhile]
    assert bench.client.get(foreign).status == "pending"


async def test_whatever_goes_wrong_in_a_check_is_logged_and_tried_again_ever_later(bench):
    wrong = [
        RuntimeError("the judge is down"),
        InvalidInput("no such suite"),
        asyncio.CancelledError(),
        None,
        Verdict(outcome="passed", score=math.nan),
    ]
    outcomes = iter([*wrong, PASSED])

    async def check(_):
        if isinstance(outcome := next(outcomes), BaseException):
            raise outcome
        return outcome

    with capture_logs() as lines:
        async with bench.serving(check):
            record = await bench.settled(bench.submit())
    assert (record.status, record.verdicts[bench.name].model_extra) == ("deployed", {})
    errors = [line for line in lines if line["log_level"] == "error"]
    assert [line["event"].split()[-2] for line in errors] == ["0.05", "0.1", "0.2", "0.4", "0.8"]
    for line, cause in zip(errors, ["judge is down", "no such suite", "cancelled", "NoneType", "JSON"], strict=True):
        assert cause in line["exception"]


async def test_replicas_share_the_work_and_a_check_that_blocks_past_its_lease_is_done_once(bench, monkeypatch):
    monkeypatch.setenv("MODELYARD_LEASE_SECONDS", "3")
    called, both_busy = [], asyncio.Barrier(2)

    async def check(model):
        called.append(model.id)
        if await both_busy.wait() == 0:
            time.sleep(3.5)
        return PASSED

    # A third replica is idle, and would be given whatever was not kept alive.
    async with bench.serving(check), bench.serving(check), bench.serving(check):
        ids = [bench.submit(), bench.submit()]
        for id in ids:
            assert (await bench.settled(id)).status == "deployed"
        await bench.drained()
    assert sorted(called) == sorted(ids)


@pytest.mark.parametrize("why", ["teardown", "another gave the verdict"])
async def test_a_check_that_is_no_longer_wanted_is_cancelled(bench, why):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def check(_):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async with bench.serving(check):
        id = bench.submit(bench.name, "another")
        await started.wait()
        if why == "teardown":
            bench.client.teardown(id)
        else:
            bench.client.post_verdict(id, bench.name, "passed")
        await cancelled.wait()
        await bench.drained()


async def test_a_verdict_that_a_retry_overtook_is_refused_and_the_new_generation_is_checked(bench, monkeypatch):
    post = Client.post_verdict

    def post_after_a_retry(client, id, name, /, **fields):
        if fields["generation"] == 1:
            post(bench.client, id, name, "inconclusive")
            bench.client.retry(id)
            asyncio.run(bench.until(id, lambda record: record.generation == 2))
        return post(client, id, name, **fields)

    async def check(model):
        return Verdict(outcome="passed", saw=model.record.generation)

    monkeypatch.setattr(Client, "post_verdict", post_after_a_retry)
    async with bench.serving(check):
        record = await bench.until(bench.submit(), lambda record: record.status == "deployed")
    assert record.verdicts[bench.name].saw == 2


async def test_an_outage_of_the_gateway_does_not_cost_a_finished_check(bench, monkeypatch):
    post, outages, called = Client.post_verdict, [Unavailable("cannot reach the gateway")] * 2, []

    def post_after_an_outage(*arguments, **fields):
        if outages:
            raise outages.pop()
        return post(*arguments, **fields)

    async def check(model):
        called.append(model.id)
        return PASSED

    monkeypatch.setattr(Client, "post_verdict", post_after_an_outage)
    async with bench.serving(check):
        record = await bench.settled(bench.submit())
    assert (record.status, called) == ("deployed", [record.id])


async def test_a_stopped_gate_lets_its_check_clean_up_and_hands_the_model_back(bench):
    started, cleaned = asyncio.Event(), []

    async def never_end(model):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cleaned.append(await model.chat("bye"))

    async def check(_):
        return PASSED

    async with bench.serving(never_end):
        id = bench.submit()
        await started.wait()
    assert cleaned == ["You said bye"]
    async with bench.serving(check):
        assert (await bench.settled(id)).status == "deployed"


async def test_with_the_homes_admin_key_it_checks_under_an_evaluators_key_which_it_revokes(
    bench, tmp_path, monkeypatch
):
    found = {"gateway_url": bench.gateway.url, "api_key": ADMIN_KEY, "evaluator_nats_url": bench.site.nats.url}
    (tmp_path / "connection.json").write_text(json.dumps(found))
    monkeypatch.setenv("MODELYARD_HOME", str(tmp_path))

    async def check(model):
        return Verdict(outcome="passed", reply=await model.chat([{"role": "user", "content": "hi"}]))

    async with bench.serving(check, url=None, key=None, nats_url=None):
        assert (await bench.settled(bench.submit())).verdicts[bench.name].reply == "You said hi"
    [key] = [key for key in bench.client.request("GET", "/keys")["items"] if key["name"] == f"gate-{bench.name}"]
    assert (key["role"], bool(key["revoked"])) == ("evaluator", True)


async def test_a_request_that_the_model_refuses_is_invalid_input(bench):
    async def refuse(_):
        return web.json_response({"error": {"message": "the prompt is too long"}}, status=400)

    async def check(model):
        bench.site.predictors.interceptors[model.id] = refuse
        with pytest.raises(InvalidInput) as refusal:
            await model.chat("hi")
        return Verdict(outcome="failed", reason=refusal.value.message)

    async with bench.serving(check):
        assert "too long" in (await bench.settled(bench.submit())).reason


async def test_a_gate_that_could_never_work_says_why_at_once(bench):
    async def check(_):
        return PASSED

    with pytest.raises(Forbidden, match="--role evaluator"):
        await bench.gate(check, key=bench.gateway.key("developer")).serve()
    with pytest.raises(Forbidden, match="not valid"):
        await bench.gate(check, key="wrong").serve()
    with pytest.raises(InvalidInput, match="MODELYARD_NATS_URL"):
        await bench.gate(check, nats_url=None).serve()
    with pytest.raises(InvalidInput, match="no check"):
        await Gate("mine").serve()
    with pytest.raises(InvalidInput, match="async def"):
        bench.gate(lambda _: PASSED)
    with pytest.raises(InvalidInput, match="already"):
        bench.gate(check).check(check)
    for name, cause in (("My Eval", "lower-case"), ("stress", "built-in")):
        with pytest.raises(InvalidInput, match=cause):
            Gate(name)
