"""A NATS that can never hold the streams is refused with the cause, rather than waited for."""

import pytest

from modelyard import InvalidInput
from modelyard._bus.connection import connect
from modelyard_manager.declare import declare
from modelyard_manager.settings import ManagerSettings
from tests.support.nats import NatsServer


@pytest.mark.parametrize(
    ("limits", "replicas", "cause"),
    [
        ("", 3, "replicas > 1"),
        ("max_file: 1M", 1, "insufficient storage"),
        ("max_streams: 5", 1, "maximum number of streams"),
        ("max_consumers: 5", 1, "maximum consumers"),
        ("max_bytes_required: true", 1, "max bytes"),
        ("store_max_stream_bytes: 1M", 1, "max bytes"),
    ],
)
async def test_limits_of_the_account(tmp_path, limits, replicas, cause):
    config = tmp_path / "nats.conf"
    config.write_text(f"accounts {{team {{jetstream {{{limits}}}, users: [{{user: a}}]}}}}\nno_auth_user: a\n")
    with NatsServer(tmp_path / "nats", "-c", config) as nats:
        settings = ManagerSettings(nats_url=nats.url, nats_replicas=replicas)
        async with connect("test", settings) as bus:
            with pytest.raises(InvalidInput, match=f"{cause}.*nats_replicas"):
                await declare(bus, settings)
