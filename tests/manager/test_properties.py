"""The pure core under duplicated, delayed and reordered events, with workers that fail and users who interfere."""

import itertools
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from modelyard._bus.envelope import Caller, Message
from modelyard._domain import events
from modelyard._domain.pipeline import DEFAULT_DEADLINES, Task
from modelyard._domain.record import Failure
from modelyard._domain.submission import parse_submission
from modelyard_manager import core
from modelyard_manager.state import Policy, Terms
from tests.support.yard import success, verdict

POLICY = Policy(DEFAULT_DEADLINES, grace_seconds=30_000)
ALLOWED = {
    None: {"pending"},
    "pending": {"deployed", "failed", "inactive", "torndown"},
    "deployed": {"inactive", "torndown"},
    "inactive": {"deployed", "torndown"},
    "failed": {"pending", "torndown"},
    "torndown": set(),
}
ACTIONS = ["deactivate", "redeploy", "retry"] * 5 + ["teardown", "pin", "unpin", "unpin"]
SUBMISSIONS = st.fixed_dictionaries(
    {
        "model_repo": st.just("a/b"),
        "profile": st.booleans(),
        "after_checks": st.sampled_from(["serve", "serve", "park"]),
        "gates": st.fixed_dictionaries(
            {"min_family_friendly": st.sampled_from([None, 0.5]), "require": st.sampled_from([[], ["mine"]])}
        ),
    }
).map(parse_submission)


class World:
    """A network that may deliver anything in flight at any time, and workers who act only when woken."""

    def __init__(self, submission, random):
        self.random, self.now, self.positions = random, datetime(2026, 1, 1, tzinfo=UTC), itertools.count(1)
        self.in_flight, self.delivered, self.announced = [], [], []
        self.woken, self.resources, self.state = set(), set(), None
        self.absorb(core.admit("b_v1", Terms(submission), Caller(), self.now, POLICY), None)

    def send(self, event, generation=None, token=None):
        self.in_flight.append(Message("b_v1", event, generation, token, self.now, next(self.positions)))

    def absorb(self, decision, cause):
        before, self.state = self.state, decision.state
        wakes = {event.type for event in decision.events} | {cause}
        for task, want in self.state.wanted.items():
            if before is None or task not in before.wanted or before.wanted[task].token != want.token:
                assert wakes & set(task.row.woken_by), f"nothing wakes {task} after {wakes}"
                self.woken.add((task, want.token))
        for event in decision.events:
            if isinstance(event, events.StatusChanged):
                self.check_change(event)

    def check_change(self, change):
        assert change.previous == (self.announced[-1] if self.announced else None)
        assert change.status in ALLOWED[change.previous]
        self.announced.append(change.status)
        if change.status == "deployed":
            gates = self.state.submission.gates
            needed = ["fidelity", "stress", *gates.require, *(["safety"] if gates.min_family_friendly else [])]
            assert [self.state.verdicts[name].outcome for name in needed] == ["passed"] * len(needed)
            assert {"model", "service"} <= self.resources
        if change.status in ("torndown", "pending"):
            is_retried_from_artifact = change.status == "pending" and self.state.artifact
            assert self.resources == ({"model"} if is_retried_from_artifact else set())

    def deliver(self, message):
        self.delivered.append(message)
        untouched = self.state.model_copy(deep=True)
        decision = core.decide(self.state, message, Caller(), POLICY)
        assert self.state == untouched, "the core changed its input"
        self.absorb(decision, message.event.type)

    def work(self, may_fail):
        for task, token in sorted(self.woken):
            self.woken.remove((task, token))
            if task in self.state.wanted and self.state.wanted[task].token == token:
                started = events.StageStarted(task=task, stage=task.stage, attempt=1)
                for event in (started, *self.outcome(task, may_fail)):
                    self.send(event, self.state.generation, token)

    def outcome(self, task, may_fail):
        made = {Task.QUANTIZE: {"model"}, Task.DEPLOY: {"service"}, Task.DEPLOY_TWIN: {"twin"}}
        removed = {Task.REMOVE_MODEL: {"model"}, Task.REMOVE_SERVICE: {"service", "twin"}, Task.REMOVE_TWIN: {"twin"}}
        self.resources = (self.resources | made.get(task, set())) - removed.get(task, set())
        if task.is_removal or not may_fail or self.random.random() > 0.15:
            return success(task, self.state)
        failure = Failure(kind="infrastructure", code="broken", stage=task.stage, message="broken")
        ways = [[events.StageFailed(task=task, failure=failure)], []]  # The second hangs until its deadline.
        if task in (Task.QUANTIZE, Task.STRESS, Task.SAFETY):
            ways.append([verdict("fidelity" if task == Task.QUANTIZE else task.value, "failed")])
        if task == Task.CHECK_SOURCE:
            ways += [[events.SourceChecked(gone="the folder is gone")]] * 3
        if task == Task.PROFILE:
            ways.append([events.ProfilerYielded()])
        return self.random.choice(ways)

    def pass_time(self):
        """Only an armed timer ever goes off."""
        self.now = max(self.now, self.state.timer_at)
        self.absorb(core.tick(self.state, self.now, POLICY), None)

    def step(self):
        roll, choose = self.random.random(), self.random.choice
        if roll < 0.55 and self.in_flight:
            self.deliver(self.in_flight.pop(self.random.randrange(len(self.in_flight))))
        elif roll < 0.8:
            self.work(may_fail=True)
        elif roll < 0.86 and self.delivered:
            before = self.state
            self.deliver(choose(self.delivered))
            assert self.state == before, "a second delivery had an effect"
        elif roll < 0.89 and (results := [message for message in self.delivered if message.token]):
            late = choose(results)
            self.send(late.event, late.generation, late.token)
        elif roll < 0.92:
            self.send(verdict("mine", choose(["passed", "passed", "failed"])))
        elif roll < 0.94 and self.state.timer_at:
            self.pass_time()
        elif roll > 0.94:
            self.send(events.ActionRequested(action=choose(ACTIONS)))

    def run_to_rest(self):
        for _ in range(1000):
            if self.in_flight:
                self.deliver(self.in_flight.pop(0))
            elif self.woken:
                self.work(may_fail=False)
            elif self.state.timer_at and self.state.stage:
                self.pass_time()
            else:
                return
        raise AssertionError("it never comes to rest")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(SUBMISSIONS, st.randoms(use_true_random=True), st.integers(0, 200))
def test_every_submission_settles_by_the_status_table_and_leaves_nothing_behind(submission, random, steps):
    world = World(submission, random)
    for _ in range(steps):
        world.step()
    world.run_to_rest()
    state = world.state
    assert (state.stage, state.awaiting) == (None, [])
    after_failure = {"model"} if state.keeps_artifact else set()
    kept = {"deployed": {"model", "service"}, "inactive": {"model"}, "failed": after_failure, "torndown": set()}
    assert world.resources == kept[state.status]
    assert bool(state.teardown_due) == (world.resources == {"model"} and not state.holds)

    world.send(events.ActionRequested(action="teardown"))
    world.run_to_rest()
    assert world.state.status == "torndown"
    assert world.announced == [entry.status for entry in world.state.history]
