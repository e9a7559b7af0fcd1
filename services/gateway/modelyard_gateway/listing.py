"""Pages of records, newest first. A page reads a bounded number of them, however long the history is."""

import asyncio
import json
from collections.abc import Collection
from dataclasses import dataclass

from modelyard._bus.connection import Bus, Stored
from modelyard._bus.topology import IDS, SERVING
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import Status
from modelyard_gateway.directory import is_being_checked
from modelyard_gateway.pages import Page

MOST_SCANNED = 500
_BATCH = 50
_ID_PREFIX = "modelyard-id."


@dataclass(frozen=True)
class Filter:
    projects: Collection[str] | None
    owner: str | None
    labels: list[str]
    status: Status | None
    awaiting: str | None
    search: str | None

    @property
    def only_served(self) -> bool:
        return self.status == "deployed" or self.awaiting is not None

    def may_match(self, entry: Stored) -> bool:
        """By what never changes, which the id's entry holds, so that most records need not be read."""
        fields = json.loads(entry.data)
        labels = {form for name, value in fields["labels"].items() for form in (name, f"{name}={value}")}
        return (
            (self.projects is None or fields["project"] in self.projects)
            and self.owner in (None, fields["owner"])
            and labels.issuperset(self.labels)
        )

    def matches(self, record: LiveRecord) -> bool:
        # An evaluator's requests would disturb the stress check, so it is shown a model only after that.
        is_ready = is_being_checked(record) and "stress" not in record.awaiting
        is_awaited = self.awaiting is None or (is_ready and self.awaiting in record.awaiting)
        return is_awaited and self.status in (None, record.status) and self._is_found(record)

    def _is_found(self, record: LiveRecord) -> bool:
        names = [record.id, record.submission.model_repo, record.submission.model_name or "", *record.aliases]
        text = " ".join(names).casefold()
        return all(word in text for word in (self.search or "").casefold().split())


async def list_records(bus: Bus, wanted: Filter, limit: int, cursor: int | None) -> Page[LiveRecord]:
    """`cursor` is the highest position in the stream of ids that is still to be looked at."""
    newest = await bus.last_seq(IDS)
    top = newest if cursor is None else min(cursor, newest)
    positions = await _served_positions(bus, top) if wanted.only_served else range(top, 0, -1)
    items: list[LiveRecord] = []
    scanned = 0
    while scanned < min(len(positions), MOST_SCANNED) and len(items) < limit:
        batch = positions[scanned : scanned + _BATCH]
        for record in await asyncio.gather(*(_matching(bus, position, wanted) for position in batch)):
            if len(items) < limit:
                scanned += 1
                items += [record] if record else []
    return Page(items=items, next=str(positions[scanned]) if scanned < len(positions) else None)


async def _served_positions(bus: Bus, top: int) -> list[int]:
    entries = await asyncio.gather(*(bus.last(IDS, _ID_PREFIX + served) for served in await bus.keys(SERVING)))
    return sorted((entry.seq for entry in entries if entry and entry.seq <= top), reverse=True)


async def _matching(bus: Bus, position: int, wanted: Filter) -> LiveRecord | None:
    entry = await bus.first_from(IDS, ">", position)
    if entry is None or entry.seq != position or not wanted.may_match(entry):
        return None
    record = await bus.record(entry.subject.removeprefix(_ID_PREFIX))
    return record if record and wanted.matches(record) else None
