import asyncio
import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from aiohttp import web

from modelyard import Conflict, InvalidInput, NotFound, Unavailable
from modelyard._domain.events import HealthChanged
from modelyard._domain.rollout import RolloutPlan
from modelyard_gateway.traffic.canary import is_for_canary
from tests.gateway.site import unique
from tests.manager.traffic import rollout_of
from tests.support.waiting import until


@pytest.fixture
def split(gateway):
    """An alias, its target, and a canary that is tried first for every request."""
    name, old, new = unique("bot"), gateway.deploy(), gateway.deploy()
    gateway.client.set_alias(name, old)
    gateway.client.set_canary(name, new, 100)
    yield name, old, new
    gateway.client.remove_alias(name)


def ask(gateway, name, **body):
    return gateway.http.post("/v1/completions", json={"model": name, "prompt": "hi", **body})


def answering(status):
    async def answer(_):
        return web.json_response({"error": {"message": "no"}}, status=status)

    return answer


def counted(gateway, name, requests):
    """The canary's figures, once the manager has seen that many requests."""

    def figures():
        canary = gateway.client.alias(name).rollout.figures.canary
        return canary.requests >= requests and (canary.requests, canary.failed)

    return until(figures)


def test_the_share_holds_and_users_stay_with_the_canary_as_it_rises():
    at_10, at_50 = (rollout_of(RolloutPlan(steps=[percent])) for percent in (10, 50))
    early, late = ({user for user in map(str, range(20_000)) if is_for_canary(at, user)} for at in (at_10, at_50))
    assert early < late and 1800 < len(early) < 2200
    assert 1700 < sum(is_for_canary(at_10, None) for _ in range(20_000)) < 2300


def test_a_user_sticks_to_one_side(gateway, split):
    name, old, new = split
    gateway.client.set_canary(name, new, 50)
    first, second = ([ask(gateway, name, user=f"u{user}").json()["model"] for user in range(30)] for _ in range(2))
    assert first == second and Counter(first).keys() == {old, new}


def test_what_the_canary_cannot_start_goes_to_the_target_and_counts_unless_both_refuse_it(site, gateway, split):
    name, old, new = split

    async def hang_up(request):
        request.transport.close()
        return web.Response()

    site.predictors.interceptors |= {old: answering(400), new: answering(400)}
    assert ask(gateway, name).status_code == 400
    del site.predictors.interceptors[old]
    for fault in (*map(answering, (400, 429, 500, 503)), hang_up):
        site.predictors.interceptors[new] = fault
        whole, stream = ask(gateway, name), ask(gateway, name, stream=True)
        assert (whole.json()["model"], stream.headers["modelyard-model"]) == (old, old)
    del site.predictors.interceptors[new]
    with pytest.raises(Unavailable, match="mid-reply"):
        list(gateway.client.stream_chat(name, "die"))
    assert ask(gateway, name).json()["model"] == new

    assert counted(gateway, name, 12) == (12, 11)
    usage = {
        item.name: (item.requests, item.failed) for by in ("model", "alias") for item in gateway.client.usage(by=by)
    }
    assert [usage[new], usage[old], usage[name]] == [(12, 11), (11, 0), (13, 1)]


@contextmanager
def open_request(gateway, name, **fields):
    """The client hangs up at the end of the block."""
    body = json.dumps({"model": name, "prompt": "hi", **fields})
    head = f"Host: x\r\nAuthorization: {gateway.http.headers['authorization']}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
        connection.sendall(f"POST /v1/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        yield


def test_a_client_that_leaves_before_a_reply_is_due_counts_against_no_model(site, gateway, split):
    name, *_ = split
    with open_request(gateway, name, prompt="never end"):
        until(lambda: site.predictors.generating == 1)
    until(lambda: site.predictors.generating == 0)
    ask(gateway, name)
    assert counted(gateway, name, 1) == (1, 0)


def test_a_canary_that_hangs_counts_when_a_client_gives_up_and_yields_when_its_server_is_silent(site, gateway, split):
    name, old, new = split

    async def hang(_):
        await asyncio.Event().wait()

    ask(gateway, name)
    site.predictors.interceptors[new] = hang
    with ThreadPoolExecutor() as pool:
        patient = pool.submit(ask, gateway, name)
        try:
            with open_request(gateway, name):
                until(lambda: gateway.client.alias(name).rollout.figures.canary.overdue == 2)
        finally:
            site.predictors.frozen.add(new)
            site.call(site.yard.publish, new, HealthChanged(health="degraded"), 1)
        assert patient.result().json()["model"] == old
    assert counted(gateway, name, 3) == (3, 2)
    until(lambda: not gateway.client.alias(name).rollout.figures.canary.overdue)


@pytest.mark.slow
def test_a_stream_that_falls_silent_counts_when_its_client_gives_up(gateway, split):
    name, *_ = split
    with open_request(gateway, name, prompt="never end", stream=True):
        until(lambda: gateway.client.alias(name).rollout.figures.canary.overdue)
    assert counted(gateway, name, 1) == (1, 1)


def test_a_key_of_another_project_and_an_evaluator_never_get_the_canary(gateway, split):
    name, old, _ = split
    gateway.client.set_canary(name, gateway.deploy(project=unique()), 100)
    limited = gateway.client.request("POST", "/keys", json={"name": unique(), "projects": ["default"]})["key"]
    for key in (limited, gateway.key("evaluator")):
        assert gateway.http_with(key).post("/v1/completions", json={"model": name}).json()["model"] == old


def test_bad_requests_about_a_canary_are_refused_clearly(gateway, split):
    client, (name, old, new) = gateway.client, split
    for plan, reason in [
        ({"steps": [25, 5]}, "higher than the one before"),
        ({"steps": [100]}, "nothing to compare with"),
        ({"steps": [0]}, "greater than 0"),
        ({"max_error_rate": 5}, "max_error_rate"),
        ({"step_second": 5}, "unknown key"),
    ]:
        with pytest.raises(InvalidInput, match=reason):
            client.start_rollout(name, new, **plan)
    with pytest.raises(InvalidInput, match="percent"):
        client.set_canary(name, new, 101)
    with pytest.raises(NotFound, match="no alias"):
        client.set_canary(unique(), new, 5)
    with pytest.raises(Conflict, match=f"is {new}, not {old}"):
        client.request("POST", f"/aliases/{name}/promote", json={"canary": old})
    client.abort_canary(name)
    with pytest.raises(Conflict, match=f"has no canary: {new} was aborted"):
        client.promote_canary(name)
