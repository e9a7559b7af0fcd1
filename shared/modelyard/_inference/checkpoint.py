"""A long check's results so far, kept so that a later attempt can resume."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import structlog
from pydantic import TypeAdapter, ValidationError

from modelyard._inference.context import CheckContext

log = structlog.get_logger()
T = TypeVar("T")


class Checkpoint(Generic[T]):
    """A list that only grows. Each addition is saved apart, under its place in the list, so the list has no limit.

    `plan` says what the results are of: those of another plan are not found.
    """

    def __init__(self, work: CheckContext, plan: str, kind: type[T]) -> None:
        self._work = work
        self._plan = hashlib.sha256(plan.encode()).hexdigest()[:16]
        listed: Any = list
        self._codec: TypeAdapter[list[T]] = TypeAdapter(listed[kind])
        self._length = 0

    async def load(self) -> list[T]:
        results: list[T] = []
        while saved := await self._work.load(f"{self._plan}-{len(results)}"):
            try:
                results += self._codec.validate_json(zlib.decompress(saved))
            except (zlib.error, ValidationError):
                log.warning("the rest of the checkpoint cannot be read, so that work is done again", kept=len(results))
                break
        self._length = len(results)
        return results

    async def extend(self, results: Sequence[T]) -> None:
        if results:
            await self._work.save(zlib.compress(self._codec.dump_json(list(results))), f"{self._plan}-{self._length}")
            self._length += len(results)
