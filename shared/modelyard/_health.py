"""What the services, the launcher and `doctor` require of NATS."""

from modelyard._bus import Bus
from modelyard._errors import InvalidInput

# The first that can sync every write. Older ones lose up to two minutes of accepted work in a power cut.
OLDEST_NATS = (2, 10)
NATS_NEEDED = "nats-server 2.10 or newer"


def check_version(bus: Bus) -> None:
    version = bus.client.connected_server_version
    if (version.major, version.minor) < OLDEST_NATS:
        raise InvalidInput(
            f"NATS {version.major}.{version.minor}.{version.patch} can lose accepted work in a power cut. "
            f"Upgrade it to {NATS_NEEDED}, and set `sync_interval: always` in its `jetstream` block.",
            code="nats_too_old",
        )
