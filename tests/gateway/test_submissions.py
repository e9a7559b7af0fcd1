import pytest

from modelyard import Conflict, InvalidInput, NotFound, Submission, TimedOut
from modelyard_gateway import listing
from tests.gateway.site import unique


def test_a_submission_is_accepted_with_its_record_and_no_internal_fields(gateway):
    response = gateway.http.post("/submissions", json={"model_repo": "acme/First.1"})
    record = response.json()
    assert (response.status_code, record["id"], record["owner"]) == (202, "acme-first-1_v1", "admin")
    assert record["submission"]["serving"]["class"] == "default"
    assert not {"wanted", "heard", "twin_url"} & record.keys()
    assert gateway.http.get(response.headers["location"]).json()["id"] == record["id"]


def test_every_error_in_a_submission_comes_at_once(gateway):
    response = gateway.http.post("/submissions", json={"modle": 1, "gates": {"max_kl": -1}})
    assert response.status_code == 422
    fields = {reason.partition(":")[0] for reason in response.json()["error"]["reasons"]}
    assert fields == {"model_repo", "modle", "gates.max_kl"}


def test_an_oversized_submission_is_refused_before_it_is_validated(gateway):
    response = gateway.http.post("/submissions", json={"unknown": "x" * 2**18})
    assert response.status_code == 413
    assert "262144 bytes" in response.json()["error"]["message"]


def test_what_only_the_manager_can_refuse_is_a_422_too(gateway):
    with pytest.raises(InvalidInput, match="huge is not defined"):
        gateway.client.submit({"model_repo": "acme/tiny", "serving": {"class": "huge"}})


def test_a_request_id_makes_a_resend_harmless_and_another_body_a_conflict(gateway):
    body = {"model_repo": "acme/tiny", "request_id": unique()}
    assert gateway.client.submit(body).id == gateway.client.submit(Submission(**body)).id
    with pytest.raises(Conflict, match="already used"):
        gateway.client.submit(body | {"profile": False})


def test_waiting_follows_each_operation_to_its_end(gateway):
    client, id = gateway.client, gateway.deploy()
    ends = [client.wait(operate(id).id) for operate in (client.deactivate, client.redeploy, client.teardown)]
    assert [record.status for record in ends] == ["inactive", "deployed", "torndown"]
    with pytest.raises(Conflict, match="it is torndown"):
        client.redeploy(id)


def test_waiting_after_a_retry_gives_the_new_result(gateway):
    id = gateway.deploy(labels={"stress": "fail"})
    record = gateway.client.wait(gateway.client.retry(id, reason="once more").id)
    assert (record.status, record.generation, record.history[-2].reason) == ("failed", 2, "once more")


def test_a_wait_that_runs_out_says_what_the_submission_waits_for(gateway):
    id = gateway.client.submit({"model_repo": "acme/tiny", "gates": {"require": ["never"]}}).id
    with pytest.raises(TimedOut, match=f"{id} is still pending"):
        gateway.client.wait(id, timeout=0)


def test_a_pin_shows_in_the_record(gateway):
    id = gateway.deploy()
    assert (gateway.client.pin(id).pinned, gateway.client.unpin(id).pinned) == (True, False)


@pytest.mark.parametrize("id", ["nobody_v1", "*", ">", "a.b", "a b", "?x=1", "é"])
def test_an_unknown_id_is_not_found_whatever_it_holds(gateway, id):
    client = gateway.client
    for call in (client.get, client.teardown, client.wait, lambda id: next(client.logs(id)), client.alias):
        with pytest.raises(NotFound):
            call(id)


@pytest.fixture(scope="module")
def project(gateway):
    """Its name, and its five ids, oldest first. The even ones failed."""
    name = unique()
    labels = [{"n": str(n), "eq": "a=b"} if n % 2 else {"n": str(n), "stress": "fail"} for n in range(5)]
    return name, [gateway.deploy(project=name, labels=own) for own in labels]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, [4, 3, 2, 1, 0]),
        ({"status": "deployed"}, [3, 1]),
        ({"status": "failed"}, [4, 2, 0]),
        ({"label": "stress"}, [4, 2, 0]),
        ({"label": ["eq=a=b", "n=3"]}, [3]),
        ({"owner": "admin", "label": "n=0"}, [0]),
        ({"owner": "nobody"}, []),
    ],
)
def test_lists_filter_and_page_newest_first(gateway, project, filters, expected):
    name, ids = project
    listed, params = [], {"project": name, "limit": 1, **filters}
    while params.get("cursor", "") is not None:
        page = gateway.client.request("GET", "/submissions", params=params)
        assert len(page["items"]) <= 1
        listed += [record["id"] for record in page["items"]]
        params["cursor"] = page["next"]
    assert listed == [ids[n] for n in expected]


def test_a_page_stops_at_its_budget_and_says_where_to_go_on(site, project, monkeypatch):
    monkeypatch.setattr(listing, "MOST_SCANNED", 2)
    monkeypatch.setattr(listing, "_BATCH", 2)
    page = site.call(listing.list_records, site.yard.bus, listing.Filter(None, "nobody", [], None, None, None), 50, 5)
    assert (page.items, page.next) == ([], "3")


@pytest.mark.parametrize("query", ["porject=x", "status=running", "limit=0", "limit=201", "cursor=x"])
def test_a_wrong_filter_is_refused_by_name(gateway, query):
    response = gateway.http.get(f"/submissions?{query}")
    assert response.status_code == 422
    assert response.json()["error"]["message"].startswith(query.partition("=")[0])
