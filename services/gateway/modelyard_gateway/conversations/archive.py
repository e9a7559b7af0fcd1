"""Transcripts in the data store.

A vote comes after its reply, so each transcript is first held for a day. It is sealed with a key that only the id of
its reply or battle gives, and only the app has that id: what nobody votes on cannot be read. A vote keeps it, as
`conversations/<project>/<hour>-<days>/<voter>/<name>`, so that expiry and erasure each delete whole folders.
A held one is found by its id alone, so erasure goes by an empty file under its voter that bears its name.
"""

import asyncio
import hashlib
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from cryptography.fernet import Fernet, InvalidToken

from modelyard._bus.connection import Bus
from modelyard._bus.topology import PROJECTS, VOTERS
from modelyard._domain.errors import NotFound, Unavailable
from modelyard._domain.policy import ProjectPolicy
from modelyard._domain.record import utc_now
from modelyard._store.data import DataStore
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.mirror import Impatience, Mirror

log = structlog.get_logger()

_HELD, _KEPT = "unvoted", "conversations"
_HELD_FOR = timedelta(hours=25)
_HOUR = "%Y%m%dT%H"
_NOBODY, _SEALED = "anonymous", "sealed"
# The longest that a reply's end, or a vote, waits for the store.
_PATIENCE_SECONDS = 3


def kept_key(project: str, days: int, voter: str | None) -> str:
    return f"{_KEPT}/{project}/{utc_now():{_HOUR}}-{days}/{voter or _NOBODY}/{uuid.uuid4().hex}"


class Archive:
    def __init__(self, bus: Bus, impatience: Impatience, store: Callable[[], Awaitable[DataStore]]) -> None:
        self.policies = Mirror(bus, impatience, PROJECTS, ProjectPolicy)
        self._bus = bus
        self._store = store

    def days(self, project: str) -> int | None:
        """It does no I/O."""
        policy = self.policies.known.get(project)
        return policy.keep_conversations_days if policy else None

    async def hold(self, id: str, issued: datetime, project: str, transcribe: Callable[[], Transcript | None]) -> None:
        """Whatever fails here costs the text, and never the reply."""

        def write(store: DataStore) -> None:
            if transcript := transcribe():
                if transcript.voter:
                    store.write(_mark_key(id, issued, project, transcript.voter), [])
                store.write(_held_key(id, issued, project), [_seal(id).encrypt(transcript.model_dump_json().encode())])

        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await asyncio.to_thread(write, await self._store())
        except Exception as error:
            cause = error.message if isinstance(error, Unavailable) else type(error).__name__  # Others may quote text.
            log.warning("a conversation could not be held for a vote", cause=cause)

    async def keep(self, id: str, issued: datetime, project: str, voter: str | None) -> str | None:
        """Gives its key, or None if it is not kept. It is filed under whoever asked, or else under the voter."""
        if not (days := self.days(project)):
            return None
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                store = await self._store()
                sealed = await asyncio.to_thread(store.read, _held_key(id, issued, project))
                transcript = Transcript.model_validate_json(text := _seal(id).decrypt(sealed))
                voter = transcript.voter or voter
                erased = await self._bus.get(VOTERS, _erasure_key(voter, project)) if voter else None
                if erased and issued <= datetime.fromisoformat(erased.data.decode()):
                    return None
                if voter and not transcript.voter:
                    await asyncio.to_thread(store.write, _mark_key(id, issued, project, voter), [])
                await asyncio.to_thread(store.write, key := kept_key(project, days, voter), [text])
                return key
        except NotFound:
            return None
        except (Unavailable, TimeoutError, InvalidToken) as error:
            log.warning("a vote's conversation could not be kept", cause=repr(error))
            return None

    async def read(self, keys: list[str]) -> list[Transcript | None]:
        """None for each that has expired or was erased."""
        store = await self._store()

        def read(key: str) -> Transcript | None:
            _, project, period, *_ = key.split("/")
            with suppress(NotFound):
                return None if self._has_expired(project, period) else Transcript.model_validate_json(store.read(key))
            return None

        return await asyncio.gather(*(asyncio.to_thread(read, key) for key in keys))

    async def projects(self) -> set[str]:
        """Those that have text, or may get some."""
        return {*await asyncio.to_thread((await self._store()).names, _KEPT), *await self._bus.keys(PROJECTS)}

    async def erase(self, voter: str, project: str) -> int:
        """Gives how many had been kept. A vote on a reply that is under way brings none of the user's text back."""
        store = await self._store()

        def delete() -> int:
            for hour in store.names(held := f"{_HELD}/{project}"):
                for name in store.files(marks := f"{held}/{hour}/{voter}"):
                    store.delete(f"{held}/{hour}/{_SEALED}/{name}")
                store.delete(marks)
            count = 0
            for period in store.names(kept := f"{_KEPT}/{project}"):
                count += len(store.files(folder := f"{kept}/{period}/{voter}"))
                store.delete(folder)
            return count

        await self._bus.put(VOTERS, _erasure_key(voter, project), utc_now().isoformat().encode())
        return await asyncio.to_thread(delete)

    async def sweep(self) -> None:
        await asyncio.to_thread(self._sweep, await self._store())

    def _sweep(self, store: DataStore) -> None:
        for project in store.names(_HELD):
            for hour in store.names(f"{_HELD}/{project}"):
                if self.days(project) == 0 or _start_of(hour) + _HELD_FOR <= utc_now():
                    store.delete(f"{_HELD}/{project}/{hour}")
        for project in store.names(_KEPT):
            for period in store.names(f"{_KEPT}/{project}"):
                if self._has_expired(project, period):
                    store.delete(f"{_KEPT}/{project}/{period}")

    def _has_expired(self, project: str, period: str) -> bool:
        """A new policy can shorten what was promised at the vote, but not extend it."""
        hour, _, promised = period.partition("-")
        days = int(promised) if (now := self.days(project)) is None else min(now, int(promised))
        return _start_of(hour) + timedelta(days=days) <= utc_now()


def _start_of(hour: str) -> datetime:
    return datetime.strptime(hour, _HOUR).replace(tzinfo=UTC)


def _held_key(id: str, issued: datetime, project: str) -> str:
    """Each has a folder of its own, as the store deletes only folders."""
    return f"{_HELD}/{project}/{issued:{_HOUR}}/{_SEALED}/{_name(id)}/text"


def _mark_key(id: str, issued: datetime, project: str, voter: str) -> str:
    return f"{_HELD}/{project}/{issued:{_HOUR}}/{voter}/{_name(id)}"


def _name(id: str) -> str:
    return hashlib.sha256(f"name:{id}".encode()).hexdigest()


def _seal(id: str) -> Fernet:
    return Fernet(urlsafe_b64encode(hashlib.sha256(f"seal:{id}".encode()).digest()))


def _erasure_key(voter: str, project: str) -> str:
    return f"{voter}.erased.{project}"
