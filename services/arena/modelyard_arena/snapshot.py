"""The tallies as of one position in the votes stream, so that a start need not read every vote.

It is only a shortcut. If it is missing, damaged or does not match the stream, the votes are counted again.
"""

import asyncio
import hashlib
import io
import json
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import structlog
from pydantic import BaseModel, ValidationError
from scipy.sparse import csr_array

from modelyard._bus.connection import Bus, Raced, Stored
from modelyard._bus.topology import ARENA, VOTES
from modelyard_arena.tally import Tally

log = structlog.get_logger()

_POINTER_KEY = "snapshot"
_PART_BYTES = 512 * 1024  # NATS takes 1 MiB in a message.
# One of another version lacks counts, or counts by other rules, and is rebuilt.
_VERSION = 3
_MATRICES = ("wins", "ties", "not_against", "not_for")
_CSR_ARRAYS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Snapshot:
    position: int = 0
    # Of the message at that position: a stream restored from a backup may have another there.
    subject: str = ""
    # By `board_name`.
    tallies: dict[str, Tally] = field(default_factory=dict)


class _Pointer(BaseModel):
    """Written last, so a snapshot is never seen in part."""

    format_version: int = _VERSION
    position: int
    subject: str
    keys: list[str]
    sha256: str


async def load(bus: Bus) -> Snapshot:
    while pointer := await _usable(bus, stored := await bus.get(ARENA, _POINTER_KEY)):
        data = b"".join([part.data for key in pointer.keys if (part := await bus.get(ARENA, key))])
        if hashlib.sha256(data).hexdigest() == pointer.sha256:
            return Snapshot(pointer.position, pointer.subject, await asyncio.to_thread(_decode, data))
        if stored == await bus.get(ARENA, _POINTER_KEY):  # Otherwise another replica has just replaced it.
            log.warning("the snapshot is damaged, so every vote is counted again")
            break
    return Snapshot()


async def save(bus: Bus, snapshot: Snapshot) -> None:
    stored = await bus.get(ARENA, _POINTER_KEY)
    if (current := await _usable(bus, stored)) and current.position > snapshot.position:
        return
    data = await asyncio.to_thread(_encode, snapshot.tallies)
    prefix = f"{_POINTER_KEY}.{snapshot.position}.{uuid.uuid4().hex}"
    parts = {f"{prefix}.{start}": data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)}
    for key, part in parts.items():
        await bus.put(ARENA, key, part)
    digest = hashlib.sha256(data).hexdigest()
    pointer = _Pointer(position=snapshot.position, subject=snapshot.subject, keys=list(parts), sha256=digest)
    with suppress(Raced):
        await bus.put(ARENA, _POINTER_KEY, pointer.model_dump_json().encode(), after=stored.seq if stored else 0)
        for key in await bus.keys(ARENA):
            if key.startswith(f"{_POINTER_KEY}.") and int(key.split(".")[1]) < snapshot.position:
                await bus.forget(ARENA, key)


async def _usable(bus: Bus, stored: Stored | None) -> _Pointer | None:
    try:
        pointer = _Pointer.model_validate_json(stored.data if stored else b"")
    except ValidationError:
        return None
    last = await bus.first_from(VOTES, VOTES.subjects[0], pointer.position)
    matches = last is not None and (last.seq, last.subject) == (pointer.position, pointer.subject)
    return pointer if matches and pointer.format_version == _VERSION else None


def _encode(tallies: dict[str, Tally]) -> bytes:
    index = {
        board: [each.players, each.thumbs_up, each.thumbs_down, each.judges, each.repeats]
        for board, each in tallies.items()
    }
    arrays: dict[str, Any] = {
        f"{board}.{matrix}.{name}": getattr(getattr(tally, matrix), name)
        for board, tally in tallies.items()
        for matrix in _MATRICES
        for name in _CSR_ARRAYS
    }
    file = io.BytesIO()
    np.savez_compressed(file, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)
    return file.getvalue()


def _decode(data: bytes) -> dict[str, Tally]:
    arrays = np.load(io.BytesIO(data), allow_pickle=False)
    tallies = {}
    for board, (players, up, down, judges, repeats) in json.loads(arrays["index"].tobytes()).items():
        wins, ties, not_against, not_for = (
            csr_array(tuple(arrays[f"{board}.{matrix}.{name}"] for name in _CSR_ARRAYS), shape=(len(players),) * 2)
            for matrix in _MATRICES
        )
        tallies[board] = Tally(
            list(map(tuple, players)),
            wins,
            ties,
            Counter(up),
            Counter(down),
            not_against,
            not_for,
            Counter(judges),
            repeats,
        )
    return tallies
