import hashlib
import json

import pytest

from modelyard import Conflict, Forbidden, InvalidInput
from modelyard._bus.topology import KEYS
from tests.gateway import predictors
from tests.gateway.site import ADMIN_KEY, unique

MODEL = {"model_repo": "acme/tiny"}
OPEN_ROUTES = {"/health", "/healthz", "/metrics"}


def test_every_route_needs_a_key_but_those_for_monitoring(gateway):
    nobody = gateway.http_with(None)
    paths = nobody.get("/openapi.json").json()["paths"]
    statuses = {(m, path): nobody.request(m, path).status_code for path, methods in paths.items() for m in methods}
    assert len(statuses) > 25
    assert statuses == {(method, path): 200 if path in OPEN_ROUTES else 401 for method, path in statuses}


def test_a_key_with_a_real_id_and_another_secret_is_refused(gateway):
    key = gateway.key("admin")
    for wrong in ("guess", key[:-64] + "0" * 64, predictors.KEY):
        response = gateway.http_with(wrong).get("/submissions")
        assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_key")


def test_a_key_is_stored_as_a_hash_and_never_listed_or_logged(site, gateway):
    key = gateway.key("developer")
    gateway.http_with(key).get(f"/submissions/{key}")
    stored = site.call(site.yard.bus.get, KEYS, key.split("_")[1]).data.decode()
    fields = json.loads(stored)
    assert (fields["format_version"], fields["sha256"]) == (1, hashlib.sha256(key.encode()).hexdigest())
    listed = gateway.http.get("/keys").text
    assert fields["id"] in listed
    assert fields["sha256"] not in listed
    everything = stored + listed + gateway.log.read_text() + gateway.http.get("/metrics").text
    assert not any(secret in everything for secret in (key[-64:], ADMIN_KEY, predictors.KEY))


def test_a_key_stored_by_a_later_release_still_works(site, gateway):
    key = f"myk_{'a' * 12}_{'b' * 64}"
    digest = hashlib.sha256(key.encode()).hexdigest()
    stored = {"format_version": 1, "id": "a" * 12, "name": "old", "role": "evaluator", "sha256": digest, "new": 1}
    site.call(site.yard.bus.put, KEYS, "a" * 12, json.dumps(stored).encode())
    assert gateway.client_with(key).request("GET", "/keys/self") == {"name": "old", "role": "evaluator"}


def test_a_new_key_of_the_same_name_takes_over_from_a_revoked_one(gateway):
    name = unique()
    old, new = (gateway.key("developer", name) for _ in range(2))
    id = gateway.client_with(old).submit(MODEL).id
    gateway.client.request("DELETE", f"/keys/{old.split('_')[1]}")
    with pytest.raises(Forbidden, match="revoked"):
        gateway.client_with(old).get(id)
    gateway.client_with(new).teardown(id)
    assert gateway.client.wait(id).history[-1].actor == name


@pytest.mark.parametrize("name", ["admin", "manager", "two words", "a\r\nce-role: admin"])
def test_a_key_cannot_pass_for_the_platform(gateway, name):
    with pytest.raises(InvalidInput, match="name"):
        gateway.key("developer", name)


def test_a_developer_operates_only_their_own_submissions_within_the_quota(gateway, deployed):
    developer = gateway.client_with(gateway.key("developer"))
    first, _ = (developer.submit(MODEL).id for _ in range(2))
    with pytest.raises(Conflict) as over:
        developer.submit(MODEL)
    assert over.value.code == "quota_exceeded"
    with pytest.raises(Forbidden, match="only its owner"):
        developer.teardown(deployed)
    developer.teardown(first)
    assert developer.submit(MODEL).owner == developer.get(first).owner


@pytest.mark.parametrize("field", ["model_repo", "base_model", "reward_repo"])
def test_only_an_admin_names_a_folder_on_the_server(gateway, tmp_path, field):
    with pytest.raises(Forbidden, match=f"{field}: only an admin"):
        gateway.client_with(gateway.key("developer")).submit(MODEL | {field: str(tmp_path)})


@pytest.mark.parametrize(
    ("role", "method", "path"),
    [
        ("developer", "POST", "/keys"),
        ("developer", "GET", "/keys"),
        ("developer", "DELETE", "/keys/x"),
        ("developer", "PUT", "/aliases/x"),
        ("developer", "POST", "/aliases/x/rollback"),
        ("developer", "POST", "/submissions/x_v1/pin"),
        ("developer", "POST", "/submissions/x_v1/verdicts/mine"),
        ("evaluator", "POST", "/submissions"),
        ("evaluator", "POST", "/submissions/x_v1/teardown"),
    ],
)
def test_a_role_is_refused_what_it_may_not_do(gateway, role, method, path):
    response = gateway.http_with(gateway.key(role)).request(method, path, json={})
    assert response.status_code == 403
    assert f"not {role}" in response.json()["error"]["message"]
