"""Judges a step of a rollout by its traffic. Pure.

A step fails only on a breach that chance cannot explain, however often it is looked at. It passes only with enough
replies, and with both figures within their limits. Between the two it waits.
"""

import math
from typing import Literal

from modelyard._domain.rollout import Figures, Judgement, Rollout, RolloutPlan, SideFigures
from modelyard._domain.statistics import interval
from modelyard._domain.step_traffic import LENGTHS, Side, StepTraffic

# Standard errors. With a look every second, the usual two would be reached by chance.
_CERTAIN = 3.0
# Fewer say too little about their own spread.
_FEWEST_TO_CALL_SLOW = 10


def judge(rollout: Rollout, traffic: StepTraffic, seconds: float) -> Judgement:
    """`seconds` is how long the step has lasted."""
    figures, margin = _figures(traffic.canary, traffic.baseline)
    outcome, reason = _weigh(rollout.plan, figures, margin, seconds) if rollout.plan else ("waiting", _summary(figures))
    return Judgement(step_id=rollout.step_id, outcome=outcome, reason=reason, figures=figures)


def _weigh(
    plan: RolloutPlan, figures: Figures, margin: float, seconds: float
) -> tuple[Literal["passed", "failed", "waiting"], str]:
    canary, baseline, summary = figures.canary, figures.baseline, _summary(figures)
    replies = [side.requests - side.failed for side in (canary, baseline)]
    if canary.requests and baseline.requests:
        least = interval(canary.failed, canary.requests)[0] - interval(baseline.failed, baseline.requests)[1]
        if least > plan.max_error_rate:
            return "failed", f"too many errors: {summary}"
    if min(replies) < plan.min_requests or figures.latency_ratio is None:
        counts = (
            f"each side must give {plan.min_requests} replies; the canary has {replies[0]}, the target {replies[1]}"
        )
        return "waiting", f"waiting for traffic: {counts}"
    if figures.latency_ratio > plan.max_latency_ratio * margin:
        return "failed", f"too slow: {summary}"
    excess = canary.failed / canary.requests - baseline.failed / baseline.requests
    if excess > plan.max_error_rate or figures.latency_ratio > plan.max_latency_ratio:
        return "waiting", f"waiting for traffic, as the canary is over a limit, but perhaps by chance: {summary}"
    own, theirs = ((side.failed + side.overdue) / (side.requests + side.overdue) for side in (canary, baseline))
    if own - theirs > plan.max_error_rate:  # A patient client gives up only after the step, or the rollout, is over.
        return "waiting", f"waiting for replies: {canary.overdue} of the canary's are overdue; {summary}"
    if seconds < plan.step_seconds:
        return "waiting", f"within the limits so far: {summary}"
    return "passed", f"within the limits: {summary}"


def _figures(canary: Side, baseline: Side) -> tuple[Figures, float]:
    """Also the factor by which chance may have raised the ratio of the latencies."""
    own, theirs = (
        SideFigures(requests=side.requests, failed=side.failed, overdue=side.overdue) for side in (canary, baseline)
    )
    if not (canary.answered and baseline.answered):
        return Figures(canary=own, baseline=theirs), math.inf
    length = _common_length(canary, baseline)
    (mean, variance), (their_mean, their_variance) = canary.log_latency(length), baseline.log_latency(length)
    own.latency, theirs.latency = math.exp(mean), math.exp(their_mean)
    # A few replies may happen to be alike, so neither side is taken to be steadier than the other.
    error = math.sqrt(max(variance, their_variance) * (1 / canary.answered + 1 / baseline.answered))
    margin = math.exp(_CERTAIN * error) if min(canary.answered, baseline.answered) >= _FEWEST_TO_CALL_SLOW else math.inf
    return Figures(canary=own, baseline=theirs, latency_ratio=own.latency / theirs.latency, reply_tokens=length), margin


def _common_length(canary: Side, baseline: Side) -> int | None:
    """That of the side which writes less, as a short reply says little about a long one."""
    if canary.untimed or baseline.untimed:
        return None
    shorter = max(min(side.tokens / side.answered for side in (canary, baseline)), 1)
    lengths = [length for length in LENGTHS if length]
    return min(lengths, key=lambda length: abs(math.log(length / shorter)))


def _summary(figures: Figures) -> str:
    canary, baseline = figures.canary, figures.baseline
    errors = (
        f"the canary failed {canary.failed} of {canary.requests} requests, "
        f"and the target {baseline.failed} of {baseline.requests}"
    )
    if figures.latency_ratio is None:
        return errors
    reply = f"a reply of {figures.reply_tokens} tokens" if figures.reply_tokens else "a reply"
    times = f"{canary.latency:.3g} s against {baseline.latency:.3g} s"
    return f"{errors}; it takes {figures.latency_ratio:.2f} times as long for {reply} ({times})"
