"""Makes decisions durable, and then true: the record, the timer and the events follow from the stored decision.

A decision is appended only after the one before it has been carried out in full, so after a crash only the last
can have anything missing. Changes that queue up for one submission meanwhile are stored as one decision.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from weakref import WeakValueDictionary

import structlog
from pydantic import BaseModel

from modelyard._bus.connection import Bus, Raced, TooLarge
from modelyard._bus.envelope import DECISION_HEADER, Message
from modelyard._bus.topology import DECISIONS, EVENTS, RECORDS, SERVING
from modelyard._domain.events import Event, StatusChanged
from modelyard._domain.record import FORMAT_VERSION
from modelyard_manager import calibration
from modelyard_manager.state import Decision, State

log = structlog.get_logger()

_CACHED_STATES = 1024
_CHANGES_AT_ONCE = 16
# An event's place in its decision, which may have several of one type.
_PART_HEADER = "ce-decisionpart"


class _Outgoing(BaseModel):
    subject: str
    body: str
    headers: Mapping[str, str]


class _Entry(BaseModel):
    format_version: int = FORMAT_VERSION
    state: State
    events: list[_Outgoing] = []
    sets_timer: bool = False
    moves_server: bool = False
    drops_calibration_text: bool = False


class Timer(BaseModel):
    due: datetime


class _Versioned(BaseModel):
    version: int


@dataclass(frozen=True)
class _Settled:
    """A decision that has been carried out."""

    state: State | None = None
    seq: int = 0
    record_revision: int = 0


@dataclass(eq=False)
class _Change:
    decide: Callable[[State], Decision]
    # Set once it is stored and carried out.
    decision: Decision | None = None


@dataclass
class _Queue:
    """The changes that wait for one submission. Whoever holds the lock applies the others' with its own."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    changes: list[_Change] = field(default_factory=list)


