"""Locks that a frozen or cut-off holder cannot keep."""

import asyncio
import time

import pytest

from modelyard._bus.topology import LEASES
from modelyard._worker.lease import LeaseLost, hold_lease
from modelyard._worker.turns import take_turn
from tests.support.freezing import paused

FOR_EVER = 3600


@pytest.mark.parametrize("left_by_the_other", [b"someone else", b""])
async def test_a_holder_whose_lease_was_taken_is_stopped(yard, left_by_the_other):
    with pytest.raises(LeaseLost):
        async with hold_lease(yard.bus, "tiny_v1", 3) as lease:
            await yard.bus.put(LEASES, "test.tiny_v1", left_by_the_other)
            await asyncio.sleep(FOR_EVER)
    assert not lease.is_held
    assert (await yard.bus.get(LEASES, "test.tiny_v1")).data == left_by_the_other


async def test_a_holder_that_cannot_renew_for_a_term_is_stopped(yard, nats_server):
    with pytest.raises(LeaseLost):
        async with hold_lease(yard.bus, "tiny_v1", 1):
            with paused(nats_server.process.pid):
                await asyncio.sleep(FOR_EVER)


async def test_a_holder_that_was_frozen_for_a_term_may_not_write(yard):
    writes = []
    with pytest.raises(LeaseLost):
        async with hold_lease(yard.bus, "tiny_v1", 1) as lease:
            time.sleep(1)  # Blocks the loop, so that nothing renews it.
            lease.require()
            writes.append("late")
    assert writes == []


async def test_a_measurement_waits_for_heavy_work_and_later_work_waits_behind_it(tmp_path):
    order, waiting = [], {"measure": asyncio.Event(), "later": asyncio.Event()}

    async def take(name, exclusive):
        async def keep_waiting():
            waiting[name].set()
            return True

        async with take_turn(tmp_path, exclusive, FOR_EVER, keep_waiting):
            order.append(name)

    async with asyncio.TaskGroup() as group, take_turn(tmp_path, False, FOR_EVER, None):
        await take("beside", exclusive=False)
        for name in waiting:
            group.create_task(take(name, exclusive=name == "measure"))
            await waiting[name].wait()
        assert order == ["beside"]
    assert (order, list(tmp_path.iterdir())) == (["beside", "measure", "later"], [])


async def test_the_turn_of_a_holder_that_stops_renewing_it_lapses(tmp_path):
    async def keep_waiting():
        return True

    # To one whose term is shorter, a holder that renews only every twenty minutes is as good as frozen.
    async with take_turn(tmp_path, False, FOR_EVER, None), take_turn(tmp_path, True, 0.3, keep_waiting):
        assert [ticket.suffix for ticket in tmp_path.iterdir()] == [".exclusive"]


async def test_a_holder_that_is_cancelled_while_it_takes_the_lease_leaves_it_free(yard, monkeypatch):
    put, is_sending, landed = yard.bus.put, asyncio.Event(), []

    async def arrives_late(*arguments, **options):
        await asyncio.sleep(0.2)
        landed.append(await put(*arguments, **options))
        return landed[-1]

    async def send(*arguments, **options):
        is_sending.set()
        return await asyncio.shield(arrives_late(*arguments, **options))  # What was sent cannot be called back.

    async def hold():
        async with hold_lease(yard.bus, "tiny_v1", FOR_EVER):
            await asyncio.sleep(FOR_EVER)

    monkeypatch.setattr(yard.bus, "put", send)
    holder = asyncio.create_task(hold())
    await is_sending.wait()
    await yard.stop(holder)
    assert (len(landed), (await yard.bus.get(LEASES, "test.tiny_v1")).data) == (2, b"")
