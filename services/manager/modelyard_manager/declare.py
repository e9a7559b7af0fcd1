"""Creates the streams, buckets and consumers, and brings the settings of those that exist up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RetentionPolicy, StreamConfig
from nats.js.errors import APIError, NotFoundError

from modelyard._bus.connection import Bus
from modelyard._bus.health import check_version
from modelyard._bus.topology import BUCKETS, CONSUMERS, DECISIONS, LEASES, RECORDS, SERVING, STREAMS, Consumer, Stream
from modelyard._domain.errors import InvalidInput
from modelyard_manager.settings import ManagerSettings

_DUPLICATE_WINDOW = 120.0
# Replicas without a cluster; limits on streams and consumers; and limits on each stream's size.
_BEYOND_THIS_NATS = (10074, 10027, 10026, 10113, 10122)
_INSUFFICIENT_STORAGE = 10047


async def declare(bus: Bus, settings: ManagerSettings) -> bool:
    """Returns whether the records are missing anything that the decisions have, and so need to be rebuilt."""
    check_version(bus)
    buckets = [replace(bucket, ttl=settings.lease_seconds) if bucket == LEASES else bucket for bucket in BUCKETS]
    counts: dict[str, int | None] = {}
    with bus.outages(), _wrong_settings():
        for stream in (*STREAMS, *(bucket.stream for bucket in buckets)):
            config = _stream_config(stream, settings.nats_replicas)
            try:
                counts[stream.name] = (await bus.js.update_stream(config)).state.messages
            except NotFoundError:
                await bus.js.add_stream(config)
                counts[stream.name] = None
        for consumer in CONSUMERS:
            await bus.js.add_consumer(consumer.stream.name, _consumer_config(consumer, settings.lease_seconds))
    decided = counts[DECISIONS.name] or 0
    return decided > 0 and ((counts[RECORDS.stream.name] or 0) < decided or counts[SERVING.stream.name] is None)


@contextmanager
def _wrong_settings() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        if error.err_code == _INSUFFICIENT_STORAGE:
            reserved = sum(max(stream.max_bytes, 0) for stream in STREAMS) // 2**20
            raise InvalidInput(
                f"NATS cannot hold the streams: {error.description}. They reserve {reserved} MiB for each of "
                "nats_replicas. Raise JetStream's max_file_store, which by default is 75% of the free disk, "
                f"or restart NATS with {reserved * 4 // 3 + 20} MiB free.",
                code="invalid_setting",
            ) from None
        if error.err_code in _BEYOND_THIS_NATS:
            message = f"NATS cannot hold the streams: {error.description}. Check nats_replicas and JetStream's limits."
            raise InvalidInput(message, code="invalid_setting") from None
        raise


def _stream_config(stream: Stream, replicas: int) -> StreamConfig:
    is_bucket = stream.name.startswith("KV_")
    return StreamConfig(
        name=stream.name,
        subjects=list(stream.subjects),
        retention=RetentionPolicy.WORK_QUEUE if stream.work_queue else RetentionPolicy.LIMITS,
        max_age=stream.max_age,
        max_bytes=stream.max_bytes,
        max_msgs_per_subject=stream.per_subject,
        duplicate_window=min(_DUPLICATE_WINDOW, stream.max_age or _DUPLICATE_WINDOW),
        num_replicas=replicas,
        discard=DiscardPolicy.NEW if is_bucket else DiscardPolicy.OLD,
        allow_rollup_hdrs=is_bucket,
    )


def _consumer_config(consumer: Consumer, ack_wait: float) -> ConsumerConfig:
    return ConsumerConfig(
        durable_name=consumer.name,
        filter_subject=consumer.subject,
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=ack_wait,
        # Attempts are counted in the record. JetStream's own count would include waiting, and ends in silence.
        max_deliver=-1,
        max_ack_pending=1 if consumer.serial else -1,
    )
