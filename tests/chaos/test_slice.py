"""A short slice of `make chaos`."""

import asyncio

import pytest

from modelyard._bus.connection import patiently
from modelyard._bus.topology import CHECKPOINTS, DECISIONS
from tests.chaos.cluster import leader_of, nats_cluster, url_of
from tests.chaos.faults import Fault
from tests.chaos.run import run_faults
from tests.support.models import tiny_model
from tests.support.waiting import eventually
from tests.support.yard import open_yard


@pytest.mark.slow
async def test_healthy_models_are_deployed_intact_whatever_happens(tmp_path, tiny_llama):
    faults = [
        Fault("damage", "zeroed weights", "deploy"),
        Fault("kill", "quantizer", "quantize"),
        Fault("kill", "predictor", "stress"),
        Fault("lapse", "deployer", "deploy"),
        Fault("kill", "manager", "safety"),
        Fault("kill", "nats-server", "teardown"),
    ]
    outcomes = await run_faults(tmp_path, [tiny_llama, tiny_model(tmp_path / "other", seed=1)], faults, clustered=False)
    assert outcomes["deployed"]


@pytest.mark.slow
async def test_a_nats_cluster_has_one_winner_for_each_race_and_two_of_everything_outlive_its_leader(tmp_path):
    with nats_cluster(tmp_path) as servers:
        async with open_yard(url_of(servers), tmp_path, nats_replicas=3, lease_seconds=3) as yard:
            await yard.start_manager()
            revision = await patiently(lambda: yard.bus.put(CHECKPOINTS, "contested", b"first"))
            writes = (yard.bus.put(CHECKPOINTS, "contested", b"next", after=revision) for _ in range(20))
            assert sum(isinstance(result, int) for result in await asyncio.gather(*writes, return_exceptions=True)) == 1

            ids = [await patiently(lambda n=n: yard.submit(request_id=str(n))) for n in range(10)]
            yard.start_workers()
            yard.start_workers()
            leader = servers[await eventually(lambda: leader_of(yard.bus, DECISIONS))]
            await yard.until(ids[0], lambda record: record.artifact)
            leader.kill()
            for submission_id in ids:
                await yard.settled(submission_id, "deployed")
            announced = await patiently(lambda: yard.events("modelyard.status.changed.*"))
    expected = [(submission_id, status) for submission_id in ids for status in ("pending", "deployed")]
    assert sorted((event["submission_id"], event["status"]) for event in announced) == sorted(expected)
