"""The local back end's own books. Its predictors are frozen as they start, so they need no model."""

import asyncio
import json
from unittest.mock import Mock

import pytest

from modelyard._processes import marked, stop
from modelyard._settings import Settings
from modelyard_deployer import machine
from modelyard_deployer.environment import inherited
from modelyard_deployer.local import LocalBackend
from modelyard_deployer.settings import DeployerSettings
from modelyard_predictor.settings import PredictorSettings
from tests.cluster.deployments import deployment_of
from tests.support.waiting import until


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
    process.suspend()
    until(lambda: process.status() == "stopped")
    return process


async def test_a_cancelled_removal_leaves_no_thread_to_undo_what_follows(backend, folder):
    process = await frozen_predictor(backend, folder)
    removal = asyncio.create_task(backend.remove("tiny-v1"))
    await asyncio.sleep(0)

    removal.cancel()
    done, _ = await asyncio.wait([removal], timeout=0.1)
    process.kill()
    await asyncio.wait([removal])

    assert (done, removal.cancelled(), list(folder.iterdir())) == (set(), True, [])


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


@pytest.mark.parametrize(("visible", "gpus"), [("2,0", ["2", "0"]), ("", []), ("-1", [])])
def test_hidden_gpus_are_not_counted(monkeypatch, visible, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    assert machine.gpus() == gpus
