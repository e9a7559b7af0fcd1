"""The memory reserved for SmolLM2-135M-Instruct, whose peak `benchmarks.memory` measured at 912 MiB."""

import pytest

from modelyard._domain.record import Artifact, Record
from modelyard._domain.serving import ServingClass
from modelyard._domain.submission import Submission
from modelyard_deployer import machine
from modelyard_deployer.backend import MEMORY, plan
from modelyard_deployer.settings import DeployerSettings

SMOL = Artifact(
    uri="",
    scheme="w8",
    engine="llama.cpp",
    bytes=0,
    serving_bytes=144_800_000,
    kv_bytes_per_token=23_040,
    context_tokens=8192,
)


def reserved_mib(serving_class, artifact=SMOL, **settings):
    record = Record(
        id="a_v1", owner="", status="pending", reason="", submission=Submission(model_repo="a/b"), artifact=artifact
    )
    return machine.demand(plan(record, {"default": serving_class}), DeployerSettings(**settings))[MEMORY]


def test_the_reservation_covers_the_measured_peak_and_little_more():
    assert 912 <= reserved_mib(ServingClass()) <= 912 * 1.05


@pytest.mark.parametrize(("env", "settings"), [({"MODELYARD_KV_CACHE_MIB": "180"}, {}), ({}, {"kv_cache_mib": 180})])
def test_a_smaller_cache_reserves_less(env, settings):
    assert reserved_mib(ServingClass(env=env), **settings) == 180 + 138 + 180 + 45


@pytest.mark.parametrize(("engine", "states"), [("llama.cpp", 3), ("transformers", 1)])
def test_each_slot_reserves_its_recurrent_states(engine, states):
    serving, recurrent = ServingClass(engine=engine, slots=4), SMOL.model_copy(update={"state_bytes": 20 * 2**20})
    assert reserved_mib(serving, recurrent) - reserved_mib(serving) == 4 * states * 20
