"""The loop behind every score: ask rows, grade the replies, stop on evidence, and resume after a restart."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from modelyard._inference.checkpoint import Checkpoint
from modelyard._inference.context import CheckContext
from modelyard._inference.model import all_or_none

Row = TypeVar("Row")
Answer = TypeVar("Answer")
Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Evaluation(Generic[Row, Answer, Sample]):
    """What `ask` gives is saved, and what `grade` gives is not, as a restart may bring another judge.

    So put in `ask` whatever is too dear to repeat, such as a baseline's reply or a model's judgement of two.
    """

    label: str
    # Asked in this order, and round again if the limit is larger.
    rows: Sequence[Row]
    # It is also given the request's number, which can serve as a seed.
    ask: Callable[[Row, int], Coroutine[Any, Any, Answer]]
    grade: Callable[[Sequence[Row], Sequence[Answer]], Awaitable[list[Sample]]]
    # It looks only at whole batches: looking as each reply lands would favour the short ones.
    is_settled: Callable[[list[Sample]], bool]
    limit: int
    batch_size: int

    async def run(self, work: CheckContext, checkpoint: Checkpoint[Answer]) -> list[Sample]:
        saved = await checkpoint.load()
        samples: list[Sample] = []
        while (done := len(samples)) < self.limit and not self.is_settled(samples):
            work.progress(self.label, done, self.limit, "replies")
            numbers = range(done, min(done + self.batch_size, self.limit))
            rows = {number: self.rows[number % len(self.rows)] for number in numbers}
            known = saved[done : numbers.stop]
            async with work.turn(exclusive=False):
                fresh = await all_or_none(self.ask(rows[number], number) for number in numbers[len(known) :])
                await checkpoint.extend(fresh)
                samples += await self.grade(list(rows.values()), known + fresh)
        work.progress(self.label, len(samples), len(samples), "replies")
        return samples


async def as_answered(_: object, answers: Sequence[Answer]) -> list[Answer]:
    """A `grade` for where `ask` has done it all."""
    await asyncio.sleep(0)  # Where all is saved already, nothing else lets the service's other work in.
    return list(answers)
