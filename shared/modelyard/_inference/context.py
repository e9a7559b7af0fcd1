"""What a long check needs from its surroundings. In the pipeline that is the worker's `Job`; alone, `Standalone`."""

import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from modelyard._domain.record import FORMAT_VERSION

_LARGEST_CHECKPOINT = 900_000


class CheckContext(Protocol):
    def turn(self, *, exclusive: bool) -> AbstractAsyncContextManager[None]: ...

    def progress(self, label: str, done: float, total: float, unit: str = "") -> None: ...

    async def save(self, checkpoint: bytes) -> None: ...

    async def load(self) -> bytes | None: ...


@dataclass
class Standalone:
    """Nobody to take turns with, and a checkpoint that lasts as long as the process."""

    on_progress: Callable[[str, float, float], None] | None = None
    checkpoint: bytes | None = None

    def turn(self, *, exclusive: bool) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def progress(self, label: str, done: float, total: float, unit: str = "") -> None:
        if self.on_progress:
            self.on_progress(label, done, total)

    async def save(self, checkpoint: bytes) -> None:
        self.checkpoint = checkpoint

    async def load(self) -> bytes | None:
        return self.checkpoint


async def remember(work: CheckContext, plan: str, results: Sequence[object]) -> None:
    """Keep the results so far. Once they outgrow a checkpoint, the last one that fitted stays."""
    checkpoint = zlib.compress(
        json.dumps({"format_version": FORMAT_VERSION, "plan": plan, "results": results}).encode()
    )
    if len(checkpoint) <= _LARGEST_CHECKPOINT:
        await work.save(checkpoint)


async def recall(work: CheckContext, plan: str) -> list[Any]:
    """What was kept, unless it belongs to another plan or cannot be read."""
    try:
        kept = json.loads(zlib.decompress(await work.load() or b""))
    except (zlib.error, ValueError):
        return []
    return list(kept["results"]) if (kept.get("format_version"), kept.get("plan")) == (FORMAT_VERSION, plan) else []
