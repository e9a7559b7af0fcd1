"""Turns a submitted message into a record with an id, or into a rejection."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.envelope import DECISION_HEADER, Answer, Caller, Message
from modelyard._bus.topology import CLAIMS, EVENTS
from modelyard._domain.errors import InvalidInput
from modelyard._domain.events import SubmissionRejected
from modelyard._domain.first_release import without_its_sampling_defaults
from modelyard._domain.record import FORMAT_VERSION
from modelyard._domain.submission import MAX_SUBMISSION_BYTES, Submission, folders_named, parse_submission
from modelyard._domain.text import parse_json
from modelyard_manager import core, references
from modelyard_manager.ids import IdClaim, Ids
from modelyard_manager.ledger import Ledger
from modelyard_manager.quotas import Quotas
from modelyard_manager.settings import ManagerSettings
from modelyard_manager.state import Policy, Terms
from modelyard_manager.terms import settle_terms

T = TypeVar("T")

_MOST_REASONS = 100


class _RequestClaim(BaseModel):
    format_version: int = FORMAT_VERSION
    submission_id: str
    digest: str
    # The first release's digests leave out the sampling fields that have its defaults.
    is_exact: bool = False


class Admission:
    def __init__(self, bus: Bus, ledger: Ledger, quotas: Quotas, policy: Policy, settings: ManagerSettings) -> None:
        self._bus = bus
        self._ledger = ledger
        self._quotas = quotas
        self._policy = policy
        self._classes = settings.serving_classes
        self._endpoints = settings.endpoints
        self._ids = Ids(bus)
        # Ids are taken one at a time, in the order the submissions came. What comes before and after overlaps.
        self._taking_id = asyncio.Lock()
        # A resend waits for the first send, or it would use up an id of its own.
        self._requests: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def admit(self, body: bytes, caller: Caller, seq: int, stored_at: datetime) -> Answer:
        """Raises `InvalidInput` for what is to be rejected."""
        submission = parse_submission(_parse(body))
        self._check_against_installation(submission, caller)
        # The same request always gets the same id: by its request id, or else by its place in the stream.
        delivery = f"{seq}@{stored_at.isoformat()}"
        named = submission.model_copy(update={"request_id": submission.request_id or caller.request_id})
        key = _digest([caller.actor, named.request_id] if named.request_id else delivery)
        async with _started(settle_terms(self._bus, submission, caller, self._endpoints)) as terms:
            async with self._requests.setdefault(key, asyncio.Lock()):
                submission_id = await self._claim(named, caller, key, terms)
            try:
                decision = core.admit(submission_id, await terms, caller, stored_at, self._policy)
            except InvalidInput:  # A resend stands, even if its suite or the policy has changed since.
                if await self._ledger.read(submission_id) is None:
                    raise
                return Answer(submission_id=submission_id)
        await self._ledger.create(decision)
        await references.update_holds(self._ledger, self._policy, decision.state)
        return Answer(submission_id=submission_id)

    def _check_against_installation(self, submission: Submission, caller: Caller) -> None:
        if caller.role not in ("admin", "developer"):
            raise InvalidInput(f"a key with the role {caller.role} may not submit", code="forbidden")
        if caller.role != "admin" and (fields := folders_named(submission)):
            reasons = [f"{field}: only an admin may name a folder on the server" for field in fields]
            raise InvalidInput(reasons, code="forbidden")
        serving = submission.serving
        if serving.serving_class not in self._classes:
            reason = f"serving.class: {serving.serving_class} is not defined; choose from {', '.join(self._classes)}"
            raise InvalidInput(reason, code="invalid_submission")
        if serving.replicas > (most := self._classes[serving.serving_class].max_replicas):
            reason = f"serving.replicas: the class {serving.serving_class} allows at most {most}"
            raise InvalidInput(reason, code="invalid_submission")

    async def _claim(self, submission: Submission, caller: Caller, key: str, terms: Awaitable[Terms]) -> str:
        subject = f"modelyard-claim.request.{key}"
        # Without the defaults, so that a field added by a later release does not make a resend look different.
        given = submission.model_dump(mode="json", exclude_defaults=True)
        while True:
            async with _started(self._bus.last(CLAIMS, subject)) as lookup, self._taking_id:
                if stored := await lookup:
                    break
                await terms  # What is rejected uses up no id.
                submission_id = await self._take_id(submission, caller, key)
            with suppress(Raced):
                request = _RequestClaim(submission_id=submission_id, digest=_digest(given), is_exact=True)
                await self._bus.append(subject, request.model_dump_json().encode(), after=0)
                return submission_id
        first = _RequestClaim.model_validate_json(stored.data)
        if first.digest != _digest(given if first.is_exact else without_its_sampling_defaults(given)):
            reason = f"request_id: already used for {first.submission_id}, which is a different submission"
            raise InvalidInput(reason, code="request_id_conflict")
        return first.submission_id

    async def _take_id(self, submission: Submission, caller: Caller, key: str) -> str:
        await self._within_quota(caller, None)
        claim = IdClaim(owner=caller.actor, project=submission.project, labels=submission.labels, request_key=key)
        submission_id = await self._ids.claim(submission, claim, by_admin=caller.role == "admin")
        await self._within_quota(caller, submission_id)
        return submission_id

    async def _within_quota(self, caller: Caller, submission_id: str | None) -> None:
        if caller.role != "admin" and (refusal := await self._quotas.reserve(caller.actor, submission_id)):
            raise InvalidInput(refusal[1], code=refusal[0])

    async def earlier_rejection(self, seq: int) -> Answer | None:
        """What was rejected stays so when it is delivered again, even if the quota has room by now."""
        stored = await self._bus.last(EVENTS, f"modelyard.{SubmissionRejected.pattern}.rejected-{seq}")
        return Answer.model_validate_json(stored.data) if stored else None

    async def reject(self, error: InvalidInput, body: bytes, caller: Caller, seq: int) -> Answer:
        data = None
        with suppress(InvalidInput):
            data = _parse(body)
        request_id = data.get("request_id") if isinstance(data, dict) else None
        event = SubmissionRejected(
            request_id=request_id[:200] if isinstance(request_id, str) else None,
            code=error.code,
            reasons=error.reasons[:_MOST_REASONS],
        )
        message = Message(f"rejected-{seq}", event, generation=1)
        headers = message.headers(self._bus.service, message.submission_id)
        headers |= {DECISION_HEADER: "1", "ce-actor": caller.actor}
        with suppress(Raced):
            await self._bus.append(message.subject, message.body(), after=0, headers=headers)
        return Answer(submission_id=message.submission_id, code=event.code, reasons=event.reasons)


@asynccontextmanager
async def _started(read: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    task = asyncio.create_task(read)
    try:
        yield task
    finally:
        task.cancel()


def _parse(body: bytes) -> object:
    if len(body) > MAX_SUBMISSION_BYTES:
        raise InvalidInput(f"the submission is over the limit of {MAX_SUBMISSION_BYTES} bytes", code="too_large")
    data = parse_json(body)
    if isinstance(data, dict) and data.get("labels"):  # The label 1.10 is not the number 1.1.
        data["labels"] = json.loads(body, parse_float=str)["labels"]
    return data


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
