"""The role `app`, and keys that are limited to projects."""

import re

import pytest

from modelyard import Forbidden, InvalidInput
from tests.gateway.pupils import suite_text
from tests.gateway.site import unique

MODEL = {"model_repo": "acme/tiny", "profile": False}
FOR_APPS = {
    *("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/models", "/v1/models/{model}"),
    *("/tokenize", "/detokenize", "/submissions/{id}/chat", "/battles", "/battles/{id}/vote", "/feedback"),
    *("/health", "/healthz", "/metrics"),
}
VIEWS = [
    "session",
    "submissions",
    "submissions/{id}",
    "leaderboard",
    "battle",
    "deployed",
    "aliases",
    "capacity",
    "quality",
    "steps",
]


def routes(gateway):
    paths = gateway.http.get("/openapi.json").json()["paths"]
    return [(method, path) for path in paths for method in paths[path]] + [("get", f"/views/{view}") for view in VIEWS]


@pytest.fixture(scope="module")
def projects(gateway):
    """Two of them, each as its name, which is also an alias, and its model."""
    names = unique("ours"), unique("theirs")
    models = [gateway.deploy(project=name, model_name=name.replace("-", "")) for name in names]
    for name, model in zip(names, models, strict=True):
        gateway.client.set_alias(name, model)
        gateway.client.set_project(name, {"gates": {"max_p90_latency": 9}})
    return list(zip(names, models, strict=True))


def test_an_app_may_call_models_battle_vote_and_give_feedback_and_nothing_else(gateway, deployed):
    key = gateway.key("app")
    app = gateway.http_with(key)
    allowed = {path for method, path in routes(gateway) if app.request(method, path, json={}).status_code != 403}
    assert allowed == FOR_APPS
    assert gateway.client_with(key).chat(deployed, "hi") == "You said hi"


def test_no_route_shows_or_changes_another_project_for_a_limited_admin(gateway, projects):
    (ours, _), (theirs, their_model) = projects
    http = gateway.http_with(gateway.key("admin", projects=[ours]))
    for method, path in routes(gateway):
        if re.match(r"(/views)?/(submissions|aliases|projects|v1/models)/\{", path):
            named = re.sub(r"\{\w+}", theirs, path.replace("{id}", their_model))
            assert http.request(method, named, json={}).status_code == 403, path
        elif method == "get":
            shown = http.get(path, params={"follow": False} if path == "/events" else {})
            assert "theirs" not in shown.text, path
    for method, path in [
        ("POST", "/keys"),
        ("GET", "/keys"),
        ("GET", "/capacity"),
        ("GET", f"/leaderboard?project={theirs}"),
    ]:
        assert http.request(method, path, json={"name": "wider"}).status_code == 403


def test_a_limited_key_cannot_name_another_projects_model_in_a_body(gateway, projects, tmp_path):
    (ours, our_model), (theirs, their_model) = projects
    client = gateway.client_with(gateway.key("admin", projects=[ours]))
    for attempt in [
        lambda: client.chat(their_model, "hi"),
        lambda: client.chat(theirs, "hi"),
        lambda: client.submit(MODEL),
        lambda: client.submit(MODEL | {"project": ours, "quality": {"baseline": theirs}}),
        lambda: client.submit({"model_repo": str(tmp_path), "project": ours}),
        lambda: client.set_alias(ours, their_model, force=True),
        lambda: client.set_project(ours, {"quality": {"baseline": theirs}}),
        lambda: client.comparison(our_model, theirs),
        lambda: list(client.events(their_model, follow=False)),
        lambda: list(client.list(project=theirs)),
        lambda: client.request("POST", "/battles", json={"prompt": "hi", "project": theirs}),
        lambda: client.request("POST", "/battles", json={"prompt": "hi", "models": [our_model, their_model]}),
    ]:
        with pytest.raises(Forbidden):
            attempt()


def test_a_limited_key_works_inside_its_projects(gateway, projects):
    ours, model = projects[0]
    client = gateway.client_with(gateway.key("developer", projects=[ours, "spare"]))
    new = client.wait(client.submit(MODEL | {"project": "spare"}).id).id
    assert [record.id for record in client.list()] == [new, model]
    assert {event.submission_id for event in client.events(follow=False)} == {new, model}
    assert [alias.name for alias in client.aliases()] == [ours]
    assert client.chat(ours, "hi") == "You said hi"
    assert client.request("GET", "/keys/self")["projects"] == [ours, "spare"]
    client.wait(client.teardown(new).id)


def test_a_limited_admin_submits_without_the_operators_credentials(site, gateway):
    client = gateway.client_with(gateway.key("admin", projects=["narrow"]))
    id = client.wait(client.submit(MODEL | {"project": "narrow"}).id, until="verdicts").id
    assert not site.call(site.yard.bus.record, id).by_admin
    client.wait(client.teardown(id).id)


def test_a_limited_admin_cannot_open_a_private_suite_by_naming_it_in_a_policy(gateway, tmp_path):
    project, private, own = unique(), unique(), unique()
    (file := tmp_path / "suite.jsonl").write_text(suite_text(20))
    client = gateway.client_with(gateway.key("admin", projects=[project]))
    gateway.client_with(gateway.key("developer")).add_suite(private, file)
    client.add_suite(own, file)
    with pytest.raises(Forbidden, match="private"):
        client.set_project(project, {"quality": {"suite": private}})
    client.set_project(project, {"quality": {"suite": own}})
    gateway.client.set_project(project, {"quality": {"suite": private}})
    client.set_project(project, {"quality": {"suite": private}, "keep_conversations_days": 1})


def test_an_empty_list_of_projects_does_not_make_an_unlimited_key(gateway):
    with pytest.raises(InvalidInput, match="projects"):
        gateway.key("app", projects=[])
