"""Made-up traffic, and whole rollouts judged on it."""

from dataclasses import dataclass

from modelyard._domain.record import utc_now
from modelyard._domain.rollout import Rollout, RolloutPlan
from modelyard._domain.step_traffic import StepTraffic
from modelyard_manager.step_analysis import judge


@dataclass(frozen=True)
class Model:
    error_rate: float = 0
    slowness: float = 1
    tokens: int = 60
    # The spread of the logarithm of its speed.
    noise: float = 0.5

    def serve(self, side, random, requests=1):
        for _ in range(requests):
            if random.random() < self.error_rate:
                side.failed += 1
                continue
            tokens = max(round(random.lognormvariate(0, 0.8) * self.tokens), 1)
            first, pace = (self.slowness * usual * random.lognormvariate(0, self.noise) for usual in (0.2, 0.02))
            side.add_reply(first + (tokens - 1) * pace, tokens, pace if tokens > 1 else 0)


def rollout_of(plan):
    names = {"name": "bot", "target": "new_v1", "baseline": "old_v1", "actor": "ops", "reason": ""}
    return Rollout(id=1, percent=plan.steps[0], plan=plan, step=1, step_id=1, step_started=utc_now(), **names)


def simulate(canary, baseline, random, plan=None, per_second=5):
    """The step at which it was aborted, or None if it was promoted. As in the manager, there is a look each second."""
    plan = plan or RolloutPlan()
    rollout = rollout_of(plan)
    for step, percent in enumerate(plan.steps, start=1):
        traffic, seconds = StepTraffic(), 0
        while (outcome := judge(rollout, traffic, seconds).outcome) == "waiting":
            seconds += 1
            chosen = sum(random.random() * 100 < percent for _ in range(per_second))
            canary.serve(traffic.canary, random, chosen)
            baseline.serve(traffic.baseline, random, per_second - chosen)
        if outcome == "failed":
            return step
    return None
