"""The load profile: each shape at each level, in turns with the machine's other work."""

from contextlib import aclosing, nullcontext
from itertools import count, product
from typing import Any

import structlog

from modelyard._domain.verdicts import ProfileVerdict
from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.endpoint import Endpoint
from modelyard_checker.gpus import Sensor, pinned_clocks
from modelyard_checker.levels import Figures, level_name, summarize_level
from modelyard_checker.load import Body, LoadGenerator, OnDone, Run, poisson_offsets
from modelyard_checker.plan import Level, Shape, make_plan
from modelyard_checker.prompts import PromptMaker, RefusesEverything
from modelyard_checker.settings import CheckerSettings
from modelyard_checker.summary import profile_verdict
from modelyard_checker.telemetry import cool_down, recording, summarize_traces
from modelyard_checker.tokens import Tokenizer

log = structlog.get_logger()


class Profile:
    """`verdict` reports whatever has been measured, so an interrupted `run` still has a result."""

    def __init__(
        self,
        endpoint: Endpoint,
        settings: CheckerSettings,
        work: CheckContext,
        sensor: Sensor | None,
        ranks: bool = False,
    ) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._work = work
        self._sensor = sensor
        self._plan = make_plan(settings, endpoint)
        if ranks:
            self._plan.notes.append("measured without best-of-N, which sends nothing until a reply is complete")
        self._checkpoint = Checkpoint(work, repr(self._plan), dict[str, Any])
        self._generator = LoadGenerator(endpoint, settings.profile_request_timeout, {"best_of": 1} if ranks else {})
        self._tokenizer = Tokenizer(endpoint, settings.profile_request_timeout)
        self._prompts: PromptMaker | None = None
        self._warm_shape: Shape | None = None
        self._levels: list[Figures] = []
        self._stopped = "interrupted"

    def verdict(self) -> ProfileVerdict:
        gpus = self._sensor.names if self._sensor else []
        return profile_verdict(self._levels, self._plan, self._settings, self._endpoint.model, gpus, self._stopped)

    async def run(self) -> None:
        """Resumes after the last saved level."""
        self._levels = [*await self._checkpoint.load()]
        async with aclosing(self._generator), aclosing(self._tokenizer):
            try:
                for shape, level in product(self._plan.shapes, self._plan.levels):
                    if self._is_needed(shape, level):
                        await self._add_level(shape, level)
            except RefusesEverything as error:
                self._stopped = str(error)

    async def _add_level(self, shape: Shape, level: Level) -> None:
        async with self._work.turn(exclusive=True):
            figures = await self._measure(shape, level)
        log.info("level measured", at=level_name(figures), throughput=round(figures["throughput"], 3))
        self._levels.append(figures)
        if not any(each["failures"]["error"] for each in self._levels):  # A twin that died is measured again.
            await self._checkpoint.extend([figures])

    def _is_needed(self, shape: Shape, level: Level) -> bool:
        """A sweep ends at the first level where nothing is answered: more load would only take longer to fail."""
        kind, load = ("concurrency", level.concurrency) if level.concurrency else ("rate", level.rate)
        sweep = [each for each in self._levels if each["shape"] == str(shape) and kind in each]
        return all(each["throughput"] and each[kind] != load for each in sweep)

    async def _measure(self, shape: Shape, level: Level) -> dict[str, Any]:
        on_done = self._progress(f"profile: {level} ({shape})", level.requests * self._plan.repeats)
        prompts = await self._warmed_up(shape)
        runs, traces = [], []
        for repeat in range(self._plan.repeats):
            bodies = await prompts.requests(shape, level.requests)
            if self._sensor:
                traces.append(await cool_down(self._sensor, self._settings))
            with (
                pinned_clocks(self._sensor, self._settings.profile_pin_clocks_mhz),
                recording(self._sensor, traces[-1]) if self._sensor else nullcontext(),
            ):
                runs.append(await self._apply_load(level, bodies, repeat, on_done))
        figures = summarize_level(level, shape, runs)
        output_tokens = sum(each.output_tokens for run in runs for each in run.exchanges if not each.failure)
        return {**figures, "telemetry": summarize_traces(traces, output_tokens) if traces else None}

    async def _warmed_up(self, shape: Shape) -> PromptMaker:
        self._prompts = self._prompts or await PromptMaker.probe(self._generator, self._tokenizer)
        if self._warm_shape != shape:
            for body in await self._prompts.requests(shape, self._settings.profile_warmup):
                await self._generator.send(body)
            self._warm_shape = shape
        return self._prompts

    async def _apply_load(self, level: Level, bodies: list[Body], repeat: int, on_done: OnDone) -> Run:
        if level.rate:
            offsets = poisson_offsets(level.rate, len(bodies), self._settings.profile_seed + repeat)
            return await self._generator.on_schedule(bodies, offsets, on_done)
        return await self._generator.at_concurrency(bodies, level.concurrency or 1, on_done)

    def _progress(self, label: str, total: int) -> OnDone:
        finished = count(1)
        self._work.progress(label, 0, total, "requests")
        return lambda _: self._work.progress(label, next(finished), total, "requests")
