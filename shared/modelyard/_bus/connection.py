"""The connection to NATS JetStream. Outages surface as `Unavailable`, lost races as `Raced`."""

import asyncio
import ssl
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import nats.errors
import structlog
from faststream.nats import NatsBroker
from faststream.security import BaseSecurity, SASLPlaintext
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import ConsumerInfo, RawStreamMsg
from nats.js.errors import APIError, NotFoundError

from modelyard._bus.envelope import Answer, Caller, Message
from modelyard._bus.publisher import Publisher
from modelyard._bus.topology import (
    CLAIMS,
    INSTALLATION_SUBJECT,
    RECORDS,
    SERVING,
    Bucket,
    Consumer,
    Stream,
    answer_subject,
)
from modelyard._domain.errors import ModelyardError, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_id
from modelyard._runtime.backoff import backoff
from modelyard._runtime.settings import Settings

log = structlog.get_logger()
T = TypeVar("T")

_TIMEOUT = 5.0
_WRONG_LAST_SEQUENCE = (10071, 10164)
_NO_SUCH_MESSAGE = 10037
_OVER_THE_STREAMS_LIMIT = 10054
_NOTHING_TO_ERASE = (_NO_SUCH_MESSAGE, 10043, 10057)
_ROOM_FOR_HEADERS = 2048
_LOOKS_TO_SLOW_DOWN = 9
_FIRST_FAILURE_LOGGED = 10
_FAILURES_A_LINE = 60


class Raced(Exception):
    """Someone else wrote to the subject since it was read."""


class TooLarge(ModelyardError):
    """NATS takes no message of this size, however often it is sent."""

    code = "too_large"


class Unconfirmed(Unavailable):
    """A request was sent, and nobody knows yet what became of it."""


@dataclass(frozen=True)
class Stored:
    subject: str
    seq: int
    data: bytes
    headers: Mapping[str, str]


@contextmanager
def cancellable() -> Iterator[None]:
    """nats-py waits with `asyncio.wait_for`, which on Python 3.11 loses a cancellation that comes with the reply."""
    task = asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        yield
    finally:
        if task and task.cancelling() > cancellations:
            raise asyncio.CancelledError


