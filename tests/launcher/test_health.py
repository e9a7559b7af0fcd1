"""Whether NATS can store, asked of one whose files may not grow."""

from contextlib import suppress

import psutil
import pytest

from modelyard import Unavailable
from modelyard._bus.health import check_writes
from modelyard._bus.topology import KEYS


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="a process's limits cannot be changed here")
async def test_health_is_good_only_if_every_stream_takes_writes(yard, nats_server):
    """Whether a stream recovers from a failed write depends on the version of NATS. Health must say which."""
    await yard.stop(yard.manager)
    await check_writes(yard.bus, every_stream=True)
    server = psutil.Process(nats_server.process.pid)
    server.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    assert not await succeeds(yard.bus.put(KEYS, "a", b"b"))
    server.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    is_healthy = await succeeds(check_writes(yard.bus, every_stream=True))
    assert is_healthy == await succeeds(yard.bus.put(KEYS, "a", b"b"))


async def succeeds(call):
    with suppress(Unavailable):
        await call
        return True
    return False
