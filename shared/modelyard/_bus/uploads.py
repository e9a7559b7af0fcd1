"""Each owner's uploads, as one value, so that replicas agree on the quota and on what may be deleted.

An entry is written before its first part and dropped before its files. An upload that is sent again after that gets
another place in the store, so no deletion can meet it.
"""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, Field

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import UPLOADS
from modelyard._domain.record import FORMAT_VERSION, Record
from modelyard._domain.submission import uploads_named
from modelyard._domain.uploads import Upload

T = TypeVar("T")


class StoredUpload(Upload):
    place: str = Field(default_factory=lambda: secrets.token_hex(8))
    # It was sent for a submission that has not come yet, so the teardown of earlier ones leaves it.
    awaits_submission: bool = True
    # The projects of each limited key that has sent it. The owner's other limited keys do not see it.
    sent_within: list[list[str]] = []


Uploads = dict[str, StoredUpload]


class _Value(BaseModel):
    format_version: int = FORMAT_VERSION
    uploads: Uploads = {}


def owner_key(owner: str) -> str:
    return hashlib.sha256(owner.encode()).hexdigest()[:32]


async def _read(bus: Bus, key: str) -> tuple[_Value, int]:
    stored = await bus.get(UPLOADS, key)
    return (_Value.model_validate_json(stored.data), stored.seq) if stored else (_Value(), 0)


async def read_uploads(bus: Bus, key: str) -> Uploads:
    value, _ = await _read(bus, key)
    return value.uploads


async def change_uploads(bus: Bus, key: str, change: Callable[[Uploads], T]) -> T:
    """`change` edits them in place, and is called again if someone else wrote meanwhile."""
    while True:
        value, seq = await _read(bus, key)
        before = value.model_dump_json()
        result = change(value.uploads)
        with suppress(Raced):
            if (after := value.model_dump_json()) != before:
                await bus.put(UPLOADS, key, after.encode(), after=seq)
            return result


async def claim_uploads(bus: Bus, record: Record, *, is_sent_now: bool = False) -> dict[str, str]:
    """Keep the uploads that it names for it. Gives the place of each that its owner has, by id."""

    def claim(uploads: Uploads) -> dict[str, str]:
        found = [uploads[id] for id in named if id in uploads]
        for upload in found:
            if is_sent_now or record.id not in upload.submissions:
                upload.submissions = sorted({*upload.submissions, record.id})
                upload.awaits_submission = False
        return {upload.id: upload.place for upload in found}

    named = uploads_named(record.submission)
    return await change_uploads(bus, owner_key(record.owner), claim) if named else {}
