"""Notices an engine that is alive but cannot generate.

A token for any request shows that it works, so a full queue is no hang. Between tokens it must be using the CPU, as
it does in a long prefill. Time is counted in looks, so that a pause of the whole predictor counts for nothing.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from modelyard import ModelyardError, Unavailable
from modelyard_predictor.concurrency import first_of
from modelyard_predictor.engines.interface import Activity, Emit, Engine, Logprob, Piece, Sampling

log = structlog.get_logger()

_LOOKS_PER_HANG = 15
# An idle engine's timers take less than this, and a working one gets more even on a crowded machine.
_LEAST_SHARE_OF_A_CORE = 0.01
# Multiples of `hang_seconds`.
_IDLE_BEFORE_A_TRIAL = 2
_BUSY_WITHOUT_A_TOKEN = 20
# Far slower than any prefill.
_SECONDS_PER_PROMPT_TOKEN = 1.0
_MOST_FAILED_TRIALS = 3


class Watchdog:
    """An engine whose `watch` also raises when it hangs."""

    def __init__(self, engine: Engine, hang_seconds: float) -> None:
        self.name = engine.name
        self._engine = engine
        self._hang_seconds = hang_seconds
        self._pieces = 0
        self._open_tokens = 0

    @property
    def context_tokens(self) -> int:
        return self._engine.context_tokens

    async def ready(self) -> None:
        await self._engine.ready()

    def activity(self) -> Activity:
        return self._engine.activity()

    def close(self) -> None:
        self._engine.close()

    async def generate(self, prompt: list[int], sampling: Sampling, n: int, emit: Emit) -> None:
        def count(piece: Piece) -> None:
            self._pieces += 1
            emit(piece)

        with self._owing(prompt):
            await self._engine.generate(prompt, sampling, n, count)

    async def prompt_logprobs(self, prompt: list[int], top: int) -> list[Logprob]:
        with self._owing(prompt):
            logprobs = await self._engine.prompt_logprobs(prompt, top)
        self._pieces += 1
        return logprobs

    async def watch(self) -> None:
        await first_of(self._engine.watch(), self._look(), self._try_when_idle())

    @contextmanager
    def _owing(self, prompt: list[int]) -> Iterator[None]:
        self._open_tokens += len(prompt)
        try:
            yield
        finally:
            self._open_tokens -= len(prompt)

    async def _try_when_idle(self) -> None:
        """So that a hang shows before a user meets it."""
        failures = 0
        while True:
            pieces = self._pieces
            await asyncio.sleep(_IDLE_BEFORE_A_TRIAL * self._hang_seconds)
            try:
                if pieces == self._pieces and not self._open_tokens:
                    await self.generate([0], Sampling(max_tokens=1), 1, lambda _: None)
                failures = 0
            except ModelyardError as error:
                log.warning("a trial generation failed", error=error.message)
                if (failures := failures + 1) == _MOST_FAILED_TRIALS:
                    raise self._hung(f"it fails to generate: {error.message}") from None

    async def _look(self) -> None:
        interval = self._hang_seconds / _LOOKS_PER_HANG
        pieces, worked = self._pieces, 0.0
        idle_looks = busy_looks = longest_prompts = 0
        while True:
            await asyncio.sleep(interval)
            if pieces != self._pieces:
                pieces, idle_looks, busy_looks, longest_prompts = self._pieces, 0, 0, 0
                continue
            now = self.activity()
            is_working = not math.isclose(now.cpu_seconds, worked, abs_tol=_LEAST_SHARE_OF_A_CORE * self._hang_seconds)
            if not now.is_suspended and (is_working or not self._open_tokens):
                worked, idle_looks = now.cpu_seconds, 0
            elif (idle_looks := idle_looks + 1) >= _LOOKS_PER_HANG:
                raise self._hung(f"it did no work for {self._hang_seconds:g} s")
            # A cancelled prefill may still be running, so the allowance does not shrink.
            longest_prompts = max(longest_prompts, self._open_tokens)
            allowed = _BUSY_WITHOUT_A_TOKEN * self._hang_seconds + _SECONDS_PER_PROMPT_TOKEN * longest_prompts
            busy_looks += bool(self._open_tokens)
            if busy_looks * interval > allowed:
                raise self._hung(f"it was busy for {allowed:g} s and gave no token")

    def _hung(self, evidence: str) -> Unavailable:
        return Unavailable(f"{self.name} hangs: {evidence}", code="engine_hung")
