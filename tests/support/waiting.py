"""Polling to a deadline. The limits are generous, because they only bound a failure."""

import asyncio
import time

PATIENCE = 120


def until(probe, seconds=PATIENCE):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


async def eventually(probe, seconds=PATIENCE):
    """The first true value of `await probe()`."""
    started = time.monotonic()
    while not (value := await probe()):
        waited = time.monotonic() - started
        assert waited < seconds, f"still {value!r} after {seconds} s"
        await asyncio.sleep(0.01 if waited < 0.5 else 0.05)  # A long wait must not take the CPU from what it awaits.
    return value
