"""The local back end's own books. Its predictors are frozen as they start, so they need no model."""

import asyncio
import json
import math
import threading
from unittest.mock import Mock

import pytest

from modelyard import Unavailable
from modelyard._runtime.processes import is_running, marked, stop
from modelyard._runtime.settings import Settings
from modelyard._worker.lease import Lease, LeaseLost
from modelyard_deployer import local
from modelyard_deployer.environment import inherited
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.settings import DeployerSettings
from modelyard_predictor.settings import PredictorSettings
from tests.cluster.deployments import deployment_of
from tests.support.freezing import freeze
from tests.support.waiting import PATIENCE, until


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run" / "servers"


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELYARD_STACK", str(tmp_path))
    backend = LocalBackend(DeployerSettings(home=tmp_path, predictor_key="platform-key", stop_seconds=3600))
    yield backend
    stop(marked("MODELYARD_STACK", str(tmp_path)), grace_seconds=0)
    asyncio.run(backend.remove("tiny-v1"))


async def frozen_predictor(backend, folder):
    await backend.create(deployment_of())
    [process] = until(lambda: marked("MODELYARD_SERVER", str(folder / "tiny-v1.json")))
    return freeze(process.pid)


@pytest.fixture
def thaw(monkeypatch):
    """The first thread that drains a predictor stands still afterwards, until this event is set."""
    thaw, drain = threading.Event(), local._drain

    def drain_and_freeze(*args):
        monkeypatch.setattr(local, "_drain", drain)
        drain(*args)
        assert thaw.wait(PATIENCE)

    monkeypatch.setattr(local, "_drain", drain_and_freeze)
    yield thaw
    thaw.set()


async def test_a_cancelled_removal_leaves_no_thread_to_undo_what_follows(backend, folder, thaw):
    await frozen_predictor(backend, folder)
    removal = asyncio.create_task(backend.remove("tiny-v1"))
    await asyncio.sleep(0)

    removal.cancel()
    done, _ = await asyncio.wait([removal], timeout=0.1)
    thaw.set()
    await asyncio.wait([removal])

    assert (done, removal.cancelled(), list(folder.iterdir())) == (set(), True, [])


async def test_a_removal_that_thaws_after_its_lease_spares_the_next_holders_server(backend, folder, thaw):
    first, lease = await frozen_predictor(backend, folder), Lease(Mock(), "tiny_v1", 15)
    lease.expires_at = math.inf
    removal = asyncio.create_task(backend.remove("tiny-v1", lease))
    await asyncio.to_thread(until, lambda: not is_running(first))
    lease.expires_at = 0
    second = await frozen_predictor(backend, folder)

    thaw.set()

    with pytest.raises(LeaseLost):
        await removal
    assert is_running(second)
    assert [server.alive for server in await backend.servers()] == [True]


@pytest.mark.parametrize("can_be_resumed", [True, False])
async def test_a_removal_does_not_wait_for_a_frozen_predictor(backend, folder, monkeypatch, can_be_resumed):
    process = await frozen_predictor(backend, folder)
    monkeypatch.setattr(local, "FROZEN_SECONDS", 3600 if can_be_resumed else 0.1)
    if not can_be_resumed:
        monkeypatch.setattr("psutil.Process.resume", Mock())

    await backend.remove("tiny-v1")

    assert not is_running(process)


async def test_a_predictor_that_freezes_as_it_starts_is_given_up_and_replaced(backend, folder, monkeypatch):
    monkeypatch.setattr(local, "FROZEN_SECONDS", 0.1)
    process = await frozen_predictor(backend, folder)

    with pytest.raises(Unavailable, match="froze"):
        await backend.wait_ready(deployment_of())

    assert await frozen_predictor(backend, folder) != process


async def test_setting_the_clock_does_not_make_a_running_server_look_dead(backend, folder):
    await frozen_predictor(backend, folder)
    file = folder / "tiny-v1.json"
    entry = json.loads(file.read_text())

    file.write_text(json.dumps(entry | {"started": entry["started"] - 60}))

    assert [server.alive for server in await backend.servers()] == [True]


async def test_a_predictor_is_given_no_key_but_its_own(backend, folder, monkeypatch):
    others = ("MODELYARD_ADMIN_KEY", "MODELYARD_NATS_URL", "HF_TOKEN", "AWS_PROFILE", "VLLM_API_KEY", "DATABASE_URL")
    for name in others:
        monkeypatch.setenv(name, "not-for-predictors")

    process = await frozen_predictor(backend, folder)

    assert [name for name in others if name in process.environ()] == []
    assert process.environ()["MODELYARD_PREDICTOR_KEY"] == "platform-key"
    assert "platform-key" not in " ".join(process.cmdline()) + (folder / "tiny-v1.json").read_text()


def test_a_predictor_inherits_its_own_settings_and_what_its_engines_read():
    given_by_the_deployer = {"predictor_spec", "model_dir", "reward_dir"}
    own = PredictorSettings.model_fields.keys() - Settings.model_fields.keys() - given_by_the_deployer
    names = [*(f"MODELYARD_{name.upper()}" for name in own), "LD_LIBRARY_PATH", "OMP_NUM_THREADS", "VLLM_USE_V1"]

    assert list(inherited(dict.fromkeys(names, "1"))) == names


async def test_a_start_that_a_full_disk_cut_short_leaves_no_files(backend, folder, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
        disk.setattr("os.fsync", Mock(side_effect=OSError("No space left on device")))
        await backend.create(deployment_of())

    await backend.remove("tiny-v1")

    assert list(folder.iterdir()) == []
