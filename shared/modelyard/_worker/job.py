"""What a handler is given: the current record, and ways to report on its work."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import structlog

from modelyard._bus.connection import Bus, patiently
from modelyard._bus.envelope import Message
from modelyard._bus.topology import CHECKPOINTS, progress_subject
from modelyard._domain.events import Event, StageStarted, StageWaiting
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.pipeline import Task
from modelyard._domain.submission import Submission
from modelyard._runtime.settings import Settings
from modelyard._worker.lease import Lease
from modelyard._worker.turns import take_turn
from modelyard._worker.watch import RecordWatch

log = structlog.get_logger()

_PROGRESS_SECONDS = 0.1
_PIECE_BYTES = 512 * 1024


class Job:
    def __init__(self, bus: Bus, settings: Settings, task: Task, watch: RecordWatch) -> None:
        self.bus = bus
        self.settings = settings
        self.task = task
        self.watch = watch
        self.id = watch.record.id
        self.generation = watch.record.generation
        self.token = watch.record.wanted[task].token
        self.attempt = 0
        self.lease: Lease
        self._waiting: tuple[str, int | None] | None = None
        self._progress_sent = ("", 0.0)
        self._loop = asyncio.get_running_loop()

    @property
    def record(self) -> LiveRecord:
        return self.watch.record

    @property
    def submission(self) -> Submission:
        return self.record.submission

    def is_stale(self, record: LiveRecord) -> bool:
        want = record.wanted.get(self.task)
        return want is None or want.token != self.token

    async def publish(self, event: Event, *, once: bool = True) -> None:
        """With `once`, a second run of the same work sends the same message id."""
        message_id = f"{self.id}.{self.token}.{event.type}" if once else uuid.uuid4().hex
        message = Message(self.id, event, self.generation, self.token)
        await patiently(lambda: self.bus.publish(message, message_id))

    async def begin_attempt(self) -> None:
        self.attempt += 1
        await self._announce_start()

    async def waiting(self, reason: str, position: int | None = None) -> None:
        """Show why nothing is happening, and stop the deadline. A crash from here on costs no attempt."""
        await self.pause(reason, attempts_used=self.attempt - 1, position=position)

    async def pause(self, reason: str, attempts_used: int, position: int | None = None, stalled: bool = False) -> None:
        if self._waiting != (reason, position):
            self._waiting = (reason, position)
            log.info("waiting", reason=reason, position=position)
            report = StageWaiting(
                task=self.task,
                stage=self.task.stage,
                attempts=attempts_used,
                reason=reason,
                position=position,
                stalled=stalled,
            )
            await self.publish(report, once=False)

    async def working(self) -> None:
        if self._waiting:
            await self._announce_start()

    async def _announce_start(self) -> None:
        self._waiting = None
        await self.publish(StageStarted(task=self.task, stage=self.task.stage, attempt=self.attempt), once=False)

    @asynccontextmanager
    async def turn(self, *, exclusive: bool) -> AsyncIterator[None]:
        """On one machine, a measurement (`exclusive`) never runs beside another, or beside heavy work."""
        if not self.settings.take_turns:
            yield
            return
        folder = self.settings.home / "run" / "turns"
        async with take_turn(folder, exclusive, self.settings.lease_seconds, self._wait_for_turn):
            await self.working()
            yield

    async def _wait_for_turn(self) -> bool:
        """A rollback waits for nobody."""
        if not self.record.urgent:
            await self.waiting("taking turns with other work on this machine")
        return not self.record.urgent

    def progress(self, label: str, done: float, total: float, unit: str = "") -> None:
        """For progress bars. Cheap, and safe to call from any thread."""
        last_label, last_time = self._progress_sent
        if label == last_label and done < total and time.monotonic() - last_time < _PROGRESS_SECONDS:
            return
        self._progress_sent = (label, time.monotonic())
        where = {"submission_id": self.id, "stage": self.task.stage}
        body = json.dumps({**where, "label": label, "done": done, "total": total, "unit": unit}).encode()
        asyncio.run_coroutine_threadsafe(self.bus.tell(progress_subject(self.id), body), self._loop)

    async def save(self, checkpoint: bytes, name: str = "last") -> None:
        """Keep it for a later attempt at this work. Of its pieces, the first counts the others, and goes last."""
        first, *more = (checkpoint[at : at + _PIECE_BYTES] for at in range(0, len(checkpoint) or 1, _PIECE_BYTES))
        for number, piece in reversed(list(enumerate([b"%d\n%s" % (len(more), first), *more]))):
            await patiently(partial(self.bus.put, CHECKPOINTS, self._checkpoint_key(name, number), piece))

    async def load(self, name: str = "last") -> bytes | None:
        if (first := await self._checkpoint_piece(name, 0)) is None:
            return None
        more, _, start = first.partition(b"\n")
        return start + b"".join([await self._checkpoint_piece(name, number + 1) or b"" for number in range(int(more))])

    async def _checkpoint_piece(self, name: str, number: int) -> bytes | None:
        stored = await patiently(lambda: self.bus.get(CHECKPOINTS, self._checkpoint_key(name, number)))
        return stored.data if stored else None

    def _checkpoint_key(self, name: str, piece: int) -> str:
        return f"{self.task}.{self.id}.{self.generation}.{name}.{piece}"
