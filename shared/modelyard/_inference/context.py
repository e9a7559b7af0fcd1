"""What a long check needs from its surroundings. In the pipeline that is the worker's `Job`; alone, `Standalone`."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol


class CheckContext(Protocol):
    def turn(self, *, exclusive: bool) -> AbstractAsyncContextManager[None]: ...

    def progress(self, label: str, done: float, total: float, unit: str = "") -> None: ...

    async def save(self, checkpoint: bytes, name: str) -> None: ...

    async def load(self, name: str) -> bytes | None: ...


@dataclass
class Standalone:
    """Nobody to take turns with, and checkpoints that last as long as the process."""

    on_progress: Callable[[str, float, float], None] | None = None
    checkpoints: dict[str, bytes] = field(default_factory=dict)

    def turn(self, *, exclusive: bool) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def progress(self, label: str, done: float, total: float, unit: str = "") -> None:
        if self.on_progress:
            self.on_progress(label, done, total)

    async def save(self, checkpoint: bytes, name: str) -> None:
        self.checkpoints[name] = checkpoint

    async def load(self, name: str) -> bytes | None:
        return self.checkpoints.get(name)
