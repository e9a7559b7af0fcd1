"""Two replicas on a NATS of their own, which these tests break."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import pytest
from httpx_sse import connect_sse

from modelyard import Forbidden, Unavailable
from modelyard_gateway.gateway import open_gateway
from modelyard_gateway.settings import GatewaySettings
from tests.gateway.site import open_site, unique
from tests.support.freezing import freeze
from tests.support.waiting import until

MOST_OPEN = 4


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("outages")) as opened:
        yield opened


@pytest.fixture(scope="module")
def first(site):
    return site.replica()


@pytest.fixture(scope="module")
def second(site):
    return site.replica(gateway_max_generations=MOST_OPEN, gateway_max_streams=MOST_OPEN, gateway_requests_per_second=5)


def test_what_one_replica_changes_holds_on_the_other_at_once(first, second):
    name, key = unique(), first.key("developer")
    other = second.client_with(key)
    for id in (first.deploy(), first.deploy()):
        first.client.set_alias(name, id)
        assert other.request("POST", "/v1/completions", json={"model": name})["model"] == id
    open_stream = other.events(id)
    next(open_stream)
    first.client.request("DELETE", f"/keys/{key.split('_')[1]}")
    with pytest.raises(Forbidden, match="revoked"):
        other.chat(name, "hello")
    with pytest.raises(Forbidden, match="revoked"):
        list(open_stream)


@pytest.mark.parametrize("kind", ["generations", "streams"])
def test_load_over_a_keys_share_or_the_bound_gets_429_until_a_place_is_free(first, second, kind):
    id = first.deploy()
    greedy, other = (second.client_with(first.key("developer")) for _ in range(2))

    def start(client):
        stream = client.stream_chat(id, "never end") if kind == "generations" else client.events(id)
        next(stream)
        return stream

    def try_to_start(client):
        with suppress(Unavailable):
            return start(client)

    held = [until(lambda: try_to_start(greedy)) for _ in range(MOST_OPEN - 1)]
    with pytest.raises(Unavailable, match="this key holds its share"):
        start(greedy)
    held.append(start(other))
    with pytest.raises(Unavailable, match=f"gateway is at its limit of {MOST_OPEN} open {kind}"):
        start(other)
    for stream in held:
        stream.close()
    until(lambda: try_to_start(greedy)).close()


def test_a_key_over_its_rate_gets_429_and_other_keys_do_not(first, second):
    hasty, other = (second.http_with(first.key("developer")) for _ in range(2))
    responses = (hasty.get("/keys/self") for _ in range(5000))
    refused = next(response for response in responses if not response.is_success)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert "5 requests a second" in refused.json()["error"]["message"]
    assert other.get("/keys/self").is_success


def test_sigterm_lets_open_replies_finish_and_event_streams_resume_afterwards(site, first, second):
    id, client = first.deploy(), second.client_with(first.key("developer"))
    statuses = (event.data["status"] for event in client.events(id, type="status.changed"))
    assert list(islice(statuses, 2)) == ["pending", "deployed"]

    async def stop_the_gateway(_):
        second.process.terminate()

    site.predictors.interceptors[id] = stop_the_gateway
    with connect_sse(second.http, "GET", "/events") as cut_off:
        assert client.chat(id, "hello") == "You said hello"
        *_, last = cut_off.iter_sse()
    assert last.event == "error"
    assert second.process.wait(120) == 0
    first.client.deactivate(id)
    with ThreadPoolExecutor() as pool:
        pool.submit(second.start)
        assert next(statuses) == "inactive"


def test_a_gateway_learns_of_keys_and_routes_before_anyone_asks_for_them(site, first):
    opened = open_gateway(GatewaySettings(), site.yard.bus)
    with site.portal.wrap_async_context_manager(opened) as gateway:
        key_id, alias = first.key("developer").split("_")[1], first.client.set_alias(unique(), first.deploy())
        routes = gateway.directory
        until(lambda: key_id in gateway.keys.mirror.known and alias.name in routes.aliases.known)
        until(lambda: alias.target in routes.records.known)
        first.client.teardown(alias.target, force=True)
        until(lambda: alias.target not in routes.records.known)


@pytest.mark.parametrize("fault", ["hung", "dead"])
def test_known_keys_and_models_are_served_without_nats(site, first, fault):
    name, key = unique(), first.key("developer")
    id = first.client.set_alias(name, first.deploy()).target
    # The first replica has been asked about all three. This one reads them as it starts.
    fresh = site.replica() if fault == "dead" else first
    if fault == "hung":
        freeze(site.nats.process.pid)
    else:
        site.nats.kill()
    try:
        for replica in (first, fresh):
            assert replica.client_with(key).chat(name, "hello") == "You said hello"
        assert {id, name} <= {model["id"] for model in fresh.client_with(key).request("GET", "/v1/models")["data"]}
        if fault == "dead":
            until(lambda: first.http.get("/healthz").raise_for_status().json()["status"] == "degraded")
            with pytest.raises(Unavailable, match="NATS"):
                first.client.submit({"model_repo": "acme/tiny"})
    finally:
        site.nats.kill()
        site.nats.start()
    until(lambda: first.http.get("/aliases").is_success)
    assert first.client.get(first.deploy()).status == "deployed"
