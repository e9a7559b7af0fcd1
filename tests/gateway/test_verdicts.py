import pytest

from modelyard import Conflict, Forbidden
from tests.gateway.site import unique
from tests.support.waiting import until


@pytest.fixture(scope="module")
def evaluator(gateway):
    return gateway.client_with(gateway.key("evaluator"))


@pytest.fixture
def waiting(gateway, evaluator):
    """A pending submission's id, and the verdict that it waits for."""
    name = unique("eval")
    id = gateway.client.submit({"model_repo": "acme/tiny", "gates": {"require": [name]}}).id
    assert until(lambda: [record.id for record in evaluator.list(awaiting=name)]) == [id]
    return id, name


def test_only_an_evaluator_or_an_admin_can_call_a_pending_model(gateway, evaluator, waiting):
    id, _ = waiting
    assert evaluator.chat(id, "hello") == gateway.client.chat(id, "hello") == "You said hello"
    with pytest.raises(Conflict, match=f"{id} is pending"):
        gateway.client_with(gateway.key("developer")).chat(id, "hello")


def test_a_passing_verdict_deploys_the_model_and_keeps_its_figures(evaluator, waiting):
    id, name = waiting
    record = evaluator.post_verdict(id, name, "passed", accuracy=0.9, name="suite 7")
    assert (record.status, record.verdicts[name].model_extra) == ("deployed", {"accuracy": 0.9, "name": "suite 7"})
    assert list(evaluator.list(awaiting=name)) == []
    with pytest.raises(Conflict, match="no more verdicts"):
        evaluator.post_verdict(id, name, "failed", "second thoughts")


def test_a_failing_verdict_fails_the_gate_and_ends_the_evaluators_access(evaluator, waiting):
    id, name = waiting
    record = evaluator.post_verdict(id, name, "failed", "it cannot add")
    assert (record.status, record.failure.kind) == ("failed", "gate")
    with pytest.raises(Conflict, match="is failed"):
        evaluator.chat(id, "hello")


def test_built_in_verdicts_cannot_be_forged_by_any_key(gateway, evaluator, waiting):
    for client in (evaluator, gateway.client):
        for name in ("fidelity", "stress", "safety", "profile"):
            with pytest.raises(Forbidden, match="built-in"):
                client.post_verdict(waiting[0], name, "passed")


def test_a_bad_verdict_is_refused_and_changes_nothing(gateway, waiting):
    id, name = waiting
    cases = [
        (name, '{"outcome": "great"}', 422, "outcome"),
        (name, '{"outcome": "passed", "score": NaN}', 422, "NaN"),
        (name, '{"outcome": "passed", "time": 3}', 422, "time"),
        (name, '{"outcome": "passed", "notes": "%s"}' % ("x" * 20_000), 413, "16384 bytes"),
        (name, '{"outcome": "passed", "generation": 2}', 409, "generation"),
        ("unasked", '{"outcome": "passed"}', 409, "gates.require"),
        ("a.b", '{"outcome": "passed"}', 422, "name"),
    ]
    for verdict, body, status, cause in cases:
        response = gateway.http.post(f"/submissions/{id}/verdicts/{verdict}", content=body)
        assert response.status_code == status, response.text
        assert cause in response.json()["error"]["message"]
    assert name in gateway.client.get(id).awaiting
