"""A level's figures, pooled over its repeats, and what the levels say together."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from modelyard_checker.exchange import Exchange
from modelyard_checker.load import Run
from modelyard_checker.plan import Level, Shape
from modelyard_checker.statistics import commonest_errors, failures_by_kind, mean, percentiles, token_gaps

# A `ProfileLevel` or a part of one, for code that takes figures by name.
Figures = Mapping[str, Any]


def summarize_level(level: Level, shape: Shape, runs: Sequence[Run]) -> Figures:
    exchanges = [each for run in runs for each in run.exchanges]
    answered = [each for each in exchanges if not each.failure]
    seconds = sum(run.seconds for run in runs)
    return {
        **({"concurrency": level.concurrency} if level.concurrency else {"rate": level.rate}),
        "shape": str(shape),
        "requests": len(exchanges),
        "failed": len(exchanges) - len(answered),
        "failures": failures_by_kind(exchanges),
        "errors": commonest_errors(exchanges),
        "seconds": seconds,
        "throughput": len(answered) / seconds,
        "throughput_by_repeat": [sum(not each.failure for each in run.exchanges) / run.seconds for run in runs],
        "tokens_per_second": sum(each.output_tokens for each in answered) / seconds,
        "input_tokens": mean([each.input_tokens for each in answered if each.input_tokens]),
        "output_tokens": mean([each.output_tokens for each in answered]),
        "latency": _distribution([each.latency for each in answered]),
        "ttft": _distribution([each.ttft for each in answered]),
        "tbt": _distribution([gap for each in answered for gap in token_gaps(each)]),
        "peak_concurrency": max(run.peak_concurrency for run in runs),
        "warnings": _warnings(shape, runs, answered) if answered else [],
    }


def _distribution(values: Sequence[float]) -> Figures:
    return {"mean": mean(values)} | {f"p{rank}": value for rank, value in percentiles(values, (50, 90, 99)).items()}


def _warnings(shape: Shape, runs: Sequence[Run], answered: Sequence[Exchange]) -> list[str]:
    warnings = []
    if bottleneck := next(filter(None, (run.client_bottleneck for run in runs)), None):
        warnings.append(f"the client was a bottleneck: {bottleneck}")
    if any(each.known_output_tokens is None for each in answered):
        warnings.append("the server reported no usage, so each chunk was counted as one token")
    if any(each.input_tokens not in (None, shape.input_tokens) for each in answered):
        warnings.append(f"not every prompt came to {shape.input_tokens} tokens")
    if any(each.known_output_tokens not in (None, shape.output_tokens) for each in answered):
        warnings.append(f"not every reply came to {shape.output_tokens} tokens")
    return warnings


def throughput_at_target(levels: Sequence[Figures], target: float) -> float | None:
    """For the levels of one shape. None unless two neighbours, both without failures, have the target between them."""
    if (users := _at_latency([each for each in levels if "concurrency" in each], "concurrency", target)) is not None:
        return users / target  # Little's law.
    return _at_latency([each for each in levels if "rate" in each], "throughput", target)


def _at_latency(levels: Sequence[Figures], figure: str, target: float) -> float | None:
    for low, high in pairwise(levels):
        if low["failed"] or high["failed"]:
            continue
        faster, slower = low["latency"]["mean"], high["latency"]["mean"]
        if faster <= target <= slower and faster < slower:
            return float(low[figure] + (high[figure] - low[figure]) * (target - faster) / (slower - faster))
    return None


def level_name(figures: Figures) -> str:
    return f"{Level(figures['requests'], figures.get('concurrency'), figures.get('rate'))} ({figures['shape']})"
