"""What the services, the launcher and `doctor` require of NATS."""

import re

from nats.js.errors import APIError
from nats.js.errors import Error as JetStreamError

from modelyard._bus.connection import Bus
from modelyard._bus.topology import BUCKETS, LEASES, STREAMS
from modelyard._domain.errors import InvalidInput, Unavailable

# Before 2.10 a server cannot sync every write. This is the oldest on which a cluster's compare-and-set was tested.
OLDEST_NATS = (2, 10, 27)
NATS_NEEDED = "nats-server 2.10.27 or newer"

# A block of the disk. Less could still fit in the last one that the file has.
_PROBE = bytes(4096)
_FILE_ERROR = re.compile(r"/.*: ")


class Unwritable(Unavailable):
    """NATS answers, but refuses to store."""


def check_version(bus: Bus) -> None:
    version = bus.client.connected_server_version
    if (version.major, version.minor, version.patch) < OLDEST_NATS:
        raise InvalidInput(
            f"NATS {version.major}.{version.minor}.{version.patch} is too old to be trusted with accepted work. "
            f"Upgrade it to {NATS_NEEDED}, and set `sync_interval: always` in its `jetstream` block.",
            code="nats_too_old",
        )


async def check_writes(bus: Bus, *, every_stream: bool = False) -> None:
    """Raises `Unavailable` unless NATS stores a write. A NATS without disk still answers pings and reads."""
    try:
        if every_stream:
            await _check_streams(bus)
        await bus.put(LEASES, f"{bus.service}.health", _PROBE)
    except Unavailable as error:
        if isinstance(cause := error.__cause__, JetStreamError):
            reason = getattr(cause, "description", None) or "JetStream is off, or the streams are not declared"
            raise Unwritable(f"NATS cannot store anything: {reason}", code="bus_unavailable") from cause
        raise


async def _check_streams(bus: Bus) -> None:
    """After a failed write, NATS 2.15 stops that one stream until it restarts, and lets writes to it time out.

    Asked to delete a message that cannot exist, such a stream answers with the file and its error.
    """
    with bus.outages():
        if (await bus.js.stream_info(LEASES.stream.name)).config.num_replicas != 1:
            return  # A deletion would be replicated, and each server has its own health check to be replaced by.
        for stream in (*STREAMS, *(bucket.stream for bucket in BUCKETS)):
            try:
                await bus.js.delete_msg(stream.name, 2**62)
            except APIError as error:
                if _FILE_ERROR.search(error.description or ""):
                    raise
