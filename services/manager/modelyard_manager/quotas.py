"""Keeps each developer within their number of active models, also when replicas admit at the same moment."""

import hashlib
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.topology import CLAIMS
from modelyard._domain.actions import Refusal
from modelyard._domain.record import FORMAT_VERSION, utc_now
from modelyard_manager.ledger import Ledger

# How long a place is held for a decision that has not been stored yet.
_RESERVATION = timedelta(seconds=60)


class _Place(BaseModel):
    # The record's version when the place was taken.
    version: int
    time: datetime


class _Places(BaseModel):
    format_version: int = FORMAT_VERSION
    places: dict[str, _Place] = {}


class Quotas:
    def __init__(self, bus: Bus, ledger: Ledger, limit: int) -> None:
        self._bus = bus
        self._ledger = ledger
        self._limit = limit

    async def reserve(self, owner: str, submission_id: str | None, version: int = 0) -> Refusal | None:
        """Take a place, or say why not. Without an id, only look."""
        subject = f"modelyard-claim.quota.{hashlib.sha256(owner.encode()).hexdigest()}"
        while True:
            stored = await self._bus.last(CLAIMS, subject)
            listed = _Places.model_validate_json(stored.data).places if stored else {}
            held = {
                key: place for key, place in listed.items() if key != submission_id and await self._holds(key, place)
            }
            if len(held) >= self._limit:
                return "quota_exceeded", f"{owner} is at the quota of {self._limit} active models; deactivate one first"
            if submission_id is None:
                return None
            places = _Places(places={**held, submission_id: _Place(version=version, time=utc_now())})
            with suppress(Raced):
                await self._bus.append(subject, places.model_dump_json().encode(), after=stored.seq if stored else 0)
                return None

    async def _holds(self, submission_id: str, place: _Place) -> bool:
        state = await self._ledger.read(submission_id)
        if state and (state.is_active or state.version > place.version):
            return state.is_active
        return utc_now() - place.time < _RESERVATION
