import asyncio

import pytest
from aiohttp import web

from modelyard import Conflict, Forbidden, InvalidInput, NotFound
from tests.gateway.site import unique


@pytest.fixture
def moved(gateway):
    """An alias, its previous target and its target."""
    name, old, new = unique("bot"), gateway.deploy(), gateway.deploy()
    gateway.client.set_alias(name, old)
    gateway.client.set_alias(name, new, expected=old)
    return name, old, new


def answered_by(gateway, model):
    response = gateway.http.post("/v1/completions", json={"model": model, "prompt": "hi"})
    assert response.headers["modelyard-model"] == response.json()["model"]
    return response.json()["model"]


def test_an_alias_answers_as_its_target_and_each_move_is_an_event_with_an_actor(gateway, moved):
    name, old, new = moved
    assert answered_by(gateway, name) == new
    [event] = gateway.client.events(new, type="alias.moved", follow=False)
    assert (event.data["name"], event.data["previous"], event.data["actor"]) == (name, old, "admin")
    assert gateway.client.alias(name) in gateway.client.aliases()
    listed = {model["id"]: model for model in gateway.client.request("GET", "/v1/models")["data"]}
    assert [listed[name][field] for field in ("root", "max_model_len", "max_input_tokens")] == [new, 777, 776]


def test_a_refused_move_changes_nothing(gateway, moved):
    name, old, new = moved
    client, failed = gateway.client, gateway.deploy(labels={"stress": "fail"})
    for error, cause, move in [
        (Conflict, "is failed", lambda: client.set_alias(name, failed)),
        (NotFound, "no submission", lambda: client.set_alias(name, "nobody_v1")),
        (Conflict, f"points at {new}", lambda: client.set_alias(name, old, expected=old)),
        (Conflict, f"points at {new}", lambda: client.rollback_alias(name, expected=old)),
        (InvalidInput, "look like an id", lambda: client.set_alias("bot_v2", old)),
        (InvalidInput, "lower-case", lambda: client.set_alias("Bot.*", old)),
    ]:
        with pytest.raises(error, match=cause):
            move()
    assert client.alias(name).target == new


def test_a_target_is_stopped_only_by_force(gateway, moved):
    name, _, new = moved
    for stop in (gateway.client.deactivate, gateway.client.teardown):
        with pytest.raises(Conflict, match=name):
            stop(new)
    gateway.client.deactivate(new, force=True)
    with pytest.raises(Conflict, match=f"{new} is inactive"):
        gateway.client.chat(name, "hello")


def test_only_an_admin_may_use_force_and_only_to_stop_a_model(gateway):
    owner = gateway.client_with(gateway.key("developer"))
    id = owner.wait(owner.submit({"model_repo": "acme/tiny", "profile": False}).id).id
    name = gateway.client.set_alias(unique("bot"), id).name
    for stop in (owner.deactivate, owner.teardown):
        with pytest.raises(Forbidden, match="force: only an admin"):
            stop(id, force=True)
    with pytest.raises(InvalidInput, match="force"):
        gateway.client.request("POST", f"/submissions/{id}/pin", json={"force": True})
    assert answered_by(gateway, name) == id


def test_a_rollback_redeploys_a_previous_target_that_is_inactive(gateway, moved):
    name, old, new = moved
    gateway.client.deactivate(old)
    alias = gateway.client.rollback_alias(name)
    assert (alias.target, alias.rolled_back_from, answered_by(gateway, name)) == (old, new, old)


def test_a_second_rollback_does_not_bring_the_bad_model_back(gateway, moved):
    name, old, new = moved
    gateway.client.rollback_alias(name)
    with pytest.raises(Conflict, match=f"already rolled back, from {new} to {old}"):
        gateway.client.rollback_alias(name)
    assert answered_by(gateway, name) == old


def test_a_rollback_whose_redeploy_fails_leaves_the_alias(site, gateway, moved):
    name, old, new = moved
    gateway.client.deactivate(old)
    site.failing_stress.add(old)
    with pytest.raises(Conflict, match=r"has not moved.*too slow"):
        gateway.client.rollback_alias(name)
    assert answered_by(gateway, name) == new


def test_an_alias_that_never_moved_has_no_rollback(gateway):
    name = gateway.client.set_alias(unique("bot"), gateway.deploy()).name
    with pytest.raises(Conflict, match="only ever pointed"):
        gateway.client.rollback_alias(name)


@pytest.mark.parametrize("how", ["draining", "gone"])
def test_a_request_that_meets_a_stopping_target_goes_to_the_new_one(site, gateway, moved, how):
    name, other, target = moved

    async def move_and_stop(request):
        await asyncio.to_thread(gateway.client.set_alias, name, other)
        await asyncio.to_thread(gateway.client.deactivate, target)
        if how == "gone":
            request.transport.abort()
        return web.Response(status=503)

    site.predictors.interceptors[target] = move_and_stop
    assert answered_by(gateway, name) == other
