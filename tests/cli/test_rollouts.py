import threading
from contextlib import contextmanager

from aiohttp import web

from tests.gateway.site import unique

QUICK = ["--steps", "50%, 100", "--step-seconds", "0", "--min-requests", "5", "--max-latency-ratio", "1000"]


@contextmanager
def traffic(gateway, name):
    done, statuses = threading.Event(), []

    def call():
        while not done.wait(0.03):
            statuses.append(gateway.http.post("/v1/completions", json={"model": name}).status_code)

    (caller := threading.Thread(target=call)).start()
    try:
        yield
    finally:
        done.set()
        caller.join()
    assert set(statuses) == {200}


def test_a_rollout_waits_for_traffic_aborts_a_broken_model_and_promotes_a_sound_one(cli, site, gateway):
    name, old, new = unique(), gateway.deploy(), gateway.deploy()
    cli("alias", "set", name, old)

    async def fail(_):
        return web.Response(status=500)

    assert "waiting for traffic" in cli("alias", "rollout", name, new, "--wait", "--timeout", "0", status=4).err
    assert f"{new} is the canary of {name} at 5%, step 1 of 3" in cli("alias", "list").out
    with traffic(gateway, name):
        site.predictors.interceptors[new] = fail
        assert "too many errors" in cli("alias", "rollout", name, new, *QUICK, "--wait", status=3).out
        del site.predictors.interceptors[new]
        [promoted] = cli("alias", "rollout", name, new, *QUICK, "--wait", "--json").values

    assert (promoted["target"], promoted["canary"], promoted["rollout"]["status"]) == (new, None, "promoted")
    assert name in cli("usage", "--by", "alias").out
    assert {old, new} <= {item["name"] for item in cli("usage", "--since", "600", "--json").values[0]["items"]}


def test_a_canary_is_ended_by_hand_and_a_late_waiter_still_learns_how(cli, gateway):
    name, old, new = unique(), gateway.deploy(), gateway.deploy()
    cli("alias", "set", name, old)
    started = gateway.client.start_rollout(name, new)
    assert "was aborted" in cli("alias", "abort", name).out
    [changed] = cli("alias", "canary", name, new, "--percent", "12.5", "--json").values
    assert changed["canary"] == {"target": new, "percent": 12.5}
    assert f"{name} points at {new}" in cli("alias", "promote", name).out
    assert gateway.client.wait_for_rollout(started).reason == "aborted by admin"
    assert "--steps" in cli("alias", "rollout", name, old, "--steps", "few", status=2).err
