"""Gives out ids: `<slug>_v<N>`, each claimed by the first message on its own subject."""

import re
import secrets
from collections import OrderedDict
from contextlib import suppress
from itertools import count

from pydantic import BaseModel

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import IDS, INSTALLATION_SUBJECT
from modelyard._domain.errors import InvalidInput
from modelyard._domain.names import MAX_ID_LENGTH
from modelyard._domain.record import FORMAT_VERSION
from modelyard._domain.submission import Submission, source_kind

_SLUGS_REMEMBERED = 1024


class IdClaim(BaseModel):
    format_version: int = FORMAT_VERSION
    owner: str
    project: str
    labels: dict[str, str]
    request_key: str


def slug_of(submission: Submission) -> str:
    repo = submission.model_repo
    name = submission.model_name or (repo if source_kind(repo) == "hub" else repo.rstrip("/").rpartition("/")[2])
    return _slug(name)


def _slug(name: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "model"
    return slug if slug[0].isalpha() else f"m-{slug}"


def make_id(slug: str, version: int) -> str:
    suffix = f"_v{version}"
    return slug[: MAX_ID_LENGTH - len(suffix)].rstrip("-") + suffix


async def claim_installation(bus: Bus) -> None:
    with suppress(Raced):
        await bus.append(INSTALLATION_SUBJECT, secrets.token_hex(8).encode(), after=0)


class Ids:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._last_version: OrderedDict[str, int] = OrderedDict()

    async def claim(self, submission: Submission, claim: IdClaim, *, by_admin: bool) -> str:
        """A name is its first owner's, though an admin may add to any. One that nobody chose gets a prefix instead."""
        slug = slug_of(submission)
        for each in (slug,) if submission.model_name else (slug, _slug(f"{claim.owner}-{slug}")):
            if submission_id := await self._claim_version(each, claim, by_admin):
                return submission_id
        raise InvalidInput(f"model_name: {slug} belongs to someone else, so choose another (--name)", code="name_taken")

    async def _claim_version(self, slug: str, claim: IdClaim, by_admin: bool) -> str | None:
        """The next free id, or the one that an earlier delivery of this same request took."""
        known = self._last_version.pop(slug, None)
        for version in count(known + 1 if known else await self._highest_taken(slug) or 1):
            submission_id = make_id(slug, version)
            if not by_admin and await self._is_anothers(slug, submission_id, claim.owner):
                return None
            try:
                await self._bus.append(f"modelyard-id.{submission_id}", claim.model_dump_json().encode(), after=0)
                break
            except Raced:
                holder = await self._holder(submission_id)
                if holder and holder.request_key == claim.request_key:
                    break
        self._last_version[slug] = version
        if len(self._last_version) > _SLUGS_REMEMBERED:
            self._last_version.popitem(last=False)
        return submission_id

    async def _is_anothers(self, slug: str, submission_id: str, owner: str) -> bool:
        """A long slug is cut shorter as its versions grow, and may then be another name."""
        firsts = {make_id(slug, 1), make_id(submission_id.rpartition("_v")[0], 1)}
        return any([(first := await self._holder(each)) and first.owner != owner for each in firsts])

    async def _holder(self, submission_id: str) -> IdClaim | None:
        stored = await self._bus.last(IDS, f"modelyard-id.{submission_id}")
        return IdClaim.model_validate_json(stored.data) if stored else None

    async def _highest_taken(self, slug: str) -> int:
        """By doubling and halving, so that a long history costs only a few reads."""
        taken, free = 0, 1
        while await self._holder(make_id(slug, free)):
            taken, free = free, free * 2
        while free - taken > 1:
            middle = (taken + free) // 2
            taken, free = (middle, free) if await self._holder(make_id(slug, middle)) else (taken, middle)
        return taken
