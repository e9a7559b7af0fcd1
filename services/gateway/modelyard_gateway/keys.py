"""API keys. Only their hashes are stored, and a revoked key's entry stays as a record."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, SecretStr

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller
from modelyard._bus.topology import KEYS
from modelyard._domain.errors import Forbidden, InvalidInput, NotFound
from modelyard._domain.record import FORMAT_VERSION, Record, utc_now
from modelyard_gateway.mirror import Impatience, Mirror

Role = Literal["admin", "developer", "evaluator", "app"]

_KEY = re.compile(r"myk_(?P<id>[0-9a-f]{12})_[0-9a-f]{64}")
# The platform acts under these names. A key that bore one would own its submissions, or pass for it in a history.
_RESERVED_NAMES = ("admin", "arena", "manager")


class KeyLimits(BaseModel):
    requests_per_minute: int | None = Field(None, ge=1, le=10**12, strict=True, description="Its requests to models")
    tokens_per_minute: int | None = Field(None, ge=1, le=10**12, strict=True, description="Their prompts and replies")


class KeyInfo(KeyLimits):
    id: str
    name: str
    role: Role
    projects: list[str] | None = Field(None, description="Those that it is limited to, if any")
    created: datetime | None = None
    revoked: datetime | None = None


class StoredKey(KeyInfo):
    format_version: int = FORMAT_VERSION
    # A key is 256 random bits, which no search can find, so a slow hash would only slow each request.
    sha256: str


class NewKey(KeyInfo):
    key: str


@dataclass(frozen=True, kw_only=True)
class KeyHolder(Caller):
    key_id: str
    # Raises once the key has been revoked. It does no I/O.
    require_valid: Callable[[], None]
    # None for a key that is not limited.
    projects: frozenset[str] | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None

    @property
    def is_operator(self) -> bool:
        """An admin of the whole installation, and not only of some projects."""
        return self.role == "admin" and self.projects is None

    def sees(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            raise self.outside(f"the project {project}")

    def require_model(self, record: Record) -> None:
        if not self.sees(record.submission.project):
            raise self.outside(record.id)

    def outside(self, what: str) -> Forbidden:
        return Forbidden(f"{what} is outside this key's projects: {', '.join(sorted(self.projects or ()))}")

    def project_or_usual(self, project: str | None) -> str:
        """With none named, a key's only project, or else `default`."""
        own = self.projects or ()
        project = project or (next(iter(own)) if len(own) == 1 else "default")
        self.require_project(project)
        return project


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _refuse_revoked(key: KeyInfo) -> None:
    if key.revoked:
        raise Forbidden("the key has been revoked", code="invalid_key")


class Keys:
    def __init__(self, bus: Bus, impatience: Impatience, first_key: SecretStr | None) -> None:
        self.mirror = Mirror(bus, impatience, KEYS, StoredKey)
        self._bus = bus
        self._first = first_key and StoredKey(
            id="settings", name="admin", role="admin", sha256=_digest(first_key.get_secret_value().strip())
        )

    async def verify(self, key: str) -> KeyInfo:
        digest = _digest(key)
        if self._first and hmac.compare_digest(digest, self._first.sha256):
            return self._first
        parts = _KEY.fullmatch(key)
        stored = await self.mirror.get(parts["id"]) if parts else None
        if stored is None or not hmac.compare_digest(digest, stored.sha256):
            raise Forbidden("the key is not valid", code="invalid_key")
        _refuse_revoked(stored)
        return stored

    def holder_of(self, key: KeyInfo) -> KeyHolder:
        return KeyHolder(
            key.name,
            key.role,
            key_id=key.id,
            require_valid=lambda: _refuse_revoked(self.mirror.known.get(key.id, key)),
            projects=None if key.projects is None else frozenset(key.projects),
            requests_per_minute=key.requests_per_minute,
            tokens_per_minute=key.tokens_per_minute,
        )

    async def create(self, name: str, role: Role, projects: list[str] | None, limits: KeyLimits) -> NewKey:
        if name in _RESERVED_NAMES and not name == role == "admin":
            raise InvalidInput(f"name: {name} is reserved")
        allowed = limits.model_dump(include=set(KeyLimits.model_fields))
        info = KeyInfo(id=secrets.token_hex(6), name=name, role=role, projects=projects, created=utc_now(), **allowed)
        key = f"myk_{info.id}_{secrets.token_hex(32)}"
        await self._store(StoredKey(**info.model_dump(), sha256=_digest(key)))
        return NewKey(**info.model_dump(), key=key)

    async def revoke(self, id_or_name: str) -> list[StoredKey]:
        named = [key for key in await self.mirror.values() if id_or_name in (key.id, key.name)]
        if not named:
            raise NotFound("no stored key has that id or name")
        revoked = [key.model_copy(update={"revoked": key.revoked or utc_now()}) for key in named]
        for key in revoked:
            await self._store(key)
        return revoked

    async def _store(self, key: StoredKey) -> None:
        await self._bus.put(KEYS, key.id, key.model_dump_json().encode())
        self.mirror.known[key.id] = key
