"""The profile's verdict: its levels, the throughput at the latency target, and what a reader should know."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from modelyard._domain.verdict_parts import ProfileLevel
from modelyard._domain.verdicts import ProfileVerdict
from modelyard_checker.levels import Figures, level_name, throughput_at_target
from modelyard_checker.plan import Plan
from modelyard_checker.settings import CheckerSettings

_NAMED_LEVELS = 4


def profile_verdict(
    levels: list[Figures], plan: Plan, settings: CheckerSettings, model: str | None, gpus: list[str], stopped: str
) -> ProfileVerdict:
    target = settings.profile_latency_target
    by_shape = {
        str(shape): throughput_at_target([each for each in levels if each["shape"] == str(shape)], target)
        for shape in plan.shapes
    }
    headline = by_shape[str(plan.shapes[0])]
    notes = list(plan.notes)
    if levels and headline is None:
        notes.append(f"no throughput at the target: no two levels without failures have {target:g} s between them")
    if not gpus:
        notes.append("no GPU telemetry: NVML sees no GPU on the machine that ran the profile")
    reason = _why_incomplete(levels, len(plan.shapes) * len(plan.levels), stopped)
    return ProfileVerdict(
        outcome="inconclusive" if reason else "passed",
        reason=reason,
        model=model,
        latency_target=target,
        throughput_at_target=headline,
        throughput_at_target_by_shape=by_shape,
        levels=cast(list[ProfileLevel], levels),
        gpus=gpus,
        pinned_clock_mhz=settings.profile_pin_clocks_mhz if gpus else None,
        notes=notes,
        warnings=_warnings(levels, cannot_pin=bool(settings.profile_pin_clocks_mhz and not gpus)),
    )


def _why_incomplete(levels: Sequence[Figures], planned: int, stopped: str) -> str | None:
    if dead := next((each for each in levels if not each["throughput"]), None):
        return f"every request failed at {level_name(dead)}: {dead['errors'][0]}"
    return f"{len(levels)} of {planned} levels were measured: {stopped}" if len(levels) < planned else None


def _warnings(levels: Sequence[Figures], cannot_pin: bool) -> list[str]:
    """Each warning once, with the levels that it applies to."""
    where = defaultdict(list)
    for each in levels:
        found = list(each["warnings"])
        if each["failed"]:
            found.append(f"requests failed: {each['errors'][0]}")
        if each["telemetry"] and not each["telemetry"]["cooled"]:
            found.append("the GPUs had not cooled down within the time limit")
        for warning in found:
            where[warning].append(level_name(each))
    warnings = [f"{warning}, at {_listed(names, len(levels))}" for warning, names in where.items()]
    return warnings + ["no clocks were pinned, because there is no GPU"] * cannot_pin


def _listed(names: list[str], levels: int) -> str:
    if len(names) == levels > 1:
        return "every level"
    return ", ".join(names) if len(names) <= _NAMED_LEVELS else f"{len(names)} levels"