class Ledger:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._cache: OrderedDict[str, _Settled] = OrderedDict()
        self._queues: WeakValueDictionary[str, _Queue] = WeakValueDictionary()

    async def create(self, decision: Decision) -> None:
        """Store a submission's first decision, unless it has one."""
        queue = self._queues.setdefault(decision.state.id, _Queue())
        async with queue.lock:
            try:
                await self._commit(_Settled(), [decision])
            except Raced:
                await self._recover(decision.state.id)

    async def apply(
        self, submission_id: str, decide: Callable[[State], Decision], linger: float = 0
    ) -> Decision | None:
        """Decide on the latest state. None if there is no such submission.

        For `linger` seconds the change only waits, to be stored with any other that comes meanwhile.
        """
        queue, own = self._queues.setdefault(submission_id, _Queue()), _Change(decide)
        queue.changes.append(own)
        try:
            await asyncio.sleep(linger)  # Even none lets in the rest of the batch that this event came in.
            async with queue.lock:
                while own.decision is None:
                    changes = [change for change in queue.changes if change.decision is None][:_CHANGES_AT_ONCE]
                    try:
                        decisions = await self._apply_all(submission_id, changes)
                    except TooLarge:  # Their events together may not fit, and one's fault is not the others'.
                        decisions = await self._apply_all(submission_id, changes := [own])
                    if not decisions:
                        break
                    for change, decision in zip(changes, decisions, strict=True):
                        change.decision = decision
                return own.decision
        finally:
            queue.changes.remove(own)

    async def read(self, submission_id: str) -> State | None:
        stored = await self._bus.last(DECISIONS, _subject(submission_id))
        return _Entry.model_validate_json(stored.data).state if stored else None

    async def rebuild_records(self) -> None:
        async for stored in self._bus.all_of(DECISIONS, _subject("*")):
            state = _Entry.model_validate_json(stored.data).state
            await self._project(state, None)
            if state.url:
                await self._bus.put(SERVING, state.id, b"1")

    async def _apply_all(self, submission_id: str, changes: Sequence[_Change]) -> list[Decision]:
        cached = self._cache.pop(submission_id, None)
        while True:
            last = cached or await self._recover(submission_id)
            if last.state is None:
                return []
            decisions: list[Decision] = []
            for change in changes:
                decisions.append(change.decide(decisions[-1].state if decisions else last.state))
            if decisions[-1].state.version > last.state.version:
                with suppress(Raced):
                    await self._commit(last, decisions)
                    return decisions
            # Another replica may have moved on, so only a fresh read can show that nothing changes.
            elif not cached:
                self._remember(last)
                return decisions
            cached = None

    def _remember(self, settled: _Settled) -> None:
        if settled.state:
            self._cache[settled.state.id] = settled
        if len(self._cache) > _CACHED_STATES:
            self._cache.popitem(last=False)

    async def _commit(self, last: _Settled, decisions: Sequence[Decision]) -> None:
        state, before = decisions[-1].state, last.state
        timers = [before and before.timer_at, *(decision.state.timer_at for decision in decisions)]
        entry = _Entry(
            state=state,
            events=[
                self._outgoing(decision.state, event, part)
                for decision in decisions
                for part, event in enumerate(decision.events)
            ],
            sets_timer=any(earlier != later for earlier, later in pairwise(timers)),
            moves_server=bool(state.url) != bool(before and before.url),
            drops_calibration_text=_has_calibration_text(before) and not _has_calibration_text(state),
        )
        seq = await self._bus.append(_subject(state.id), entry.model_dump_json().encode(), after=last.seq)
        revision = await self._carry_out(entry, last.record_revision)
        self._remember(_Settled(state, seq, revision))
        for event in (event for decision in decisions for event in decision.events):
            if isinstance(event, StatusChanged):
                log.info("status changed", submission_id=state.id, **event.model_dump())

    def _outgoing(self, state: State, event: Event, part: int) -> _Outgoing:
        message = Message(state.id, event, state.generation)
        headers = message.headers(self._bus.service, f"{state.id}.decision-{state.version}.{part}.{event.type}")
        headers |= {DECISION_HEADER: str(state.version), _PART_HEADER: str(part)}
        return _Outgoing(subject=message.subject, body=message.body().decode(), headers=headers)

    async def _recover(self, submission_id: str) -> _Settled:
        stored = await self._bus.last(DECISIONS, _subject(submission_id))
        if stored is None:
            return _Settled()
        entry = _Entry.model_validate_json(stored.data)
        return _Settled(entry.state, stored.seq, await self._carry_out(entry, None))

    async def _carry_out(self, entry: _Entry, record_revision: int | None) -> int:
        """`record_revision` is None for a decision that another process made, and may have carried out."""
        state = entry.state
        if entry.moves_server:
            await (self._bus.put(SERVING, state.id, b"1") if state.url else self._bus.forget(SERVING, state.id))
        if entry.drops_calibration_text:
            await calibration.erase_from_history(self._bus, state.id)
        revision = await self._project(state, record_revision)
        if entry.sets_timer and state.timer_at:
            timer = Timer(due=state.timer_at).model_dump_json().encode()
            headers = {"Nats-Msg-Id": f"{state.id}.{state.version}"}
            await self._bus.append(f"modelyard-timer.{state.id}", timer, headers=headers)
        for event in entry.events:
            if record_revision is not None or not await self._was_sent(event):
                await self._bus.append(event.subject, event.body.encode(), headers=event.headers)
        return revision

    async def _was_sent(self, event: _Outgoing) -> bool:
        """Asks the stream itself, because the duplicate window may be long past."""
        last = await self._bus.last(EVENTS, event.subject)
        return last is not None and _place(last.headers) >= _place(event.headers)

    async def _project(self, state: State, revision: int | None) -> int:
        """Write the record, but never over a newer one."""
        while True:
            if revision is None:
                stored = await self._bus.get(RECORDS, state.id)
                if stored and stored.data and _Versioned.model_validate_json(stored.data).version >= state.version:
                    return stored.seq
                revision = stored.seq if stored else 0
            try:
                return await self._bus.put(RECORDS, state.id, state.model_dump_json().encode(), after=revision)
            except Raced:
                revision = None


def _has_calibration_text(state: State | None) -> bool:
    return state is not None and state.submission.quantization.calibration_text is not None


def _place(headers: Mapping[str, str]) -> tuple[int, int]:
    return int(headers.get(DECISION_HEADER, 0)), int(headers.get(_PART_HEADER, 0))


def _subject(submission_id: str) -> str:
    return f"modelyard-decision.{submission_id}"
