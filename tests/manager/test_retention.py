"""When a model's files go, and when they must not."""

from dataclasses import replace
from datetime import timedelta

import pytest

from modelyard._domain.events import ActionRequested, SourceChecked
from modelyard._domain.pipeline import Task
from modelyard._domain.record import rollback_hold
from tests.manager.simulation import GRACE, OWNER, Simulation, outage
from tests.support.yard import verdict


def pinned_for_a_while(model):
    model.send("pin")
    model.wait(5 * GRACE)
    model.send("unpin")


def a_rollback_target_for_a_while(model):
    model.amend(lambda draft: draft.hold(rollback_hold("bot")))
    model.wait(5 * GRACE)
    assert (model.state.holds, model.state.teardown_due) == (["rollback:bot"], None)
    model.amend(lambda draft: draft.hold(rollback_hold("bot"), False))


def redeployed_in_vain(model):
    model.wait(GRACE - 1)
    model.results[Task.STRESS] = [verdict("stress", "failed")]
    model.send("redeploy")


@pytest.mark.parametrize("protection", [pinned_for_a_while, a_rollback_target_for_a_while, redeployed_in_vain])
def test_the_grace_period_starts_afresh_when_a_protection_ends(protection):
    model = Simulation(after_checks="park")
    protection(model)
    assert model.state.teardown_due == model.now + timedelta(seconds=GRACE)
    model.wait(GRACE - 1)
    assert model.state.status == "inactive"
    model.wait(1)
    assert (model.state.status, model.state.teardown_due) == ("torndown", None)


def test_a_longer_grace_period_also_spares_what_is_already_inactive():
    model = Simulation(after_checks="park")
    model.policy = replace(model.policy, grace_seconds=3 * GRACE)
    model.wait(2 * GRACE)
    assert (model.state.status, model.state.teardown_due) == ("inactive", model.now + timedelta(seconds=GRACE))


@pytest.mark.parametrize(
    "results",
    [
        {Task.DEPLOY: outage(Task.DEPLOY)},
        {Task.DEPLOY: outage(Task.DEPLOY, "unknown_class", "input")},
        {Task.STRESS: []},
        {Task.SAFETY: [verdict("safety", "inconclusive", reason="the judge cannot be fetched")]},
    ],
)
def test_an_artifact_survives_a_failure_that_is_not_the_models_and_a_retry_uses_it(results):
    model = Simulation(dict(results), gates={"min_family_friendly": 0.5})
    while model.state.status == "pending":
        model.wait(100)
    assert (model.state.status, bool(model.state.teardown_due)) == ("failed", True)
    model.results.clear()
    model.send("retry")
    assert (model.state.status, model.state.verdicts["fidelity"].outcome) == ("deployed", "passed")
    assert (model.worked.count(Task.QUANTIZE), model.worked.count(Task.REMOVE_MODEL)) == (1, 0)


@pytest.mark.parametrize(
    "results",
    [
        {Task.STRESS: [verdict("stress", "failed")]},
        {Task.DEPLOY: outage(Task.DEPLOY, "artifact_damaged")},
        {Task.DEPLOY: outage(Task.DEPLOY, "unservable", "input")},
        {Task.QUANTIZE: outage(Task.QUANTIZE)},
    ],
)
def test_an_artifact_that_is_at_fault_or_incomplete_is_removed_and_built_again(results):
    model = Simulation(dict(results))
    assert (model.state.status, model.worked[-1], model.state.teardown_due) == ("failed", Task.REMOVE_MODEL, None)
    model.results.clear()
    model.send("retry")
    assert (model.state.status, model.worked.count(Task.QUANTIZE)) == ("deployed", 2)


def test_what_a_failure_kept_goes_after_the_grace_period():
    model = Simulation({Task.DEPLOY: outage(Task.DEPLOY)})
    model.wait(GRACE)
    assert (model.state.status, model.worked[-1]) == ("torndown", Task.REMOVE_MODEL)


@pytest.mark.parametrize("results", [{}, {Task.DEPLOY: outage(Task.DEPLOY)}])
def test_the_only_copy_is_spared_and_the_record_says_why(results):
    model = Simulation(results | {Task.CHECK_SOURCE: [SourceChecked(gone="/runs/7 is gone")]}, after_checks="park")
    model.wait(10 * GRACE)
    assert (model.state.holds, model.state.teardown_due) == (["only_copy"], None)
    assert model.state.reason.endswith("its files are kept as the only copy: /runs/7 is gone")
    assert Task.REMOVE_MODEL not in model.worked
    assert model.send("teardown", OWNER) is None
    assert model.state.status == "torndown"


@pytest.mark.parametrize("result", [outage(Task.CHECK_SOURCE), []])
def test_nothing_goes_while_the_sources_cannot_be_seen(result):
    model = Simulation({Task.CHECK_SOURCE: result}, after_checks="park")
    model.wait(10 * GRACE)
    assert (model.state.status, model.state.failure) == ("inactive", None)
    assert model.worked.count(Task.CHECK_SOURCE) > 1


def test_a_pin_while_the_sources_are_looked_at_still_spares_it():
    model = Simulation({Task.CHECK_SOURCE: []}, after_checks="park")
    model.wait(GRACE)
    model.send("pin")
    model.send(SourceChecked())
    assert (model.state.status, model.state.stage) == ("inactive", None)


def test_a_developer_cannot_tear_down_what_is_pinned_or_a_rollback_target():
    model = Simulation()
    model.send("pin")
    assert model.send("teardown", OWNER) == "pinned"
    model.send("unpin")
    model.amend(lambda draft: draft.hold(rollback_hold("bot")))
    assert (model.send("teardown", OWNER), model.send("teardown")) == ("rollback_target",) * 2
    assert model.send("deactivate", OWNER) is None
    assert model.send(ActionRequested(action="teardown", force=True)) is None
    assert model.state.status == "torndown"


def test_a_judge_that_cannot_be_had_is_an_outage_and_not_a_bad_model():
    state = Simulation(
        {Task.SAFETY: outage(Task.SAFETY, "judge_unavailable")}, gates={"min_family_friendly": 0.5}
    ).state
    assert (state.failure.kind, state.failure.code) == ("infrastructure", "judge_unavailable")
    assert state.verdicts["safety"].outcome == "inconclusive"
