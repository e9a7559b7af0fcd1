"""What counts as a hang. The engine is scripted, because a real one cannot be made to deadlock or spin."""

import asyncio

import pytest

from modelyard import Unavailable
from modelyard_predictor.concurrency import first_of, together
from modelyard_predictor.engines.interface import Activity, Piece, Sampling
from modelyard_predictor.engines.watchdog import Watchdog

HANG_SECONDS = 0.015


class Engine:
    name, context_tokens = "scripted", 4096

    def __init__(self, uses_cpu=False, fails=False):
        self.uses_cpu, self.fails = uses_cpu, fails
        self.looks = 0

    def activity(self):
        self.looks += 1
        return Activity(self.looks if self.uses_cpu else 0)

    async def watch(self):
        await asyncio.Event().wait()

    async def generate(self, prompt, sampling, n, emit):
        if self.fails:
            raise Unavailable("out of memory")
        await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("engine", "evidence"),
    [(Engine(), "did no work"), (Engine(uses_cpu=True), "gave no token"), (Engine(fails=True), "out of memory")],
)
async def test_an_engine_that_cannot_generate_is_found_although_nobody_asks(engine, evidence):
    with pytest.raises(Unavailable, match=f"scripted hangs: .*{evidence}"):
        await Watchdog(engine, HANG_SECONDS).watch()


async def test_a_long_prefill_is_no_hang():
    engine = Engine(uses_cpu=True)

    async def prefill(prompt, sampling, n, emit):
        while engine.looks < 40 * 15:  # Twice what a short prompt is allowed.
            await asyncio.sleep(0.001)

    engine.generate = prefill
    watchdog = Watchdog(engine, HANG_SECONDS)
    await first_of(watchdog.generate([1] * 4000, Sampling(1), 1, print), watchdog.watch())
    assert engine.looks >= 40 * 15


async def test_a_long_wait_in_the_queue_is_no_hang():
    engine, only_slot, pieces = Engine(), asyncio.Lock(), []

    async def in_turn(prompt, sampling, n, emit):
        async with only_slot:
            await asyncio.sleep(0.001)
            emit(Piece(0, "a", 1, "length"))

    engine.generate = in_turn
    watchdog = Watchdog(engine, HANG_SECONDS)
    await first_of(
        together(watchdog.generate([1], Sampling(1), 1, pieces.append) for _ in range(200)), watchdog.watch()
    )
    assert len(pieces) == 200
