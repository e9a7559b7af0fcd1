"""The pure core with a clock that the test moves, and workers who succeed at once unless told otherwise."""

import itertools
from datetime import UTC, datetime, timedelta

from modelyard._bus.envelope import Caller, Message
from modelyard._domain import events
from modelyard._domain.pipeline import DEFAULT_DEADLINES
from modelyard._domain.record import Failure
from modelyard._domain.submission import parse_submission
from modelyard_manager import core
from modelyard_manager.state import Policy, Terms
from tests.support.yard import ADMIN, success

GRACE = 1000
OWNER = Caller("alice", "developer")


def outage(task, code="store_unavailable", kind="infrastructure"):
    return [events.StageFailed(task=task, failure=Failure(kind=kind, code=code, stage=task.stage, message="broken"))]


class Simulation:
    """`results` maps a task to what its worker reports; an empty list leaves it working."""

    def __init__(self, results=None, policy=None, **submission):
        self.now, self.positions = datetime(2026, 1, 1, tzinfo=UTC), itertools.count(1)
        self.policy, self.results = policy or Policy(DEFAULT_DEADLINES, GRACE), results or {}
        self.worked, self.events, self._begun = [], [], set()
        submitted = parse_submission({"model_repo": "a/b", **submission})
        self._absorb(core.admit("b_v1", Terms(submitted), OWNER, self.now, self.policy))

    def send(self, event, caller=ADMIN):
        """`event` may be an action's name. Returns the code of the refusal, if there is one."""
        event = events.ActionRequested(action=event) if isinstance(event, str) else event
        message = Message("b_v1", event, time=self.now, seq=next(self.positions))
        decision = core.decide(self.state, message, caller, self.policy)
        self._absorb(decision)
        return decision.refusal and decision.refusal[0]

    def amend(self, change):
        self._absorb(core.amend(self.state, self.now, self.policy, change))

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        while self.state.timer_at and self.state.timer_at <= end:
            self.now = self.state.timer_at
            self._absorb(core.tick(self.state, self.now, self.policy))
        self.now = end

    def _absorb(self, decision):
        self.state = decision.state
        self.events += decision.events
        for task, want in list(self.state.wanted.items()):
            if (task, want.token) not in self._begun:
                self._begun.add((task, want.token))
                self.worked.append(task)
                started = events.StageStarted(task=task, stage=task.stage, attempt=1)
                for event in (started, *self.results.get(task, success(task, self.state))):
                    self.send(event)
