"""Which levels a profile measures: a preset, changed by the settings, and fitted to the model's context."""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

from modelyard._inference.endpoint import Endpoint
from modelyard_checker.settings import CheckerSettings

_ARRIVAL_SECONDS = 20
_FEWEST_REQUESTS = 4
# Engines refuse, or cut short, a sequence that fills the context to the last token.
_SPARE_TOKENS = 2


class Shape(NamedTuple):
    input_tokens: int
    output_tokens: int

    def __str__(self) -> str:
        return f"{self.input_tokens}:{self.output_tokens}"


class Level(NamedTuple):
    """Either a concurrency or a rate."""

    requests: int
    concurrency: int | None = None
    rate: float | None = None

    def __str__(self) -> str:
        return f"concurrency {self.concurrency}" if self.concurrency else f"{self.rate:g} requests/s"


class Preset(NamedTuple):
    shapes: list[str]
    concurrency: list[int]
    rates: list[float]
    repeats: int


PRESETS = {
    "laptop": Preset(["128:64"], concurrency=[1, 2, 4, 8], rates=[], repeats=1),
    "gpu": Preset(
        ["288:96", "288:256", "288:1024", "1053:5", "1053:256", "1053:600", "8170:5", "8170:256", "8170:600"],
        concurrency=[],
        rates=[0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
        repeats=2,
    ),
}


@dataclass(frozen=True)
class Plan:
    shapes: list[Shape]
    levels: list[Level]
    repeats: int
    notes: list[str]


def make_plan(settings: CheckerSettings, endpoint: Endpoint) -> Plan:
    preset = PRESETS[settings.profile_preset]
    concurrency, rates = settings.profile_concurrency or [], settings.profile_rates or []
    if not concurrency and not rates:
        concurrency, rates = preset.concurrency, preset.rates
    asked = settings.profile_requests
    levels = [Level(max(asked or max(2 * users, _FEWEST_REQUESTS), users), users) for users in sorted(set(concurrency))]
    levels += [Level(asked or math.ceil(rate * _ARRIVAL_SECONDS), rate=rate) for rate in sorted(set(rates))]
    shapes = [Shape(*map(int, text.split(":"))) for text in dict.fromkeys(settings.profile_shapes or preset.shapes)]
    shapes, notes = _fitted(shapes, endpoint)
    if asked and asked < max(concurrency, default=0):
        notes.append(f"levels above a concurrency of {asked} sent one request for each user, so as to reach it")
    return Plan(shapes, levels, settings.profile_repeats or preset.repeats, notes)


def _fitted(shapes: list[Shape], endpoint: Endpoint) -> tuple[list[Shape], list[str]]:
    """Skip the shapes that do not fit. If none does, shrink the first, so that there is still a profile."""
    room = (endpoint.context_tokens or sys.maxsize) - _SPARE_TOKENS
    longest_input = endpoint.max_input_tokens or room
    fitting = [shape for shape in shapes if sum(shape) <= room and shape.input_tokens <= longest_input]
    if len(fitting) == len(shapes):
        return fitting, []
    limits = {"max_model_len": endpoint.context_tokens, "max_input_tokens": endpoint.max_input_tokens}
    named = " and ".join(f"{name} {limit}" for name, limit in limits.items() if limit)
    note = f"skipped as too long for {named}: {', '.join(str(shape) for shape in shapes if shape not in fitting)}"
    if fitting:
        return fitting, [note]
    input_tokens, output_tokens = (max(min(tokens, tokens * room // sum(shapes[0])), 1) for tokens in shapes[0])
    shrunk = Shape(min(input_tokens, longest_input), output_tokens)
    return [shrunk], [f"{note}; {shrunk} was measured instead"]
