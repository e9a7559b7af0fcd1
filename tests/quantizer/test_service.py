"""The real quantizer, with the real manager on a real bus. The other stages are trivial."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import torch
from structlog.testing import capture_logs

from modelyard._domain.errors import Unavailable
from modelyard._domain.serving import ServingClass
from modelyard._store import open_store
from modelyard_quantizer.jobs.child import run_in_child
from modelyard_quantizer.sources.partials import remove_partials_of
from modelyard_quantizer.storage.cleanup import sweep
from modelyard_quantizer.storage.scratch import note_process, remove_abandoned, scratch_folder
from tests.quantizer import jobs
from tests.quantizer.service import files_in
from tests.support.freezing import freeze
from tests.support.models import edit_weights, tiny_classifier, tiny_model
from tests.support.waiting import eventually, until


async def test_a_model_and_its_reward_model_are_stored_and_teardown_removes_only_them(yard, start, llama, tmp_path):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    def score(folder):
        tokens = AutoTokenizer.from_pretrained(folder)("hello dog", return_tensors="pt")
        return AutoModelForSequenceClassification.from_pretrained(folder)(**tokens).logits

    start()
    reward, own_files = tiny_classifier(tmp_path / "reward"), sorted(llama.iterdir())
    name = await yard.submit(model_repo=str(llama), reward_repo=str(reward))
    record = await yard.settled(name, "deployed")
    artifact = record.artifact
    assert record.verdicts["fidelity"].outcome == "passed"
    assert (artifact.engine, artifact.context_tokens, artifact.kv_bytes_per_token) == ("llama.cpp", 2048, 256)
    assert artifact.bytes == open_store(yard.settings, "models").manifest("llama-v1").total_bytes
    assert artifact.reward_uri.endswith("/rewards/llama-v1_reward/")
    assert torch.equal(score(open_store(yard.settings, "rewards").fetch("llama-v1_reward")), score(reward))
    assert all(path.stat().st_nlink == 1 and not path.is_symlink() for path in files_in(yard))
    await yard.ask(name, "teardown")
    await yard.settled(name, "torndown")
    assert files_in(yard) == []
    assert sorted(llama.iterdir()) == own_files


async def test_the_same_content_is_reused_under_its_own_gate_and_outlives_the_original(yard, start, llama, tmp_path):
    start()
    first = await yard.submit(model_repo=str(llama))
    original = await yard.settled(first, "deployed")
    store, copy = open_store(yard.settings, "models"), shutil.copytree(llama, tmp_path / "copy")

    def is_linked(prefix):
        return (store.fetch(prefix) / "model.gguf").samefile(store.fetch("llama-v1") / "model.gguf")

    reused = await yard.settled(await yard.submit(model_repo=str(copy)), "deployed")
    assert is_linked("copy-v1")
    assert reused.verdicts["fidelity"] == original.verdicts["fidelity"]
    strict = await yard.settled(await yard.submit(model_repo=str(copy), gates={"max_kl": 1e-12}), "failed")
    assert (strict.failure.kind, await yard.events(f"modelyard.model.ready.{strict.id}")) == ("gate", [])
    await yard.settled(await yard.submit(model_repo=str(copy), quantization={"scheme": "none"}), "deployed")
    edit_weights(copy, lambda weights: weights["model.norm.weight"].mul_(2))
    await yard.settled(await yard.submit(model_repo=str(copy)), "deployed")
    assert not is_linked("copy-v3")
    assert not is_linked("copy-v4")
    await yard.ask(first, "teardown")
    await yard.settled(first, "torndown")
    assert store.prefixes() == ["copy-v1", "copy-v3", "copy-v4"]
    assert all((store.fetch("copy-v1") / file.name).stat().st_size for file in store.manifest("copy-v1").files)


async def test_bad_input_fails_with_its_cause_and_leaves_nothing(yard, start, llama, tmp_path):
    start(serving_classes={"default": ServingClass(max_model_bytes=250_000)})
    headless = tiny_classifier(tmp_path / "headless")
    edit_weights(headless, lambda weights: weights.pop("classifier.weight"))
    odd = tiny_model(tmp_path / "odd", hidden_size=24, intermediate_size=24)
    cases = [
        ({"model_repo": str(tmp_path)}, "no_model", "no config.json"),
        ({"reward_repo": str(llama)}, "wrong_kind_of_model", "reward_repo: "),
        ({"reward_repo": str(headless)}, "missing_tensor", "classifier.weight"),
        ({"quantization": {"scheme": "none"}}, "too_large_for_class", "the serving class default holds"),
        ({"model_repo": str(odd), "gates": {"max_kl": 0.25}}, "gate_unmeasurable", "no linear layers"),
    ]
    for fields, code, named in cases:
        failure = (await yard.settled(await yard.submit(**{"model_repo": str(llama), **fields}), "failed")).failure
        assert (failure.kind, failure.code) == ("input", code)
        assert named in failure.message
    assert files_in(yard) == []
    await yard.settled(await yard.submit(model_repo=str(llama)), "deployed")


async def test_the_sweep_removes_only_what_a_record_says_should_be_gone(yard, nats_server):
    yard.start_workers()
    live, gone = await yard.submit(model_name="live"), await yard.submit(model_name="gone")
    await yard.settled(live, "deployed")
    await yard.ask(gone, "teardown")
    await yard.settled(gone, "torndown")

    def leave_behind(*prefixes):
        for prefix in prefixes:
            (yard.settings.home / "artifacts" / prefix).mkdir(parents=True)
            (yard.settings.home / "artifacts" / prefix / "part").touch()

    def remaining():
        return sorted(path.parent.name for path in files_in(yard))

    leave_behind("models/live-v1", "models/gone-v1", "rewards/gone-v1_reward", "models/unknown-v1", "models/notes")
    await sweep(yard.bus, yard.settings)
    assert remaining() == ["live-v1", "notes", "unknown-v1"]
    leave_behind("models/gone-v1")
    nats_server.kill()
    with pytest.raises(Unavailable):
        await sweep(yard.bus, yard.settings)
    assert "gone-v1" in remaining()
    nats_server.start()


async def test_only_scratch_folders_without_a_living_worker_are_removed(tmp_path):
    async with scratch_folder(tmp_path, "busy_v1", lambda: None) as busy:
        (tmp_path / "scratch/dead_v1.abc").mkdir()
        remove_abandoned(tmp_path)
        assert list((tmp_path / "scratch").iterdir()) == [busy]
    assert not busy.exists()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def started_job():
    reports = []
    task = asyncio.create_task(
        run_in_child(jobs.never_finish, lambda _label, pid, *_: reports.append(pid), jobs.ENDLESS_LEASE)
    )

    async def reported():
        return reports

    return task, (await eventually(reported))[0]


async def test_cancelling_a_job_ends_its_process():
    task, pid = await started_job()
    task.cancel()
    await asyncio.wait([task])
    assert has_ended(pid)


async def test_a_job_that_the_kernel_kills_is_a_passing_fault():
    task, pid = await started_job()
    psutil.Process(pid).kill()
    with pytest.raises(Unavailable, match="out of memory"):
        await task


async def test_a_frozen_job_is_a_passing_fault(monkeypatch):
    monkeypatch.setattr("modelyard_quantizer.jobs.child._LONGEST_STOP", 0.1)
    task, pid = await started_job()
    freeze(pid)
    with pytest.raises(Unavailable, match="frozen"):
        await task
    assert has_ended(pid)


async def test_the_job_of_a_frozen_quantizer_ends_with_its_lease(yard, pytestconfig):
    script = "import asyncio, tests.quantizer.jobs as jobs; asyncio.run(jobs.work_under_a_lease())"
    env = os.environ | {"MODELYARD_NATS_URL": yard.settings.nats_url.get_secret_value()}
    quantizer = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath, env=env
    )
    try:
        job = int(await quantizer.stdout.readline())
        freeze(quantizer.pid)
        await asyncio.to_thread(until, lambda: has_ended(job))
    finally:
        quantizer.kill()
        await quantizer.wait()


async def test_the_next_holder_of_the_lease_ends_a_frozen_job_and_takes_its_space(tmp_path, monkeypatch):
    task, pid = await started_job()
    async with scratch_folder(tmp_path, "x_v1", lambda: None) as frozen:
        with monkeypatch.context() as patch:
            patch.setattr("os.getpid", lambda: pid)
            note_process(frozen)
        freeze(pid)
        async with scratch_folder(tmp_path, "x_v10", lambda: None):
            assert frozen.exists()
        async with scratch_folder(tmp_path, "x_v1", lambda: None) as scratch:
            assert list((tmp_path / "scratch").iterdir()) == [scratch]
    with pytest.raises(Unavailable, match="killed"):
        await task


async def test_a_job_that_dies_takes_its_own_children_along():
    helpers = []
    with pytest.raises(Unavailable, match="crashed"):
        await run_in_child(jobs.die_before_its_helper, lambda _label, pid, *_: helpers.append(pid), jobs.ENDLESS_LEASE)
    until(lambda: has_ended(helpers[0]))


async def test_a_killed_download_leaves_no_partial_file_and_a_living_one_keeps_its_own(hub, llama, tmp_path):
    hub.repos["acme/tiny"], cache = llama, tmp_path / "hub-cache"
    hub.flowing.clear()
    script = (
        "import pathlib, sys; from modelyard_quantizer.sources.hub import HubSource;"
        "HubSource('acme/tiny', 'main', '', pathlib.Path(sys.argv[1]), use_token=True).fetch('model.safetensors')"
    )
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(cache)}
    async with scratch_folder(tmp_path, "tiny_v1", lambda: None) as scratch:
        job = await asyncio.create_subprocess_exec(
            sys.executable, "-c", script, scratch, env=env | {"HF_HUB_OFFLINE": "0"}
        )
        try:
            until(lambda: hub.downloads)
            remove_partials_of(scratch)
            assert list(cache.rglob("*.incomplete"))
        finally:
            job.kill()
            await job.wait()
    assert list(cache.rglob("*.incomplete")) == []


async def test_a_jobs_log_lines_and_surprises_reach_the_service():
    with capture_logs() as lines, pytest.raises(Unavailable, match="ZeroDivisionError"):
        await run_in_child(jobs.divide_by_zero, print, jobs.ENDLESS_LEASE)
    assert [line["event"] for line in lines] == ["dividing", "the job failed"]


def test_a_job_and_its_fork_server_die_with_their_parent(pytestconfig):
    command = [sys.executable, "-c", "from tests.quantizer.jobs import main; main()"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as parent:
        job = int(parent.stdout.readline())
        family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        parent.send_signal(signal.SIGKILL)
    assert job in family
    until(lambda: all(map(has_ended, family)))
