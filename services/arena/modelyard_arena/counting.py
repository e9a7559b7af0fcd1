"""Keeps every project's board current. Each replica reads the whole votes stream, and so reaches the same boards."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import structlog
from prometheus_client import Histogram
from pydantic import ValidationError

from modelyard._bus.connection import Bus, Stored, patiently
from modelyard._bus.topology import VOTES
from modelyard._domain.votes import Ballot, Source
from modelyard._runtime.event_loop import in_background
from modelyard_arena import snapshot
from modelyard_arena.board import Board
from modelyard_arena.snapshot import Snapshot
from modelyard_arena.tally import Tally

log = structlog.get_logger()

# A start has at most about this much of the stream to read.
SNAPSHOT_EVERY_MESSAGES = 1000
_SNAPSHOT_EVERY_BYTES = 2 * 2**20
_BATCH = 2000
_REFIT_SECONDS = Histogram("modelyard_arena_refit_seconds", "How long it took to count new votes and refit")
_NO_VOTES = Board(Tally())


def board_name(project: str, source: Source) -> str:
    return project if source == "people" else f"{project}:{source}"


class Counting:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._counted = Snapshot()
        self._boards: dict[str, Board] = {}
        self._owners: dict[str, str] = {}
        self._unsaved_messages = self._unsaved_bytes = 0
        self._snapshot_due = asyncio.Event()
        self.refitted = asyncio.Event()

    @property
    def projects(self) -> list[str]:
        return sorted({name.partition(":")[0] for name in self._boards})

    def board(self, project: str, source: Source = "people") -> Board:
        """The last finished refit, so that nobody waits for the next."""
        return self._boards.get(board_name(project, source), _NO_VOTES)

    async def catch_up(self) -> None:
        self._counted = await patiently(lambda: snapshot.load(self._bus))
        end = await patiently(lambda: self._bus.last_seq(VOTES))
        while self._counted.position < end and (batch := await self._read_batch()):
            await self._count(batch)
        await self._refit()

    async def follow(self) -> None:
        arrived: asyncio.Queue[Stored] = asyncio.Queue(_BATCH)

        async def read() -> None:
            async for stored in self._bus.follow(VOTES, VOTES.subjects[0], self._counted.position):
                await arrived.put(stored)

        async with in_background(patiently(read), self._save_snapshots()):
            while True:
                batch = [await arrived.get(), *(arrived.get_nowait() for _ in range(arrived.qsize()))]
                started = time.monotonic()
                await self._count(batch)
                await self._refit()
                _REFIT_SECONDS.observe(seconds := time.monotonic() - started)
                # Under a stream of votes, refits take a bounded share of a core and each takes in more.
                await asyncio.sleep(min(4 * seconds, 0.5))

    async def _read_batch(self) -> list[Stored]:
        batch: list[Stored] = []
        size = 0

        async def read_next() -> Stored | None:
            after = batch[-1].seq if batch else self._counted.position
            return await self._bus.first_from(VOTES, VOTES.subjects[0], after + 1)

        while len(batch) < _BATCH and size < _SNAPSHOT_EVERY_BYTES and (stored := await patiently(read_next)):
            batch.append(stored)
            size += len(stored.data)
        return batch

    async def _count(self, batch: Sequence[Stored]) -> None:
        ballots, models = await asyncio.to_thread(_read, batch)
        for model in models - self._owners.keys():
            if record := await patiently(partial(self._bus.record, model)):
                self._owners[model] = record.owner
        tallies = await asyncio.to_thread(_counted, self._counted.tallies, ballots, self._owners)
        self._counted = Snapshot(batch[-1].seq, batch[-1].subject, tallies)
        self._unsaved_messages += len(batch)
        self._unsaved_bytes += sum(len(stored.data) for stored in batch)
        if self._unsaved_messages >= SNAPSHOT_EVERY_MESSAGES or self._unsaved_bytes >= _SNAPSHOT_EVERY_BYTES:
            self._snapshot_due.set()

    async def _refit(self) -> None:
        for name, tally in self._counted.tallies.items():
            if self._boards.get(name, _NO_VOTES).tally is not tally:
                self._boards[name] = await asyncio.to_thread(Board, tally)
        self.refitted.set()

    async def _save_snapshots(self) -> None:
        while await self._snapshot_due.wait():
            self._snapshot_due.clear()
            self._unsaved_messages = self._unsaved_bytes = 0
            await patiently(lambda: snapshot.save(self._bus, self._counted))


def _read(batch: Sequence[Stored]) -> tuple[list[Ballot], set[str]]:
    """The ballots, and the models that battle in them."""
    ballots = []
    for stored in batch:
        try:
            ballots.append(Ballot.model_validate_json(stored.data))
        except ValidationError:
            log.warning("skipped a vote that cannot be read", subject=stored.subject)
    scores = (score for ballot in ballots for score in (*ballot.scores, *ballot.withdrawn))
    return ballots, {player.id for score in scores for player in (score.a, score.b)}


def _counted(tallies: dict[str, Tally], ballots: Sequence[Ballot], owners: Mapping[str, str]) -> dict[str, Tally]:
    waiting = defaultdict(list)
    for ballot in ballots:
        waiting[board_name(ballot.project, ballot.source)].append(ballot)
    return tallies | {name: tallies.get(name, Tally()).plus(new, owners) for name, new in waiting.items()}