class Bus:
    def __init__(self, service: str, broker: NatsBroker, client: Client) -> None:
        self.service = service
        self.broker = broker
        self.client = client
        self.js = client.jetstream(timeout=_TIMEOUT)
        self._publisher = Publisher(client, _TIMEOUT)

    @contextmanager
    def outages(self) -> Iterator[None]:
        """Fails at once while disconnected, so that callers who can do without NATS are not held up."""
        if not self.client.is_connected:
            raise Unavailable("NATS is not connected", code="bus_unavailable")
        try:
            with cancellable():
                yield
        except (nats.errors.Error, TimeoutError) as error:
            if isinstance(error, APIError) and error.err_code in _WRONG_LAST_SEQUENCE:
                raise Raced from None
            if isinstance(error, APIError) and error.err_code == _OVER_THE_STREAMS_LIMIT:
                raise TooLarge(f"NATS refused a message: {error.description}") from None
            raise Unavailable(f"NATS did not answer: {error or 'timeout'}", code="bus_unavailable") from error

    async def append(
        self, subject: str, data: bytes, *, after: int | None = None, headers: Mapping[str, str] | None = None
    ) -> int:
        """Store a message. With `after`, only if that is still the subject's last position (0: it has none)."""
        expectation = {} if after is None else {"Nats-Expected-Last-Subject-Sequence": str(after)}
        # Headers count too, and the server answers an excess by closing the connection.
        if len(data) > (limit := self.client.max_payload - _ROOM_FOR_HEADERS):
            raise TooLarge(f"a message of {len(data)} bytes to {subject} is over the {limit} that NATS takes")
        with self.outages():
            return await self._publisher.publish(subject, data, {**(headers or {}), **expectation})

    async def publish(self, message: Message, message_id: str, headers: Mapping[str, str] | None = None) -> int:
        """Store an event. JetStream drops a repeated `message_id` within its duplicate window."""
        all_headers = {**message.headers(self.service, message_id), **(headers or {})}
        return await self.append(message.subject, message.body(), headers=all_headers)

    async def ask(self, subject: str, body: bytes, caller: Caller, timeout: float = 15.0) -> Answer:
        """Store a request for the manager, and wait for its answer."""
        token = uuid.uuid4().hex
        headers = {"Nats-Msg-Id": token, **replace(caller, answer_to=token).headers()}
        async with self.listen(answer_subject(token)) as answers:
            try:
                await self.append(subject, body, headers=headers)
            except Unavailable as error:
                message = f"{error.message}. The request was sent, and may still take effect"
                raise Unconfirmed(message, code=error.code) from None
            try:
                async with asyncio.timeout(timeout):
                    return Answer.model_validate_json((await answers.get()).data)
            except TimeoutError:
                message = "the request is stored, but the manager has not answered; it takes effect once it does"
                raise Unconfirmed(message, code="manager_unavailable") from None

    async def last(self, stream: Stream, subject: str) -> Stored | None:
        return await self._read(lambda: self.js.get_msg(stream.name, subject=subject))

    async def first_from(self, stream: Stream, subject: str, seq: int) -> Stored | None:
        """The first message at or after `seq` that matches `subject`, which may hold wildcards."""
        return await self._read(lambda: self.js.get_msg(stream.name, seq=max(seq, 1), subject=subject, next=True))

    async def _read(self, request: Callable[[], Awaitable[RawStreamMsg]]) -> Stored | None:
        with self.outages():
            try:
                raw = await request()
            except NotFoundError as error:
                if error.err_code != _NO_SUCH_MESSAGE:  # A missing stream is an outage, not an empty answer.
                    raise
                return None
        return Stored(raw.subject or "", raw.seq or 0, raw.data or b"", raw.headers or {})

    async def all_of(self, stream: Stream, subject: str, after: int = 0) -> AsyncGenerator[Stored, None]:
        """Every matching message that is stored past `after`."""
        while stored := await self.first_from(stream, subject, after + 1):
            after = stored.seq
            yield stored

    async def erase(self, stream: Stream, seq: int) -> None:
        """Delete a message, and have the server overwrite its bytes. Safe to repeat."""
        with self.outages():
            try:
                await self.js.delete_msg(stream.name, seq)
            except APIError as error:
                if error.err_code not in _NOTHING_TO_ERASE or await self._has(stream, seq):
                    raise

    async def _has(self, stream: Stream, seq: int) -> bool:
        return await self._read(lambda: self.js.get_msg(stream.name, seq=seq)) is not None

    async def last_seq(self, stream: Stream) -> int:
        with self.outages():
            return (await self.js.stream_info(stream.name)).state.last_seq

    async def consumer_info(self, consumer: Consumer) -> ConsumerInfo:
        with self.outages():
            info: ConsumerInfo = await self.js.consumer_info(consumer.stream.name, consumer.name)
        return info

    async def follow(self, stream: Stream, subject: str, after: int = 0) -> AsyncGenerator[Stored, None]:
        """Every matching message past `after`, for ever. It needs no consumer, so it outlives any outage."""
        async with self.listen(subject, backlog=1) as hints:
            looks = _LOOKS_TO_SLOW_DOWN
            while True:
                with suppress(Unavailable):
                    async for stored in self.all_of(stream, subject, after):
                        after = stored.seq
                        yield stored
                try:
                    async with asyncio.timeout(backoff(looks, first=0.005, longest=1.0)):
                        await hints.get()
                    looks = 1  # A hint can arrive before its message is stored.
                except TimeoutError:
                    looks += 2

    @asynccontextmanager
    async def listen(self, subject: str, backlog: int = 256) -> AsyncIterator[asyncio.Queue[Msg]]:
        """Plain NATS messages as they pass. Past `backlog`, the oldest are dropped."""
        queue: asyncio.Queue[Msg] = asyncio.Queue(backlog)

        async def receive(message: Msg) -> None:
            if queue.full():
                queue.get_nowait()
            queue.put_nowait(message)

        with self.outages():
            subscription = await self.client.subscribe(subject, cb=receive)
        try:
            yield queue
        finally:
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()

    async def tell(self, subject: str, data: bytes) -> None:
        """Send without waiting for an acknowledgement, for what may be lost."""
        with suppress(Unavailable), self.outages():
            await self.client.publish(subject, data)

    async def get(self, bucket: Bucket, key: str) -> Stored | None:
        """Read from the stream's leader, so never stale. A deleted key has empty `data`."""
        return await self.last(bucket.stream, bucket.subject(key))

    async def put(self, bucket: Bucket, key: str, data: bytes, *, after: int | None = None) -> int:
        return await self.append(bucket.subject(key), data, after=after)

    async def forget(self, bucket: Bucket, key: str) -> None:
        """Remove a key without leaving a marker, which `keys` would have to wade through."""
        await self.purge(bucket.stream, bucket.subject(key))

    async def purge(self, stream: Stream, subject: str) -> None:
        with self.outages():
            await self.js.purge_stream(stream.name, subject=subject)

    async def keys(self, bucket: Bucket) -> list[str]:
        subjects = await self.counts(bucket.stream, bucket.subject(">"))
        return sorted(subject.removeprefix(bucket.subject("")) for subject in subjects)

    async def counts(self, stream: Stream, subject: str) -> dict[str, int]:
        """How many messages each matching subject has."""
        with self.outages():
            return (await self.js.stream_info(stream.name, subjects_filter=subject)).state.subjects or {}

    async def installation(self) -> str:
        """A random id, which the manager draws once. It keeps installations that share a bucket apart."""
        if stored := await self.last(CLAIMS, INSTALLATION_SUBJECT):
            return stored.data.decode()
        raise Unavailable("the manager has not started yet", code="manager_unavailable")

    async def record(self, submission_id: str) -> LiveRecord | None:
        stored = await self.get(RECORDS, submission_id) if is_id(submission_id) else None
        return LiveRecord.model_validate_json(stored.data) if stored and stored.data else None

    async def serving(self) -> list[LiveRecord]:
        """The records that have a model server, whatever their status."""
        records = await asyncio.gather(*map(self.record, await self.keys(SERVING)))
        return [record for record in records if record and record.url]


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call that is safe to repeat until NATS answers."""
    failures = 0
    while True:
        try:
            return await call()
        except Unavailable as error:
            if (failures := failures + 1) % _FAILURES_A_LINE == _FIRST_FAILURE_LOGGED:
                log.warning(f"still waiting: {error.message}")
            await asyncio.sleep(backoff(failures, first=0.05, longest=1.0))


def inbox_prefix(service: str) -> str:
    """Each service has inboxes of its own, so that its NATS user need not see the replies to others."""
    return f"_INBOX_{service}"


def _security(settings: Settings) -> BaseSecurity | None:
    context = None
    if settings.nats_ca_file or settings.nats_cert_file:
        context = ssl.create_default_context(cafile=settings.nats_ca_file)
        if settings.nats_cert_file:
            context.load_cert_chain(settings.nats_cert_file, settings.nats_key_file)
    if settings.nats_user and settings.nats_password:
        return SASLPlaintext(settings.nats_user, settings.nats_password.get_secret_value(), ssl_context=context)
    return BaseSecurity(ssl_context=context) if context else None


@asynccontextmanager
async def connect(service: str, settings: Settings) -> AsyncIterator[Bus]:
    """Waits for NATS as long as it takes, and reconnects without limit."""
    last_error = ""

    async def report(error: Exception) -> None:
        nonlocal last_error
        if repr(error) != last_error:
            last_error = repr(error)
            log.warning("NATS connection error", error=last_error)

    broker = NatsBroker(
        [url.strip() for url in settings.nats_url.get_secret_value().split(",")],
        name=f"modelyard-{service}",
        security=_security(settings),
        max_reconnect_attempts=-1,
        reconnect_time_wait=0.25,  # type: ignore[arg-type]
        ping_interval=10,
        inbox_prefix=inbox_prefix(service),
        error_cb=report,
        logger=None,
        graceful_timeout=None,
        apply_types=False,
    )
    with cancellable():
        client = await broker.connect()
    try:
        yield Bus(service, broker, client)
    finally:
        with suppress(nats.errors.Error, TimeoutError, OSError):
            await asyncio.wait_for(client.close(), 1)
