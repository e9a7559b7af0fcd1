"""What the manager reads from the pipeline table, and what a record keeps of it."""

import json
from dataclasses import replace

import pytest

from modelyard._bus.envelope import EVENT_TYPES
from modelyard._domain.pipeline import REPORTS, Task
from modelyard_manager.state import State
from tests.manager.simulation import Simulation, outage
from tests.support.yard import success, verdict

GATED = {"gates": {"min_family_friendly": 0.5}}


def test_the_table_names_only_events_that_exist():
    named = {event for task in Task for event in (*task.row.woken_by, *task.row.publishes)}
    named |= {event for events in REPORTS.values() for event in events}
    assert {event for event in named if not event.startswith("verdict.")} <= EVENT_TYPES.keys()


@pytest.mark.parametrize(("submission", "status"), [({}, "deployed"), (GATED, "pending")])
def test_safety_runs_after_deployed_unless_it_gates(submission, status):
    state = Simulation({Task.SAFETY: []}, **submission).state
    assert (state.status, Task.SAFETY in state.wanted, "safety" in state.gates) == (status, True, bool(submission))


@pytest.mark.parametrize(("submission", "status"), [({}, "deployed"), (GATED, "failed")])
def test_safety_gives_up_as_inconclusive(submission, status):
    model = Simulation({Task.SAFETY: outage(Task.SAFETY)}, **submission)
    assert (model.state.status, model.state.verdicts["safety"].outcome) == (status, "inconclusive")
    assert [event.type for event in model.events].count("verdict.safety") == 1


def test_a_submission_in_flight_finishes_by_its_plan_when_the_table_changes(monkeypatch):
    monkeypatch.setattr(Task.SAFETY, "row", replace(Task.SAFETY.row, applies=lambda _: False))
    in_flight = Simulation({Task.DEPLOY: []}, profile=False)
    monkeypatch.setattr(Task.SAFETY, "row", replace(Task.SAFETY.row, applies=lambda _: True, gates=lambda _: True))
    in_flight.results = {Task.SAFETY: [verdict("safety", "failed")]}
    in_flight.send(*success(Task.DEPLOY, in_flight.state))
    for action in ("deactivate", "redeploy"):
        in_flight.send(action)
    assert (in_flight.state.status, Task.SAFETY in in_flight.worked) == ("deployed", False)
    assert Simulation(in_flight.results).state.failure.code == "safety_failed"


@pytest.mark.parametrize("submission", [{}, GATED | {"profile": False}, {"quantization": {"scheme": "none"}}])
def test_a_record_of_the_first_release_has_the_plan_that_it_was_following(submission):
    state = Simulation(
        {Task.QUANTIZE: []}, **submission | {"gates": {**submission.get("gates", {}), "require": ["x"]}}
    ).state
    stored = {name: value for name, value in json.loads(state.model_dump_json()).items() if name != "plan"}
    stages = [(stage.name, stage.verdict) for stage in State.model_validate(stored).plan]
    assert [verdict for _, verdict in stages if verdict] == [name for name in state.awaiting if name != "quality"]
    assert State.model_validate(stored).gates == state.gates
